package fork

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A base is the version that a fork's change to one name started from. Each name that the fork's own layer decides
// has one, apart from .git and the folders that only lead to something.
type base struct {
	book.Stored
	Unknown bool `json:"unknown,omitempty"`
	// Wanted files merge even if git ignores them: a file tool wrote them.
	Wanted bool `json:"wanted,omitempty"`
	// Unseen files were changed by a child's merge since the agent read them.
	Unseen bool `json:"unseen,omitempty"`
	// Marked files were given conflict markers when the fork took them over.
	Marked bool `json:"marked,omitempty"`
	// Moved files were taken over from a fork that had moved HEAD or the stash.
	Moved bool `json:"moved,omitempty"`
	// Approved is a version that the user has agreed to.
	Approved *layer.Version `json:"approved,omitempty"`
}

// A sight is the last version of a file that a fork is known to have seen.
type sight struct {
	book.Stored
	// Pinned says that an ancestor's layer has gone from under the file, so its change time tells nothing.
	Pinned  bool `json:"pinned,omitempty"`
	Unknown bool `json:"unknown,omitempty"`
}

func (f *Fork) see(name string, v layer.Version, pinned bool) error {
	last, ok := f.seen.Get(name)
	if ok && last.Same(v) && last.Pinned == pinned && !last.Unknown {
		return nil
	}
	if f.owner == nil {
		if err := f.write(); err != nil {
			return err
		}
	}
	stored, err := f.seen.Store(v)
	if err != nil {
		return err
	}
	f.seen.Set(name, sight{Stored: stored, Pinned: pinned})
	return f.seen.Flush(layer.Unsynced{})
}

// flush returns once the bases, and all else that was written, are on disk.
func (f *Fork) flush() error {
	if err := f.bases.Flush(f.unsynced); err != nil {
		return err
	}
	return f.unsynced.Sync()
}

// steady returns what stack shows under name, and whether that is older than the fork.
func (f *Fork) steady(stack layer.Stack, name string) (layer.Version, bool, error) {
	v, err := stack.Version(name)
	if layer.Missing(err) || errors.Is(err, fs.ErrPermission) {
		return v, false, nil
	}
	if err != nil || v.Sum == "" {
		return v, true, err
	}
	// Asked after reading, so that a write in between shows.
	entry, err := stack.Find(name)
	return v, entry.Info != nil && layer.Changed(entry.Info).Before(f.begin()), err
}

// newBase stores v as a base. A version that has slipped away cannot be known.
func (f *Fork) newBase(v layer.Version, known bool) (base, error) {
	if !known {
		return base{Unknown: true}, nil
	}
	stored, err := f.bases.Store(v)
	if errors.Is(err, layer.ErrChanged) {
		return base{Unknown: true}, nil
	}
	return base{Stored: stored}, err
}

// noteWrite notes the bases of a file that a tool is about to write, and of the folders that it will make.
func (f *Fork) noteWrite(name string) error {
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
	if noted && note.Wanted && !note.Unseen {
		return nil
	}
	if !noted {
		last, seen := f.seen.Get(name)
		v, known, err := f.seen.Fetch(last.Stored), !last.Unknown, error(nil)
		if !seen {
			v, known, err = f.steady(f.view(), name)
		}
		if err == nil {
			note, err = f.newBase(v, known)
		}
		if err != nil {
			return err
		}
	}
	note.Wanted, note.Unseen = true, false
	f.bases.Set(name, note)
	return nil
}

// noteCommand notes the base of a name that a command has changed.
func (f *Fork) noteCommand(name string) error {
	v, known, err := f.steady(f.below(), name)
	if err != nil {
		return err
	}
	if last, seen := f.seen.Get(name); !known || seen && (last.Pinned || !v.Exists()) {
		ours, err := f.view().Version(name)
		if err != nil {
			return err
		}
		// If the command changed nothing, any base will do. If it brought back what the fork had seen, it has undone
		// somebody's change, perhaps unawares.
		if known = ours.Same(v); !known {
			v, known = f.seen.Fetch(last.Stored), seen && !last.Unknown && !ours.Same(last.Version)
		}
	}
	note, err := f.newBase(v, known)
	if err == nil {
		f.bases.Set(name, note)
	}
	return err
}

// settle brings the bases in line with the fork's layer, after a command or a crash.
func (f *Fork) settle() error {
	present := map[string]bool{}
	if err := f.settleFolder(".", false, present); err != nil {
		return err
	}
	f.prune(slices.DeleteFunc(f.bases.Names(), func(name string) bool { return present[name] }))
	return f.flush()
}

// prune drops the bases of names that show the parent's files again.
func (f *Fork) prune(names []string) {
	view := f.view()
	for _, name := range names {
		if !view.Owns(name) {
			f.bases.Delete(name)
		}
	}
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

// handDown tells the forks that look through this one what they saw of its changes, before its layer goes.
func (f *Fork) handDown(changes []change) error {
	for _, heir := range f.store.openForks() {
		if heir == f || heir.family != f.family || !heir.started || heir.ended ||
			!slices.Contains(heir.below(), f.path("layer", "upper")) {
			continue
		}
		for _, c := range changes {
			if err := heir.pin(c.name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Fork) pin(name string) error {
	last, seen := f.seen.Get(name)
	if !seen {
		v, known, err := f.steady(f.below(), name)
		if err == nil {
			err = f.see(name, v, true)
		}
		if err != nil || known {
			return err
		}
		last.Unknown = true
	}
	last.Pinned = true
	f.seen.Set(name, last)
	return f.seen.Flush(layer.Unsynced{})
}
