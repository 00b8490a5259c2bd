//go:build !linux

package inuse

// Find maps each of the regular files that is in use to the program that uses it.
func Find(files []string) map[string]string { return askLsof(files) }
