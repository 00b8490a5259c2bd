// Package layer reads and writes stacks of folders in the format of Linux's overlayfs, on any system and without
// mounting them. Names are slash-separated and relative to the top of each folder.
package layer

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Stack is folders seen as one, top first. The last is a plain folder; the others may hold whiteouts, which
// delete a name, and opaque folders, which hide what lies under them.
type Stack []string

// An Entry is what a stack shows under one name.
type Entry struct {
	// Info is nil if nothing is there.
	Info fs.FileInfo
	name string
	// in lists the layers that make it up: one, unless it is a folder.
	in Stack
	// private says that it is Aetheel's own copy, and not a file of the user's.
	private bool
}

// IsDir reports whether e is a folder.
func (e Entry) IsDir() bool { return e.Info != nil && e.Info.IsDir() }

func (e Entry) isLink() bool { return e.Info != nil && e.Info.Mode()&fs.ModeSymlink != 0 }

func (e Entry) path() string { return filepath.Join(e.in[0], e.name) }

// Open opens a regular file for reading. It never blocks, whatever has taken the file's place.
func (e Entry) Open() (*os.File, error) {
	if e.Info == nil {
		return nil, fs.ErrNotExist
	}
	if !e.Info.Mode().IsRegular() {
		return nil, ErrIrregular
	}
	file, err := openIn(e.in[0], e.name)
	if os.IsPermission(err) && e.private {
		return e.openUnreadable()
	}
	return file, err
}

