package sandbox

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Past these limits a hidden file is shown empty, and so is a hidden folder.
const (
	maxBlankSize   = 1 << 20
	maxFolderFiles = 200
)

// mask covers the fork's hidden files. Mounts go only on what exists, so they leave nothing behind in the fork.
func (s *Sandbox) mask(v *view, m actors.Mount, project string) error {
	files := map[string]fs.FileInfo{}
	for _, name := range m.Hidden {
		switch info := lstat(m, name); {
		case info == nil, madeByCommand(m, name), path.Base(name) == ".env" && isVenv(m, name):
			continue
		case info.IsDir():
			v.empty(filepath.Join(project, name))
			maps.Copy(files, filesUnder(m, name))
		case info.Mode().IsRegular():
			files[name] = info
		}
	}

	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		size := files[name].Size()
		if size > maxBlankSize {
			size = 0
		}
		mode := fs.ModeSticky | 0o444 | files[name].Mode()&0o100
		if err := s.show(v, filepath.Join(project, name), bytes.Repeat([]byte("\n"), int(size)), mode); err != nil {
			return err
		}
	}
	return s.configureGit(v, names)
}

// withLateNames adds to a fork's hidden names those that were found since it was surveyed, if the fork shows them.
func withLateNames(m actors.Mount, scanned []string) []string {
	names := slices.Clone(m.Hidden)
	known := map[string]bool{}
	for _, name := range names {
		known[name] = true
	}
	stack := layer.Stack(slices.Clone(layersOf(m)))
	slices.Reverse(stack)
	for _, name := range scanned {
		if hidden.Covers(known, name) {
			continue
		}
		if entry, err := stack.Find(name); err == nil && entry.Info != nil {
			names = append(names, name)
		}
	}
	return names
}

// madeByCommand reports whether only the fork's own layer has a hidden name. File tools cannot have written it there.
func madeByCommand(m actors.Mount, name string) bool {
	m.Upper = ""
	info := lstat(m, name)
	return info == nil || info.Mode()&fs.ModeCharDevice != 0 // A whiteout, such as the shield's.
}

// filesUnder finds a hidden folder's files, which git would otherwise take for deleted.
func filesUnder(m actors.Mount, dir string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	for _, layer := range layersOf(m) {
		// A layer that lacks the folder adds nothing.
		_ = fs.WalkDir(os.DirFS(layer), dir, func(name string, entry fs.DirEntry, err error) error {
			if len(files) > maxFolderFiles {
				return fs.SkipAll
			}
			if err == nil && entry.Type().IsRegular() {
				if info := lstat(m, name); info != nil && info.Mode().IsRegular() {
					files[name] = info
				}
			}
			return nil
		})
	}
	if len(files) > maxFolderFiles {
		return nil
	}
	return files
}

// show puts a read-only file in the view. The cache keeps one for each content and mode, out of commands' reach.
func (s *Sandbox) show(v *view, dest string, content []byte, mode fs.FileMode) error {
	dir, err := s.cache("files")
	if err != nil {
		return err
	}
	source := filepath.Join(dir, fmt.Sprintf("%x-%o", sha256.Sum256(content), mode))
	v.add(dest, "--ro-bind", source)
	if info, err := os.Stat(source); err == nil && info.Size() == int64(len(content)) {
		return nil
	}
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), source)
}
