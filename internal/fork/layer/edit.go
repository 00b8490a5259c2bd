package layer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// An Edit changes what a stack shows by writing to its top folder, which must not be mounted. Each name changes in
// one step. To survive a loss of power: Stage, Sync, Put, Sync.
type Edit struct {
	Unsynced
	stack  Stack
	staged map[string]string
}

// Edit begins an edit that adds what it touches to unsynced.
func (s Stack) Edit(unsynced Unsynced) *Edit {
	return &Edit{Unsynced: unsynced, stack: s, staged: map[string]string{}}
}

func (e *Edit) top(name string) string { return filepath.Join(e.stack[0], name) }

// temp returns a free name beside name, or as near to it as folders exist.
func (e *Edit) temp(name string) (string, error) {
	dir := "."
	for parent := range Parents(name) {
		if entry, err := e.stack[:1].Find(parent); err == nil && entry.IsDir() {
			dir = parent
			break
		}
	}
	temp := e.top(path.Join(dir, tempName(name)))
	return temp, os.RemoveAll(temp)
}

// Stage writes a file or link under a temporary name, ready for Put.
func (e *Edit) Stage(name string, v Version) error {
	if v.Sum == "" {
		return nil
	}
	temp, err := e.temp(name)
	if err != nil {
		return err
	}
	e.staged[name] = temp
	if v.IsLink() {
		target, err := v.Bytes()
		if err != nil {
			return err
		}
		return os.Symlink(string(target), temp)
	}
	file, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = v.Fill(file)
	if v.Mode&0o400 == 0 { // Sync could not open it again.
		err = errors.Join(err, file.Sync())
	} else {
		e.Add(temp)
	}
	return errors.Join(err, file.Chmod(v.Mode), file.Close())
}

// Unstage removes what this edit, or one that crashed, staged for name.
func (e *Edit) Unstage(name string) {
	delete(e.staged, name)
	_ = os.RemoveAll(e.top(tempName(name)))
	for parent := range Parents(name) {
		_ = os.RemoveAll(e.top(path.Join(parent, tempName(name))))
	}
}

// Put makes the stack show v under name, and makes the folders that lead to it. It follows no link. A folder that is
// not empty is never removed: deleting it does nothing, and replacing it fails.
func (e *Edit) Put(name string, v Version) error {
	old, err := e.stack.Find(name)
	if err != nil {
		return err
	}
	if v.Mode.IsDir() {
		return e.putFolder(name, old, v.Mode)
	}
	if old.IsDir() {
		inside, err := e.stack.List(old)
		if err != nil || len(inside) > 0 && !v.Exists() {
			return err
		}
		if len(inside) > 0 {
			return fmt.Errorf("%s is a folder", name)
		}
	}
	if !v.Exists() {
		if old.Info == nil {
			return nil
		}
		return e.remove(name)
	}
	if err := e.folder(path.Dir(name)); err != nil {
		return err
	}
	if e.staged[name] == "" {
		if err := e.Stage(name, v); err != nil {
			return err
		}
	}
	temp := e.staged[name]
	delete(e.staged, name)
	if e.Unsynced[temp] {
		delete(e.Unsynced, temp)
		e.Add(e.top(name))
	}
	return e.replace(temp, name, old.IsDir())
}

// folder makes sure that the top layer has a folder under name.
func (e *Edit) folder(name string) error {
	if name == "." {
		return nil
	}
	old, err := e.stack.Find(name)
	if err != nil {
		return err
	}
	if old.Info != nil && !old.IsDir() {
		return fmt.Errorf("%s: %w", name, syscall.ENOTDIR)
	}
	return e.putFolder(name, old, 0o755)
}

func (e *Edit) putFolder(name string, old Entry, mode fs.FileMode) error {
	if old.IsDir() {
		if old.in[0] == e.stack[0] {
			return nil
		}
		mode = old.Info.Mode()
	}
	if err := e.folder(path.Dir(name)); err != nil {
		return err
	}
	temp, err := e.temp(name)
	if err != nil {
		return err
	}
	if err := os.Mkdir(temp, mode.Perm()|0o700); err != nil {
		return err
	}
	if len(e.stack) > 1 {
		markCopiedUp(temp)
	}
	if !old.IsDir() {
		// What a deleted folder held stays deleted. Whiteouts do that with no need for extended attributes.
		below, err := e.below(name)
		if err == nil && below.IsDir() {
			e.Add(e.top(name))
			err = e.stack.walk(below, func(_ string, entry fs.DirEntry) error {
				return cmp.Or(makeWhiteout(filepath.Join(temp, entry.Name())), fs.SkipDir)
			})
		}
		if err != nil {
			return err
		}
	}
	return e.replace(temp, name, true)
}

// below returns what would show under name if the top layer had nothing there.
func (e *Edit) below(name string) (Entry, error) {
	folder, err := e.stack.Find(path.Dir(name))
	if err != nil || !folder.IsDir() {
		return Entry{}, err
	}
	if folder.in[0] == e.stack[0] {
		folder.in = folder.in[1:]
	}
	return e.stack.child(folder, path.Base(name))
}

func (e *Edit) remove(name string) error {
	e.Add(filepath.Dir(e.top(name)))
	if len(e.stack) == 1 {
		return os.Remove(e.top(name))
	}
	below, err := e.below(name)
	if err != nil {
		return err
	}
	if below.Info == nil {
		return os.RemoveAll(e.top(name))
	}
	if err := e.folder(path.Dir(name)); err != nil {
		return err
	}
	temp, err := e.temp(name)
	if err == nil {
		err = makeWhiteout(temp)
	}
	if err != nil {
		return err
	}
	return e.replace(temp, name, true)
}

// Hide marks a name that shows nothing as deleted, so that it stays so whatever appears below.
func (e *Edit) Hide(name string) error {
	for parent := range Parents(name) {
		if entry, err := e.stack.Find(parent); err != nil || entry.IsDir() {
			break
		}
		name = parent
	}
	if e.stack.Owns(name) {
		return nil
	}
	if err := e.folder(path.Dir(name)); err != nil {
		return err
	}
	e.Add(filepath.Dir(e.top(name)))
	return makeWhiteout(e.top(name))
}

// replace renames temp to name. If either may be a folder, a plain rename would refuse.
func (e *Edit) replace(temp, name string, folders bool) error {
	file := e.top(name)
	if folders {
		remove := os.Remove
		if len(e.stack) > 1 { // Whiteouts may be left inside, and the name must not be bare for a moment.
			if remove = os.RemoveAll; exchange(temp, file) == nil {
				e.Add(filepath.Dir(file))
				return remove(temp)
			}
		}
		if err := remove(file); err != nil && !Missing(err) {
			return err
		}
	}
	return e.Rename(temp, file)
}
