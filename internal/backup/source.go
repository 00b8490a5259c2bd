package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// leftOut matches what only running processes need, what can be made again, and the store's own files.
var leftOut = []string{
	"aetheel.db", "aetheel.db-*", "aetheel.log", "trash", "cache", "large", "running", "locks", "terms", ".nodes", "workspace/.nodes",
	"forks/*/copy", "forks/*/work", "idle/*/copy", "idle/*/work", "projects/*/files", "projects/swept*", "folders/*lock",
}

func isLeftOut(name string) bool {
	return slices.ContainsFunc(leftOut, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// divided are the folders in which each entry is a part.
var divided = []string{"forks", "idle", "projects", "claude"}

// A source is the file or folder that a part is made from. name is its place in the home, with slashes.
type source struct {
	name, path string
	// alone leaves out a folder's entries, which are sources themselves.
	alone bool
}

// listSources follows links at the top of the home, such as to a workspace that is kept elsewhere.
func listSources(home string) (sources []source, err error) {
	entries, err := os.ReadDir(home)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		s := source{name: entry.Name(), path: filepath.Join(home, entry.Name()), alone: slices.Contains(divided, entry.Name())}
		if isLeftOut(s.name) {
			continue
		}
		if target, err := filepath.EvalSymlinks(s.path); err == nil {
			s.path = target
		}
		sources = append(sources, s)
		if !s.alone {
			continue
		}
		children, err := os.ReadDir(s.path)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if name := path.Join(s.name, child.Name()); !isLeftOut(name) {
				sources = append(sources, source{name: name, path: filepath.Join(s.path, child.Name())})
			}
		}
	}
	return sources, nil
}

// An entry is one name in a source. It is reached through root, as a command may swap a folder for a link meanwhile.
type entry struct {
	root *os.Root
	// name is relative to the home, and inRoot to root.
	name, inRoot string
	info         fs.FileInfo
}

// walk visits a source's entries, parents first. It passes over what vanishes, and returns what may not be read.
func (s source) walk(ctx context.Context, visit func(entry) error) (unread []string, err error) {
	root, err := os.OpenRoot(filepath.Dir(s.path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	pending := []entry{{root: root, name: s.name, inRoot: filepath.Base(s.path)}}
	for len(pending) > 0 && ctx.Err() == nil {
		e := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if e.info, err = root.Lstat(e.inRoot); err == nil {
			err = visit(e)
		}
		if err == nil && e.info.IsDir() && !s.alone {
			var children []entry
			children, err = e.children()
			pending = append(pending, children...)
		}
		if errors.Is(err, fs.ErrPermission) {
			unread = append(unread, e.name)
		} else if err != nil && !layer.Missing(err) {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return unread, ctx.Err()
}

func (e entry) children() (children []entry, err error) {
	dir, err := e.open()
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	for _, base := range slices.Backward(names) {
		if name := path.Join(e.name, base); !isLeftOut(name) {
			children = append(children, entry{root: e.root, name: name, inRoot: filepath.Join(e.inRoot, base)})
		}
	}
	return children, err
}

// state returns a text that differs once anything in the source has changed.
func (s source) state(ctx context.Context) (string, error) {
	hash := sha256.New()
	_, err := s.walk(ctx, func(e entry) error {
		fmt.Fprintln(hash, e.name, e.info.Mode())
		if !e.info.IsDir() { // A folder's time also moves for what is left out.
			fmt.Fprintln(hash, e.info.Size(), layer.Changed(e.info).UnixNano())
		}
		return nil
	})
	return string(hash.Sum(nil)), err
}
