package fork

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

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

// Commanding implements [actors.Files].
func (f *Fork) Commanding(line string) {
	if !f.readOnly {
		_ = f.locked(func() error { f.command = line; return nil })
	}
}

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
		if !note.Unseen || note.Unknown || last.Unknown && !last.Exists() {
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
	had := f.bases.Fetch(*cmp.Or(note.Before, &note.Stored))
	if recalled.IsFile() && had.IsFile() {
		recalled.Mode = had.Mode
	}
	entry, err := f.view().Find(name)
	switch {
	case err != nil:
		return err
	case entry.Info == nil:
		return f.guardRemoval(name, recalled, had)
	case !entry.Info.Mode().IsRegular() || f.survey.IsOlder(entry.Info):
		return nil
	}
	output, err := entry.InMemory()
	if err != nil {
		return err
	}
	texts, err := textsOf(recalled, had, output)
	if errors.Is(err, merge.ErrBinary) || err == nil && (had.Sum == recalled.Sum || had.Sum == output.Sum) {
		return f.follow(ctx, name, recalled, had, output)
	}
	if err != nil {
		return err
	}
	typed := f.isTyped(output, texts[2])
	stale := typed || had.Exists() && merge.StemsFrom(texts[0], texts[1], texts[2])
	if !stale || !merge.Lacks(texts[0], texts[1], texts[2]) {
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
		err = f.keepAside([]change{rewrite}, staleReason, func() error { return f.restore(name, had) })
		restored, output = had, recalled
	default:
		f.aftermath.PutBack = append(f.aftermath.PutBack, name)
		err = f.restore(name, restored)
	}
	if err != nil {
		return err
	}
	if typed {
		return f.recall(name, output)
	}
	// The agent is told. If it then runs the program again, it means what that does.
	return f.recall(name, restored)
}

// isTyped reports whether the agent has spelt out a command's output: in the command, or in a file that it moved.
func (f *Fork) isTyped(output layer.Version, text []byte) bool {
	return f.command != "" && merge.IsTypedIn(f.command, text) || slices.ContainsFunc(f.bases.Names(), func(name string) bool {
		note, _ := f.bases.Get(name)
		return note.Written == output.Sum
	})
}

// guardRemoval brings back a deleted file that has gained lines since the agent knew it, unless they have gone into
// another file. What the agent recalls then goes with them.
func (f *Fork) guardRemoval(name string, recalled, had layer.Version) error {
	texts, err := textsOf(recalled, had)
	if err != nil || f.spared[name] || !had.IsFile() || !merge.Gains(texts[0], texts[1]) {
		return ignoring(merge.ErrBinary, err)
	}
	for _, other := range f.likelyHeirs(name) {
		v, err := f.view().Version(other)
		if err != nil {
			return err
		}
		text, err := merge.Text(v)
		if errors.Is(err, merge.ErrBinary) && mayBeArchiveOf(other, name) {
			return nil
		}
		if err != nil || !v.IsFile() || merge.Lacks(texts[0], texts[1], text) {
			continue
		}
		note, _ := f.bases.Get(other)
		note.Unseen = true
		f.bases.Set(other, note)
		return f.recall(other, recalled)
	}
	for parent := range layer.Parents(name) {
		if entry, err := f.view().Find(parent); err != nil || entry.Info != nil && !entry.IsDir() {
			return err // A file in place of its folder conflicts.
		}
	}
	f.aftermath.PutBack = append(f.aftermath.PutBack, name)
	f.spared[name] = true
	return f.restore(name, had)
}

func mayBeArchiveOf(archive, name string) bool {
	holdsMany := slices.ContainsFunc([]string{".tar", ".tgz", ".zip", ".7z"}, func(kind string) bool { return strings.Contains(archive, kind) })
	return holdsMany || stem(archive) == stem(name)
}

// likelyHeirs lists the files that the last command has written and that could hold what a deleted one did.
func (f *Fork) likelyHeirs(name string) (heirs []string) {
	names := f.bases.Names()
	for _, other := range names {
		if len(names) > maxTypedFiles && stem(other) != stem(name) && !slices.Contains(f.changed[:min(len(f.changed), maxTypedFiles)], other) {
			continue
		}
		info, err := os.Lstat(f.path("layer", "upper", other))
		if err == nil && info.Mode().IsRegular() && !f.survey.IsOlder(info) {
			heirs = append(heirs, other)
		}
	}
	return heirs
}

func ignoring(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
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
	return err == nil && merge.Repeats(texts[0], texts[1], texts[2], text)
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
