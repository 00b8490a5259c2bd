package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

var (
	errGit    = fmt.Errorf("file tools may not write under .git: %w", fs.ErrPermission)
	errUnseen = errors.New("this file may have changed since you saw it: read it again, all of it, before you replace it")
)

// An edit names a write that was announced by [Fork.Editing]: the file, and the sum of its new content.
type edit struct{ name, sum string }

// Editing implements [actors.Files].
func (f *Fork) Editing(name string, content, edited []byte) {
	f.edits.Store(edit{name, layer.Content(0, edited).Sum}, content)
}

// Write implements [actors.Files].
func (f *Fork) Write(ctx context.Context, name string, content []byte) error {
	ours := layer.Content(0, content)
	original, _ := f.edits.LoadAndDelete(edit{name, ours.Sum})
	return pathError("write", name, f.change(ctx, func() error {
		if err := f.writable(); err != nil {
			return err
		}
		resolved, entry, err := f.resolve(name)
		switch {
		case err != nil:
			return err
		case layer.IsGit(name) || layer.IsGit(resolved):
			return errGit
		case layer.IsTemp(path.Base(resolved)):
			return fs.ErrInvalid
		case entry.IsDir():
			return errFolder
		case entry.Info != nil && !entry.Info.Mode().IsRegular():
			return layer.ErrIrregular
		}
		now, err := entry.InMemory()
		if err != nil {
			return err
		}
		ours.Mode = modeOf(entry)
		if original, ok := original.([]byte); ok {
			return f.editFile(ctx, resolved, layer.Content(ours.Mode, original), ours, now)
		}
		return f.replaceFile(ctx, resolved, ours, now)
	}))
}

// replaceFile takes ours for a change to the version that the agent knows.
func (f *Fork) replaceFile(ctx context.Context, name string, ours, now layer.Version) error {
	known, ok, err := f.known(name, now)
	if err != nil {
		return err
	}
	if !ok && !ours.Same(now) {
		return errUnseen
	}
	result, err := f.lay(ctx, known, ours, now)
	if err != nil {
		return err
	}
	if err := f.put(name, now, result, !result.Same(ours)); err != nil {
		return err
	}
	return f.seeAs(name, ours, sight{Read: true})
}

// editFile shows the agent nothing: it knows the result only if it knew the original.
func (f *Fork) editFile(ctx context.Context, name string, original, ours, now layer.Version) error {
	known, ok, err := f.known(name, now)
	if err != nil {
		return err
	}
	result, err := f.lay(ctx, original, ours, now)
	if err != nil {
		return err
	}
	current := ok && known.Same(now)
	if err := f.put(name, now, result, !current); err != nil {
		return err
	}
	if current {
		return f.see(name, result)
	}
	last, seen := f.seen.Get(name)
	if !seen || last.Unknown && !last.Exists() {
		return f.glimpse(name, result, last)
	}
	recalled := f.seen.Fetch(last.Stored)
	if recalled.IsFile() {
		recalled.Mode = ours.Mode
	}
	if err := f.follow(ctx, name, recalled, original, ours); !errors.Is(err, layer.ErrChanged) {
		return err
	}
	return nil
}

// lay carries the change from known to ours over to now. It refuses one that clashes, or of which nothing would be left.
func (f *Fork) lay(ctx context.Context, known, ours, now layer.Version) (layer.Version, error) {
	if ours.Same(now) {
		return ours, nil
	}
	result, conflict, err := merge.Combine(ctx, f.store.inScratch, known, ours, now)
	if errors.Is(err, layer.ErrChanged) || err == nil && (conflict != "" || result.Same(now)) {
		err = errUnseen
	}
	return result, err
}

// put stores a file's base, and only then the file.
func (f *Fork) put(name string, old, v layer.Version, unseen bool) error {
	if err := f.raise(); err != nil {
		return err
	}
	edit := f.view().Edit(f.unsynced)
	err := inOrder(
		func() error { return f.noteWrite(name, old, v, unseen) },
		func() error { return edit.Stage(name, v) },
		f.flush,
		func() error { return edit.Put(name, v) },
		edit.Sync,
	)
	if err != nil {
		return errors.Join(err, f.settle())
	}
	return nil
}

// noteWrite notes the bases of a file that a tool is about to write, and of the folders that it will make.
func (f *Fork) noteWrite(name string, old, v layer.Version, unseen bool) (err error) {
	for parent := range layer.Parents(name) {
		entry, err := f.view().Find(parent)
		if err != nil {
			return err
		}
		if entry.Info != nil {
			break
		}
		note, _ := f.bases.Get(parent)
		note.Wanted = true
		f.bases.Set(parent, note)
	}
	note, noted := f.bases.Get(name)
	if !noted {
		if note, err = f.newBase(old, true); err != nil {
			return err
		}
	}
	note.Wanted, note.Written, note.Unseen = true, v.Sum, unseen
	f.bases.Set(name, note)
	return nil
}
