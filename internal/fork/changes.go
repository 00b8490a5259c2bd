package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// A change is one name that a fork has made differ from its base.
type change struct {
	name       string
	note       base
	base, ours layer.Version
}

func (c change) deletesFile() bool {
	return !c.ours.Exists() && (c.note.Unknown || c.base.IsFile() && c.base.Size > 0)
}

// changes returns what the fork would merge, in order of name, and what it would leave out.
func (f *Fork) changes(ctx context.Context) (changes []change, leftOut []string, err error) {
	if !f.layered {
		return nil, nil, nil
	}
	view, names := f.view(), f.bases.Names()
	entries, left := map[string]layer.Entry{}, map[string]bool{}
	for _, name := range names {
		entry, err := view.Find(name)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		special := entry.Info != nil && entry.Info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if special || layer.IsGit(name) || f.project.conceals(name) {
			left[name] = entry.Info != nil
			continue
		}
		entries[name] = entry
	}
	ignored, err := f.byproducts(ctx, entries)
	if err != nil {
		return nil, nil, err
	}
	stranded, err := f.movedOutOfReach(entries, left)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		entry, ok := entries[name]
		if !ok || ignored[name] || stranded[name] {
			left[name] = left[name] || ok
			continue
		}
		note, _ := f.bases.Get(name)
		ours, err := entry.Version()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		if note.Unknown || !ours.Same(note.Version) {
			changes = append(changes, change{name, note, f.bases.Fetch(note.Stored), ours})
			for parent := range layer.Parents(name) {
				delete(left, parent)
			}
		}
	}
	for _, name := range names {
		if left[name] && !anyParent(name, func(parent string) bool { return left[parent] }) {
			leftOut = append(leftOut, name)
		}
	}
	return changes, leftOut, nil
}

func anyParent(name string, is func(string) bool) bool {
	for parent := range layer.Parents(name) {
		if is(parent) {
			return true
		}
	}
	return false
}

func namesOf(changes []change) (names []string) {
	for _, c := range changes {
		names = append(names, c.name)
	}
	return names
}

// paths names changes for people: a folder counts only if nothing in it does.
func paths(changes []change) []string { return leaves(namesOf(changes)) }

func leaves(names []string) []string {
	folders := map[string]bool{}
	for _, name := range names {
		for dir := range layer.Parents(name) {
			folders[dir] = true
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return folders[name] })
}

// Diff implements [actors.Fork].
func (f *Fork) Diff(ctx context.Context) (string, error) {
	var diff strings.Builder
	err := f.look(ctx, func() error {
		changes, _, err := f.changes(ctx)
		for _, c := range changes {
			if err == nil && c.note.Unknown {
				c.base, err = f.destination().Version(c.name)
			}
			if err == nil {
				err = c.diff(&diff)
			}
		}
		return err
	})
	return diff.String(), err
}

func (c change) diff(out *strings.Builder) error {
	if c.base.Sum == c.ours.Sum && (c.ours.Sum == "" || c.base.Mode == c.ours.Mode) {
		return nil
	}
	from, to := "a/"+c.name, "b/"+c.name
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case c.base.Sum == "":
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %s\n", octal(c.ours))
	case c.ours.Sum == "":
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %s\n", octal(c.base))
	case c.base.Mode != c.ours.Mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", octal(c.base), octal(c.ours))
	}
	if c.base.Sum == c.ours.Sum {
		return nil
	}
	before, err := merge.Text(c.base)
	after, other := merge.Text(c.ours)
	if err = errors.Join(err, other); errors.Is(err, merge.ErrBinary) {
		fmt.Fprintf(out, "Binary files %s and %s differ\n", from, to)
		return nil
	}
	out.WriteString(udiff.Unified(from, to, string(before), string(after)))
	return err
}

func octal(v layer.Version) string {
	if v.IsLink() {
		return "120000"
	}
	return fmt.Sprintf("100%03o", uint32(v.Mode.Perm()))
}
