package layer

import (
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Unsynced collects the files and folders that have yet to reach the disk.
type Unsynced map[string]bool

// Add notes a file or folder whose content has changed.
func (u Unsynced) Add(files ...string) {
	for _, file := range files {
		u[file] = true
	}
}

// MkdirAll makes a private folder, and notes each folder that gains an entry.
func (u Unsynced) MkdirAll(dir string) error {
	if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
		return err
	}
	if err := u.MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	u.Add(filepath.Dir(dir))
	return os.MkdirAll(dir, 0o700)
}

// Rename moves a file or folder, and notes both of its parents.
func (u Unsynced) Rename(from, to string) error {
	if err := u.MkdirAll(filepath.Dir(to)); err != nil {
		return err
	}
	u.Add(filepath.Dir(from), filepath.Dir(to))
	return os.Rename(from, to)
}

// Sync puts everything on disk. The calls overlap, so that a file system can serve them with one flush.
func (u Unsynced) Sync() error {
	var group errgroup.Group
	group.SetLimit(32)
	for name := range u {
		group.Go(func() error { return syncFile(name) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	clear(u)
	return nil
}

func syncFile(name string) error {
	if runtime.GOOS == "windows" { // It flushes only what is open for writing, and no folder.
		return nil
	}
	// What has been deleted or replaced by a whiteout since is synced with its folder.
	if info, err := os.Stat(name); Missing(err) || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if Missing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
