package layer

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Copy is a plain folder that shows what a stack does, and can tell what has been changed in it since.
type Copy struct {
	Dir string
	// pairs holds the state of each name, in the stack and here, when the two were last alike.
	pairs map[string]pair
}

type pair struct{ Source, Copy stamp }

// A stamp changes whenever a file does. A folder's holds only that it is one.
type stamp struct {
	Mode                    fs.FileMode
	Size, Modified, Changed int64
	// Inode tells apart two files that were written at one moment, when their folders are exchanged.
	Inode uint64
}

func stampOf(info fs.FileInfo) stamp {
	if info.IsDir() {
		return stamp{Mode: fs.ModeDir}
	}
	return stamp{info.Mode(), info.Size(), info.ModTime().UnixNano(), Changed(info).UnixNano(), inode(info)}
}

// stamps scans the files, links and folders of a stack.
func (s Stack) stamps(ctx context.Context, skip func(string, fs.DirEntry) bool) (map[string]stamp, error) {
	found := map[string]stamp{}
	return found, s.Walk(".", func(name string, entry fs.DirEntry) error {
		if skip(name, entry) || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			found[name] = stampOf(info)
		} else if !Missing(err) {
			return err
		}
		return ctx.Err()
	})
}

func (c *Copy) stamps(ctx context.Context) (map[string]stamp, error) {
	return Stack{c.Dir}.stamps(ctx, func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			Unlock(filepath.Join(c.Dir, name), entry)
		}
		return false
	})
}

// Refresh makes the copy show what s does, but for the names to skip. It copies only what differs.
func (c *Copy) Refresh(ctx context.Context, s Stack, skip func(name string) bool) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	want, err := s.stamps(ctx, func(name string, _ fs.DirEntry) bool { return skip(name) })
	if err != nil {
		return err
	}
	have, err := c.stamps(ctx)
	if err != nil {
		return err
	}
	pairs := map[string]pair{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(have))) {
		if now := (pair{want[name], have[name]}); now == c.pairs[name] || now.Source.Mode.IsDir() && now.Copy.Mode.IsDir() {
			pairs[name] = now
		} else if err := RemoveTree(ctx, filepath.Join(c.Dir, name)); err != nil {
			return err
		}
	}
	c.pairs = pairs
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if _, ok := pairs[name]; ok {
			continue
		}
		err := c.fetch(s, name, want[name])
		if err != nil && !Missing(err) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Copy) fetch(s Stack, name string, source stamp) error {
	entry, err := s.Find(name)
	if err != nil || entry.Info == nil {
		return err
	}
	file := filepath.Join(c.Dir, name)
	switch {
	case entry.IsDir():
		err = os.Mkdir(file, entry.Info.Mode().Perm()|0o700)
	case entry.isLink():
		var target string
		if target, err = os.Readlink(entry.path()); err == nil {
			err = os.Symlink(target, file)
		}
	default:
		err = copyFile(entry, file)
	}
	if err != nil {
		return err
	}
	info, err := os.Lstat(file)
	if err == nil {
		c.pairs[name] = pair{source, stampOf(info)}
	}
	return err
}

// copyFile keeps the mode, and the time that build tools go by.
func copyFile(entry Entry, file string) error {
	from, err := entry.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = fill(to, from, entry.Info.Size())
	return errors.Join(err, to.Chmod(entry.Info.Mode().Perm()), to.Close(), os.Chtimes(file, time.Time{}, entry.Info.ModTime()))
}

// Disregard keeps what has been done to a file in the copy from being collected. It lasts until its source changes.
func (c *Copy) Disregard(name string) {
	entry, _ := Stack{c.Dir}.Find(name)
	if was, ok := c.pairs[name]; ok && entry.Info != nil {
		c.pairs[name] = pair{was.Source, stampOf(entry.Info)}
	}
}

// Collect writes to s what has changed in the copy since Refresh. One name that fails does not stop the others.
func (c *Copy) Collect(s Stack, unsynced Unsynced) (failed error) {
	here, edit := Stack{c.Dir}, s.Edit(unsynced)
	have, err := c.stamps(context.Background())
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(c.pairs))) {
		if _, ok := have[name]; ok {
			continue
		}
		// A folder that cannot be read is an error here, and not a deletion of what it holds.
		_, err := here.Find(name)
		if err == nil {
			err = c.collectDeletion(edit, name)
		}
		failed = errors.Join(failed, err)
		delete(c.pairs, name)
	}
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if c.pairs[name].Copy == have[name] {
			continue
		}
		v, err := c.version(name)
		if err == nil {
			err = edit.Put(name, v)
		}
		if err != nil {
			failed = errors.Join(failed, err)
		} else if entry, _ := s.Find(name); entry.Info != nil {
			c.pairs[name] = pair{stampOf(entry.Info), have[name]}
		}
	}
	return failed
}

// collectDeletion leaves a mark, as an overlay would, even if the file has gone from the stack meanwhile.
func (c *Copy) collectDeletion(edit *Edit, name string) error {
	entry, err := edit.stack.Find(name)
	if err == nil && entry.Info == nil && !c.pairs[name].Copy.Mode.IsDir() && !IsGit(name) {
		return edit.Hide(name)
	}
	return edit.Put(name, Version{})
}

func (c *Copy) version(name string) (Version, error) {
	entry, err := Stack{c.Dir}.Find(name)
	if err != nil {
		return Version{}, err
	}
	entry.private = true
	return entry.Version()
}

// Save writes down how the copy stands, so that [Copy.Load] can collect its later changes after a crash.
func (c *Copy) Save(file string) error {
	var saved bytes.Buffer
	if err := gob.NewEncoder(&saved).Encode(c.pairs); err != nil {
		return err
	}
	if err := os.WriteFile(file, saved.Bytes(), 0o600); err != nil {
		return err
	}
	return SyncTree(c.Dir) // Or a file that a loss of power has cut short would pass for an edit.
}

// Load takes up a copy that was saved, and removes its .git, whose changes are not worth collecting.
func (c *Copy) Load(file string) error {
	saved, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&c.pairs); err != nil {
		return err
	}
	if c.pairs == nil {
		c.pairs = map[string]pair{}
	}
	maps.DeleteFunc(c.pairs, func(name string, _ pair) bool { return strings.HasPrefix(name+"/", ".git/") })
	return RemoveTree(context.Background(), filepath.Join(c.Dir, ".git"))
}
