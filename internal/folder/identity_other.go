//go:build !linux && !darwin

package folder

// identify knows no folder apart from its path here.
func identify(string) string { return "" }
