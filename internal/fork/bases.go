package fork

import (
	"errors"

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
	// Written is the sum of what a file tool wrote last. Any other content is a command's.
	Written string `json:"written,omitempty"`
	// Unseen files hold changes by others that the agent has not read.
	Unseen bool `json:"unseen,omitempty"`
	// Before is what such a file held as the last command began, which may have overwritten it.
	Before *book.Stored `json:"before,omitempty"`
	// Database is the sum of the database that a journal was written for.
	Database string `json:"database,omitempty"`
	// Moved files were taken over from a fork that had moved HEAD or the stash.
	Moved bool `json:"moved,omitempty"`
	// Approved is a version that the user has agreed to.
	Approved *layer.Version `json:"approved,omitempty"`
}

// flush returns once the bases, and all else that was written, are on disk.
func (f *Fork) flush() error {
	if err := f.bases.Flush(f.unsynced); err != nil {
		return err
	}
	return f.unsynced.Sync()
}

// older reports whether v, just read from stack, is older than the fork. Asked after reading, it shows a write in between.
func (f *Fork) older(stack layer.Stack, name string, v layer.Version) (bool, error) {
	if v.Sum == "" {
		return true, nil
	}
	entry, err := stack.Find(name)
	return entry.Info != nil && layer.Changed(entry.Info).Before(f.begin()), err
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
