// Package subpath tells whether a path lies in a folder, by their names alone: it follows no links.
package subpath

import "path/filepath"

// Of returns path's slash name relative to dir, and whether path is dir or lies under it.
func Of(dir, path string) (name string, inside bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// Inside reports whether path is dir or lies under it.
func Inside(dir, path string) bool {
	_, inside := Of(dir, path)
	return inside
}
