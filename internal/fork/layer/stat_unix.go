//go:build unix

package layer

import (
	"io/fs"
	"syscall"
)

// Links counts a file's names.
func Links(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

// DiskSize is the space that a file takes, which leaves out its holes.
func DiskSize(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
