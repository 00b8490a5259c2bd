package files

import (
	"context"
	"io/fs"
	"slices"
	"strings"
)

// A walker visits the files that git does not ignore, in order of name. It follows no link.
type walker struct {
	files fs.ReadDirFS
	// visit reports whether to go on.
	visit func(name string, kind fs.FileMode) bool
	// folders are visited too, before their contents.
	folders bool
	// unread holds the errors of the folders that could not be listed.
	unread []error
}

// walk starts at a file or folder, which counts even if it is ignored, since it was asked for by name.
func (w *walker) walk(ctx context.Context, root string) error {
	info, err := fs.Stat(w.files, root)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		w.visit(root, info.Mode().Type())
		return nil
	}
	inherited, dir := rules(nil).with(w.files, ".", ".git/info/exclude"), "."
	for element := range strings.SplitSeq(root, "/") {
		if dir != root {
			_, inherited = w.list(dir, inherited)
			dir = child(dir, element)
		}
	}
	w.descend(ctx, root, inherited)
	return ctx.Err()
}

func (w *walker) descend(ctx context.Context, dir string, inherited rules) bool {
	entries, rs := w.list(dir, inherited)
	for _, entry := range entries {
		name, more := child(dir, entry.Name()), true
		switch {
		case entry.Name() == ".git" || rs.ignore(name, entry.IsDir()):
		case entry.IsDir():
			more = (!w.folders || w.visit(name, fs.ModeDir)) && w.descend(ctx, name, rs)
		default:
			more = w.visit(name, entry.Type())
		}
		if !more || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// list returns a folder's entries and the rules that hold for them.
func (w *walker) list(dir string, rs rules) ([]fs.DirEntry, rules) {
	entries, err := w.files.ReadDir(dir)
	if err != nil {
		w.unread = append(w.unread, err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if dir != "." && has(".git") { // a repository within the project has rules of its own
		rs = rules(nil).with(w.files, dir, ".git/info/exclude")
	}
	if has(".gitignore") {
		rs = rs.with(w.files, dir, ".gitignore")
	}
	return entries, rs
}

func child(dir, element string) string {
	if dir == "." {
		return element
	}
	return dir + "/" + element
}
