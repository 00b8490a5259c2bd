package layer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Clone copies an upper folder with its whiteouts and opaque folders, and returns once the copy is on disk. A command
// may be changing the folder meanwhile: what vanishes is left out, and no link is followed out of it.
func Clone(from, to string) error {
	root, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer root.Close()
	made := Unsynced{}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			made.Add(filepath.Dir(filepath.Join(to, name)))
			err = cloneEntry(root, name, entry, filepath.Join(to, name))
		}
		if Missing(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return made.Sync()
}

func cloneEntry(root *os.Root, name string, entry fs.DirEntry, to string) error {
	info, err := root.Lstat(name)
	if err != nil || info.Mode().Type() != entry.Type() {
		return errors.Join(err, fs.ErrNotExist)
	}
	switch mode := info.Mode(); {
	case mode.IsDir():
		_ = root.Chmod(name, mode.Perm()|0o700) // if it cannot be unlocked, reading it says so
		if err := os.Mkdir(to, 0o700); err != nil {
			return err
		}
		if IsOpaque(filepath.Join(root.Name(), name)) {
			err = markOpaque(to)
		} else if name != "." {
			markCopiedUp(to)
		}
		return errors.Join(err, os.Chmod(to, mode.Perm()|0o700))
	case mode&fs.ModeCharDevice != 0:
		return makeWhiteout(to)
	case mode&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case mode.IsRegular():
		return cloneFile(root, name, info, to)
	}
	return nil
}

func cloneFile(root *os.Root, name string, info fs.FileInfo, to string) error {
	if info.Mode()&0o400 == 0 {
		_ = root.Chmod(name, info.Mode().Perm()|0o400)
	}
	source, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = fill(file, source, info.Size())
	return errors.Join(err, file.Chmod(info.Mode().Perm()), os.Chtimes(to, time.Time{}, info.ModTime()), file.Sync(), file.Close())
}

// Renew replaces a file by a copy of itself, in one step, so that whoever has it open no longer reaches it.
func Renew(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if err := cloneFile(root, name, info, filepath.Join(dir, tempName(name))); err != nil {
		return err
	}
	return errors.Join(root.Rename(tempName(name), name), syncFile(dir))
}
