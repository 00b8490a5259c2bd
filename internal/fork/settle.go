package fork

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// noteCommand notes the base of a name that a command has changed: the parent's version, as it stood while the command
// ran. What the agent has read plays no part in that.
func (f *Fork) noteCommand(name string) error {
	had, known, err := f.survey.Had(f.below(), name)
	if err != nil {
		return err
	}
	if !known {
		ours, err := f.view().Version(name)
		if err != nil {
			return err
		}
		// If both sides have arrived at one version, there is nothing to merge, unless both may have moved the file. Nor
		// has a folder any content to lose.
		now, err := f.below().Version(name)
		had, known = now, err == nil && ours.Exists() && (ours.Same(now) || ours.Mode.IsDir() && !now.Exists())
	}
	note, err := f.newBase(had, known)
	if err != nil {
		return err
	}
	last, seen := f.seen.Get(name)
	note.Unseen = seen && (last.Unknown || last.Sum != had.Sum)
	if database := merge.Database(name); database != name {
		v, _, err := f.survey.Had(f.below(), database)
		if err != nil {
			return err
		}
		note.Database = v.Sum
	}
	f.bases.Set(name, note)
	f.changed = append(f.changed, name)
	return nil
}

// unsettle readies the fork for a command. Should a crash cut the command off, the record keeps the fork from passing
// for empty. copyPrefix is empty unless the command runs in the mirror.
func (f *Fork) unsettle(survey *layer.Survey, copyPrefix string) error {
	return f.locked(func() error {
		f.survey, f.changed = survey, nil
		f.record.Unsettled, f.record.Commanded, f.record.CopyPrefix = true, survey.Began.UnixNano(), copyPrefix
		return inOrder(f.saveUnseen, f.write, f.flush)
	})
}

// settle brings the bases in line with the fork's layer, after a command or a crash.
func (f *Fork) settle() error {
	if f.survey == nil {
		f.survey = &layer.Survey{Began: time.Unix(0, max(f.record.Commanded, f.begin().UnixNano()))}
	}
	present := map[string]bool{}
	err := f.settleFolder(".", false, present)
	if err == nil && f.record.Unsettled {
		err = errors.Join(f.noteRemovals(present), f.guardRewrites(present))
	}
	if err != nil {
		f.record.Unsettled = true
		return err
	}
	f.survey = nil
	if err := f.prune(slices.DeleteFunc(f.bases.Names(), func(name string) bool { return present[name] })); err != nil {
		return err
	}
	if err := f.flush(); err != nil || !f.record.Unsettled {
		return err
	}
	f.record.Unsettled, f.record.CopyPrefix = false, ""
	return f.write()
}

// noteRemovals deals with the fork's own files that a command has removed. With nothing below, they leave no trace in
// the layer, though what they held may have gone into another file.
func (f *Fork) noteRemovals(present map[string]bool) error {
	made := map[string]bool{}
	for _, name := range f.changed {
		made[stem(name)] = true
	}
	view := f.view()
	for _, name := range f.bases.Names() {
		note, _ := f.bases.Get(name)
		if _, visited := present[name]; visited || note.Exists() && view.Owns(name) {
			continue
		}
		if made[stem(name)] && !slices.Contains(f.record.Packed, stem(name)) {
			f.record.Packed = append(f.record.Packed, stem(name))
		}
		if !note.IsFile() && !note.Unknown {
			continue
		}
		entry, err := view.Find(name)
		if err == nil && entry.Info == nil { // The parent has deleted it too, which the merge must know.
			err = view.Edit(f.unsynced).Hide(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settled returns the fork's changes, after settling it if that failed before.
func (f *Fork) settled(ctx context.Context) (changes []change, leftOut []string, err error) {
	if f.record.Unsettled && f.disown != nil {
		if err := f.settle(); err != nil {
			return nil, nil, err
		}
	}
	return f.changes(ctx)
}

// prune drops the bases of names that show the parent's files again. An agent that has taken its own change back
// knows the file as it was before.
func (f *Fork) prune(names []string) error {
	view := f.view()
	for _, name := range names {
		if view.Owns(name) {
			continue
		}
		note, noted := f.bases.Get(name)
		if _, seen := f.seen.Get(name); seen && noted && !note.Unseen && !note.Unknown {
			if err := f.see(name, f.bases.Fetch(note.Stored)); err != nil {
				return err
			}
		}
		f.bases.Delete(name)
	}
	return nil
}

// settleFolder settles one folder of the layer. Nothing shows through a covered one.
func (f *Fork) settleFolder(dir string, covered bool, present map[string]bool) error {
	entries, err := os.ReadDir(f.path("layer", "upper", dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		file := f.path("layer", "upper", filepath.FromSlash(name))
		switch {
		case layer.IsTemp(entry.Name()):
			err = os.RemoveAll(file)
		case name == ".git":
		case layer.IsGit(entry.Name()) || f.project.hides(name):
			// Noted only so that a merge can name it as left out.
			if _, noted := f.bases.Get(name); !noted {
				f.bases.Set(name, base{Unknown: true})
			}
		case entry.IsDir():
			layer.Unlock(file, entry)
			opaque := layer.IsOpaque(file)
			if err = f.settleEntry(name, opaque, covered); err == nil {
				err = f.settleFolder(name, covered || opaque, present)
			}
		default:
			if err = f.settleEntry(name, true, covered); err == nil && !covered {
				err = f.dropUnchanged(name, file)
			}
		}
		if err != nil {
			return err
		}
		present[name] = exists(file)
	}
	return nil
}

// settleEntry notes the base of name and, if it has just come to hide a folder, of each thing in that folder.
func (f *Fork) settleEntry(name string, hides, covered bool) error {
	if !hides && !covered {
		if below, err := f.below().Find(name); err != nil || below.IsDir() {
			f.bases.Delete(name)
			return err
		}
	}
	if _, noted := f.bases.Get(name); noted {
		return nil
	}
	if hides && !covered {
		err := f.below().Walk(name, func(name string, entry fs.DirEntry) error {
			if layer.IsGit(entry.Name()) || f.project.hides(name) {
				return fs.SkipDir
			}
			if _, noted := f.bases.Get(name); noted {
				return nil
			}
			return f.noteCommand(name)
		})
		if err != nil {
			return err
		}
	}
	return f.noteCommand(name)
}

// dropUnchanged removes a file that was only copied up, so that the parent's later edits show.
func (f *Fork) dropUnchanged(name, file string) error {
	note, _ := f.bases.Get(name)
	if !note.IsFile() {
		return nil
	}
	entry, err := f.view().Find(name)
	if err != nil || entry.Info == nil || entry.Info.Size() != note.Size {
		return err
	}
	if ours, err := entry.Version(); err != nil || !ours.Same(note.Version) {
		return err
	}
	f.unsynced.Add(filepath.Dir(file))
	return os.Remove(file)
}
