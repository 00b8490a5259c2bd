//go:build !unix

package layer

import "io/fs"

// Links takes every file to have one name.
func Links(fs.FileInfo) int { return 1 }

// DiskSize is a file's length.
func DiskSize(info fs.FileInfo) int64 { return info.Size() }

func inode(fs.FileInfo) uint64 { return 0 }
