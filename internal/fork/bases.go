package fork

import (
	"errors"
	"io/fs"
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