// openUnreadable opens a file that a command has taken its owner's rights from, and leaves its mode as it was.
func (e Entry) openUnreadable() (*os.File, error) {
	root, err := os.OpenRoot(e.in[0])
	if err != nil {
		return nil, err
	}
	defer root.Close()
	mode := e.Info.Mode().Perm()
	if err := root.Chmod(e.name, mode|0o400); err != nil {
		return nil, err
	}
	defer func() { _ = root.Chmod(e.name, mode) }() // It worked a moment ago.
	return root.OpenFile(e.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func openIn(dir, name string) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// OpenPlain is a short way to the commonest kind of file: a regular one in the bottom folder, with no link on the way
// and nothing over it. For any other name, and on any failure, it returns nil and [Stack.Resolve] has the answer.
// name must satisfy [fs.ValidPath].
func (s Stack) OpenPlain(name string) *os.File {
	bottom := len(s) - 1
	for i := range bottom {
		if s[i:].Owns(name) {
			return nil
		}
	}
	return openDirect(s[bottom] + "/" + name)
}

// Errors for names that cannot be used.
var (
	ErrIrregular = errors.New("not a regular file")
	ErrOutside   = errors.New("a symbolic link leads outside the project")
)

// Missing reports whether err says that a name is not there.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s Stack) isUpper(dir string) bool { return dir != s[len(s)-1] }

// child looks up one name in a folder.
func (s Stack) child(folder Entry, base string) (Entry, error) {
	found := Entry{name: path.Join(folder.name, base)}
	if folder.Info != nil && !folder.IsDir() {
		return found, nil
	}
	for _, dir := range folder.in {
		file := filepath.Join(dir, found.name)
		info, err := os.Lstat(file)
		if Missing(err) {
			continue
		}
		if err != nil {
			return Entry{}, err
		}
		if s.isUpper(dir) && isWhiteout(file, info.Mode()) || found.Info != nil && !info.IsDir() {
			break
		}
		if found.in = append(found.in, dir); found.Info == nil {
			found.Info, found.private = info, s.isUpper(dir)
		}
		if !info.IsDir() || s.isUpper(dir) && IsOpaque(file) {
			break
		}
	}
	return found, nil
}

// Find looks a name up without following any symbolic link.
func (s Stack) Find(name string) (Entry, error) {
	var err error
	at := Entry{name: ".", in: s}
	for base := range strings.SplitSeq(name, "/") {
		if at, err = s.child(at, base); err != nil {
			break
		}
	}
	return at, err
}

// Resolve follows the symbolic links in name across layers, and returns the name that it arrives at, which need not
// exist. origin is the absolute path that the stack stands for. allow may refuse any name on the way.
func (s Stack) Resolve(name, origin string, allow func(name string) error) (string, Entry, error) {
	trail := []Entry{{name: ".", in: s}}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		base := rest[0]
		rest = rest[1:]
		switch base {
		case "", ".":
			continue
		case "..":
			if trail = trail[:len(trail)-1]; len(trail) == 0 {
				return "", Entry{}, ErrOutside
			}
			continue
		}
		at, err := s.child(trail[len(trail)-1], base)
		if err == nil {
			err = allow(at.name)
		}
		if err != nil {
			return "", Entry{}, err
		}
		if !at.isLink() {
			trail = append(trail, at)
			continue
		}
		if links++; links > 40 {
			return "", Entry{}, syscall.ELOOP
		}
		target, err := os.Readlink(at.path())
		if err != nil {
			return "", Entry{}, err
		}
		if filepath.IsAbs(target) {
			const slash = string(filepath.Separator)
			inside, ok := strings.CutPrefix(target+slash, origin+slash)
			if !ok {
				return "", Entry{}, ErrOutside
			}
			target, trail = inside, trail[:1]
		}
		rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	if len(trail) == 1 {
		top, err := s.Find(".")
		return ".", top, err
	}
	last := trail[len(trail)-1]
	return last.name, last, nil
}

// An upperEntry is listed from a layer other than the bottom one.
type upperEntry struct{ fs.DirEntry }

// List returns what a folder holds, in order of name.
func (s Stack) List(folder Entry) ([]fs.DirEntry, error) {
	if folder.Info == nil {
		return nil, fs.ErrNotExist
	}
	if !folder.IsDir() {
		return nil, syscall.ENOTDIR
	}
	var all []fs.DirEntry
	above := map[string]bool{}
	for _, dir := range folder.in {
		entries, err := s.readDir(dir, folder.name)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			if above[name] || IsTemp(name) {
				continue
			}
			if s.isUpper(dir) {
				if above[name] = true; isWhiteout(filepath.Join(dir, folder.name, name), entry.Type()) {
					continue
				}
				entry = upperEntry{entry}
			}
			all = append(all, entry)
		}
	}
	slices.SortFunc(all, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return all, nil
}

func (s Stack) readDir(dir, name string) ([]fs.DirEntry, error) {
	if !s.isUpper(dir) {
		return os.ReadDir(filepath.Join(dir, name))
	}
	// A command may be turning this folder into a link just now, so pay for os.Root, which stats every entry.
	folder, err := openIn(dir, name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// Walk visits everything under a folder, parents first, and follows no link. visit may return [fs.SkipDir] for any
// entry. Folders that vanish or may not be read count as empty.
func (s Stack) Walk(name string, visit func(name string, entry fs.DirEntry) error) error {
	folder, err := s.Find(name)
	if err != nil {
		return err
	}
	return s.walk(folder, visit)
}

func (s Stack) walk(folder Entry, visit func(string, fs.DirEntry) error) error {
	entries, err := s.List(folder)
	if Missing(err) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	prefix := folder.name + "/"
	if folder.name == "." {
		prefix = ""
	}
	for _, entry := range entries {
		err := visit(prefix+entry.Name(), entry)
		if err == nil && entry.IsDir() {
			var inner Entry
			if inner, err = s.child(folder, entry.Name()); err == nil {
				err = s.walk(inner, visit)
			}
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// Owns reports whether the top layer alone decides what name shows.
func (s Stack) Owns(name string) bool {
	file := s[0]
	for base := range strings.SplitSeq(name, "/") {
		file = filepath.Join(file, base)
		info, err := os.Lstat(file)
		if err != nil {
			return !Missing(err)
		}
		if !info.IsDir() || IsOpaque(file) {
			break
		}
	}
	return true
}

// Parents yields the folders that lead to name, innermost first.
func Parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}
