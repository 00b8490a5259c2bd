package layer

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Changed returns when a file last changed in any way. Unlike its modification time, no program can set that.
func Changed(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}

// SyncTree returns once everything under dir is on disk.
func SyncTree(string) error { return unix.Sync() }

func exchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }
