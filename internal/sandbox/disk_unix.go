//go:build linux || darwin

package sandbox

import (
	"io/fs"
	"syscall"
)

// allocated returns the space that a file takes, which for a sparse one is less than its size.
func allocated(info fs.FileInfo) (fileID, int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino}, stat.Blocks * 512 //nolint:unconvert // The types differ on macOS.
}

// freeSpace is that of the disk that holds dir, or zero if it will not say.
func freeSpace(dir string) int64 {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(dir, &stat)
	return int64(stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // The types differ on macOS.
}
