package fork

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

var (
	errHidden  = fmt.Errorf("hidden from tools: %w", fs.ErrPermission)
	errGuarded = fmt.Errorf("git may keep credentials here, so use a git command instead: %w", fs.ErrPermission)
	errFolder  = errors.New("is a folder")
)

// resolve follows the links in a name that a tool gave.
func (f *Fork) resolve(name string) (string, layer.Entry, error) {
	if !fs.ValidPath(name) {
		return "", layer.Entry{}, fs.ErrInvalid
	}
	f.begin()
	f.project.index.Recent()
	return f.view().Resolve(name, f.project.dir, func(step string) error {
		switch {
		case f.project.hides(step):
			return errHidden
		case f.store.Guarded(step):
			return errGuarded
		}
		return nil
	})
}

// pathError names the file as the tool did, and not by where a layer keeps it.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// inspect runs do on what name leads to.
func (f *Fork) inspect(op, name string, do func(resolved string, entry layer.Entry) error) error {
	return pathError(op, name, f.look(context.Background(), func() error {
		resolved, entry, err := f.resolve(name)
		if err != nil {
			return err
		}
		if entry.Info == nil {
			return fs.ErrNotExist
		}
		return do(resolved, entry)
	}))
}

// Open opens a regular file or a folder.
func (f *Fork) Open(name string) (file fs.File, err error) {
	if plain := f.openPlain(name); plain != nil {
		return plain, nil
	}
	err = f.inspect("open", name, func(resolved string, entry layer.Entry) error {
		if entry.IsDir() {
			entries, err := f.list(resolved, entry)
			file = &folder{name, entry.Info, entries}
			return err
		}
		file, err = entry.Open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// openPlain returns nil unless [layer.Stack.OpenPlain] can serve a name that tools may see.
func (f *Fork) openPlain(name string) (file *os.File) {
	f.project.index.Recent()
	if !fs.ValidPath(name) || f.project.conceals(name) || f.store.Guarded(name) {
		return nil
	}
	_ = f.look(context.Background(), func() error {
		f.begin()
		file = f.view().OpenPlain(name)
		return nil
	})
	return file
}

// Stat implements [fs.StatFS].
func (f *Fork) Stat(name string) (info fs.FileInfo, err error) {
	err = f.inspect("stat", name, func(_ string, entry layer.Entry) error {
		info = entry.Info
		return nil
	})
	return info, err
}

// ReadDir implements [fs.ReadDirFS].
func (f *Fork) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = f.inspect("readdir", name, func(resolved string, entry layer.Entry) error {
		entries, err = f.list(resolved, entry)
		return err
	})
	return entries, err
}

func (f *Fork) list(dir string, entry layer.Entry) ([]fs.DirEntry, error) {
	entries, err := f.view().List(entry)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		name := path.Join(dir, entry.Name())
		if entry.Type()&fs.ModeSymlink == 0 {
			return f.project.hides(name)
		}
		_, _, err := f.resolve(name)
		return errors.Is(err, errHidden)
	}), err
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// A folder is an open directory.
type folder struct {
	name    string
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (d *folder) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *folder) Read([]byte) (int, error)   { return 0, pathError("read", d.name, errFolder) }
func (d *folder) Close() error               { return nil }

func (d *folder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.entries) {
		n = len(d.entries)
	}
	next := d.entries[:n:n]
	d.entries = d.entries[n:]
	return next, nil
}
