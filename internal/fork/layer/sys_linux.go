package layer

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Changed returns when a file last changed in any way. Unlike its modification time, no program can set that.
func Changed(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) }

// IsOpaque reports whether a folder in an upper layer hides the folders under it.
func IsOpaque(dir string) bool {
	var value [1]byte
	n, err := unix.Lgetxattr(dir, "user.overlay.opaque", value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

// SyncTree returns once everything under dir is on disk.
func SyncTree(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}

func makeDevice(file string) error { return unix.Mknod(file, unix.S_IFCHR, 0) }

// markCopiedUp tells overlayfs that a folder may hold whiteouts. Without the mark, it lists them once the folder
// underneath is gone. Where attributes cannot be set, no overlay can be mounted either.
func markCopiedUp(dir string) { _ = unix.Lsetxattr(dir, "user.overlay.origin", nil, 0) }

func markOpaque(dir string) error { return unix.Lsetxattr(dir, "user.overlay.opaque", []byte("y"), 0) }

func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// openDirect opens a regular file that no link leads to, or returns nil, as it does on a kernel without openat2.
func openDirect(file string) *os.File {
	// Merely opening a pipe or a device can disturb it.
	var info unix.Stat_t
	if unix.Lstat(file, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, file, &how)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), file)
}

func shareBlocks(to, from *os.File) error { return unix.IoctlFileClone(int(to.Fd()), int(from.Fd())) }
