package layer

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
)

// Unlock gives back to its owner a folder that a command has locked. If it cannot, reading the folder says so.
func Unlock(dir string, entry fs.DirEntry) {
	if info, err := entry.Info(); err == nil && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(dir, info.Mode()|0o700)
	}
}

// RemoveTree is [os.RemoveAll], also for the read-only folders that build tools leave. It stops between two files
// when ctx ends. Nothing else may be adding to the tree.
func RemoveTree(ctx context.Context, file string) error {
	if info, err := os.Lstat(file); err == nil && info.IsDir() {
		Unlock(file, fs.FileInfoToDirEntry(info))
		empty(ctx, file)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.RemoveAll(file)
}

// empty removes what it can from a folder. It lists a few names at a time, so that even a short call makes headway.
func empty(ctx context.Context, dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	for err == nil && ctx.Err() == nil {
		var names []string
		names, err = folder.Readdirnames(64)
		for _, name := range names {
			_ = RemoveTree(ctx, filepath.Join(dir, name))
		}
	}
}
