package fork

import (
	"cmp"
	"context"
	"errors"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// An agent may write a whole file from memory with a command, as with cat >, unaware that somebody has changed it since.
// The command's base is the changed file, so a merge would take that for a wish to revert the change. This file guards
// against that.

const (
	// A command's output is taken for what its agent has in mind, unless it is more or larger than anyone would type.
	maxTypedFiles = 100
	maxTypedSize  = 256 << 10
)

// saveUnseen stores the files in the fork's own layer that hold news to the agent, before a command can overwrite them.
func (f *Fork) saveUnseen() error {
	for _, name := range f.seen.Names() {
		note, _ := f.bases.Get(name)
		if !note.Unseen {
			continue
		}
		now, err := f.view().Version(name)
		if err != nil {
			return err
		}
		if note.Before != nil && note.Before.Same(now) {
			continue
		}
		stored, err := f.bases.Store(now)
		if err != nil {
			return err
		}
		note.Before = &stored
		f.bases.Set(name, note)
	}
	return nil
}

// guardRewrites looks at each file that the last command wrote. present says which names the fork's layer holds.
func (f *Fork) guardRewrites(present map[string]bool) error {
	for _, name := range f.seen.Names() {
		note, _ := f.bases.Get(name)
		last, _ := f.seen.Get(name)
		if !present[name] || !note.Unseen || note.Unknown || last.Unknown && !last.Exists() {
			continue
		}
		if err := f.guardRewrite(name, note, f.seen.Fetch(last.Stored)); err != nil && !errors.Is(err, layer.ErrChanged) {
			return err
		}
		present[name] = exists(f.path("layer", "upper", name))
	}
	return f.rememberTyped()
}

// guardRewrite deals with a file that has changed since the agent knew it as recalled.
func (f *Fork) guardRewrite(name string, note base, recalled layer.Version) error {
	ctx := context.Background()
	entry, err := f.view().Find(name)
	if err != nil || entry.Info == nil || !entry.Info.Mode().IsRegular() || f.survey.IsOlder(entry.Info) {
		return err
	}
	output, err := entry.InMemory()
	if err != nil {
		return err
	}
	had := f.bases.Fetch(*cmp.Or(note.Before, &note.Stored))
	if recalled.IsFile() && had.IsFile() {
		recalled.Mode = had.Mode
	}
	if had.Sum == recalled.Sum || had.Sum == output.Sum {
		return f.follow(ctx, name, recalled, had, output)
	}
	texts, err := textsOf(recalled, had, output)
	if err != nil && !errors.Is(err, merge.ErrBinary) {
		return err
	}
	lacks := output.Sum == recalled.Sum // which is all that can be told of a binary file
	if err == nil {
		lacks = merge.Lacks(texts[0], texts[1], texts[2])
	}
	if !lacks {
		return f.follow(ctx, name, recalled, had, output)
	}
	restored, conflict, err := merge.Combine(ctx, f.store.inScratch, recalled, output, had)
	switch {
	case err != nil:
		return err
	case conflict == "" && restored.Same(output):
		return f.follow(ctx, name, recalled, had, output)
	case conflict != "" || repeats(texts, restored):
		rewrite := change{name, base{}, recalled, output}
		return f.keepAside([]change{rewrite}, staleReason, func() error { return f.restore(name, had) })
	}
	f.aftermath.PutBack = append(f.aftermath.PutBack, name)
	if err := f.restore(name, restored); err != nil {
		return err
	}
	return f.recall(name, output)
}

const staleReason = "somebody had changed it since the agent last read it, and the command's version lacks that change"

func textsOf(versions ...layer.Version) (texts [][]byte, err error) {
	for _, v := range versions {
		text, err := merge.Text(v)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// repeats reports whether putting a change back has doubled a part of it, which the command had kept in another place.
func repeats(texts [][]byte, restored layer.Version) bool {
	text, err := merge.Text(restored)
	return texts != nil && err == nil && merge.Repeats(texts[0], texts[1], texts[2], text)
}

// follow adds a command's own change to what the agent has in mind, so that it never passes for somebody else's.
func (f *Fork) follow(ctx context.Context, name string, recalled, had, output layer.Version) error {
	v, conflict, err := merge.Combine(ctx, f.store.inScratch, had, output, recalled)
	if err != nil || conflict != "" {
		return err
	}
	return f.recall(name, v)
}

// restore replaces a command's version of a file.
func (f *Fork) restore(name string, v layer.Version) error {
	edit := f.view().Edit(f.unsynced)
	if err := inOrder(func() error { return edit.Stage(name, v) }, f.flush, func() error { return edit.Put(name, v) }); err != nil {
		return err
	}
	if f.isCovered(name) {
		return nil
	}
	return f.dropUnchanged(name, f.path("layer", "upper", name))
}

// isCovered reports whether name lies in a folder of the fork's layer that hides the parent's.
func (f *Fork) isCovered(name string) bool {
	return anyParent(name, func(parent string) bool { return layer.IsOpaque(f.path("layer", "upper", parent)) })
}

// rememberTyped notes the files that a command has written and the agent has not read, since it may write them again.
func (f *Fork) rememberTyped() error {
	if len(f.changed) > maxTypedFiles {
		return nil
	}
	for _, name := range f.changed {
		note, _ := f.bases.Get(name)
		if _, seen := f.seen.Get(name); seen || note.Unknown || !f.view().Owns(name) {
			continue
		}
		entry, err := f.view().Find(name)
		if err != nil || entry.Info == nil || !entry.Info.Mode().IsRegular() || entry.Info.Size() > maxTypedSize {
			continue
		}
		v, err := entry.InMemory()
		if err == nil {
			err = f.see(name, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
