package fork

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A sight is the last version of a file that an agent knew in full, which may be its absence.
type sight struct {
	book.Stored
	// Unknown says that the agent may have another version in mind, so it must read the file before it writes all of it.
	Unknown bool `json:"unknown,omitempty"`
	// Read says that the agent has been shown all of the file, or has written it, in this version or an earlier one.
	Read bool `json:"read,omitempty"`
	// Reading is the sum of a version, whose pages the agent has read up to the line Next.
	Reading string `json:"reading,omitempty"`
	Next    int    `json:"next,omitempty"`
}

// known returns the version of a file that the agent has in mind, if that can be told. now is what the fork shows.
func (f *Fork) known(name string, now layer.Version) (v layer.Version, ok bool, err error) {
	note, noted := f.bases.Get(name)
	last, seen := f.seen.Get(name)
	switch {
	case noted && !note.Unseen:
		return now, true, nil
	case seen:
		if v = f.seen.Fetch(last.Stored); v.IsFile() && now.IsFile() {
			v.Mode = now.Mode
		}
		return v, !last.Unknown, nil
	case noted:
		return now, !now.Exists() && !note.Exists(), nil
	case f.record.Recalls:
		return now, !now.Exists(), nil
	}
	ok, err = f.older(f.view(), name, now)
	return now, ok, err
}

// Seen implements [actors.Files]. The note outlives the process, but the disk is not waited for.
func (f *Fork) Seen(name string, shown actors.Sight) error {
	if f.readOnly {
		return nil
	}
	return pathError("read", name, f.change(context.Background(), func() error {
		name, entry, err := f.resolve(name)
		if err != nil || f.ended {
			return err
		}
		var v layer.Version
		if !shown.Missing {
			v = layer.Content(modeOf(entry), shown.Content)
		}
		last, seen := f.seen.Get(name)
		if last.Reading != v.Sum || last.Next == 0 {
			last.Reading, last.Next = v.Sum, 1
		}
		if shown.First <= last.Next {
			if shown.Next == 0 {
				return f.learn(name, v, sight{Read: !shown.Missing})
			}
			last.Next = max(last.Next, shown.Next)
		}
		// A part of a file stands for all of it only if the rest holds no news.
		known, ok, err := f.known(name, v)
		if err != nil {
			return err
		}
		if ok && known.Same(v) {
			return f.learn(name, v, last)
		}
		if !seen {
			return f.glimpse(name, v, last)
		}
		return f.remember(name, last)
	}))
}

func modeOf(entry layer.Entry) fs.FileMode {
	if entry.Info == nil {
		return 0o644
	}
	return entry.Info.Mode().Perm()
}

// learn notes that the agent knows all of a file, as the fork shows it.
func (f *Fork) learn(name string, v layer.Version, s sight) error {
	if note, _ := f.bases.Get(name); note.Unseen {
		note.Unseen = false
		f.bases.Set(name, note)
	}
	return f.seeAs(name, v, s)
}

// see notes that the agent has v in mind, though it may not have been shown it.
func (f *Fork) see(name string, v layer.Version) error {
	last, _ := f.seen.Get(name)
	return f.seeAs(name, v, sight{Read: last.Read})
}

// glimpse notes the first version of a file that the agent has seen only a part of.
func (f *Fork) glimpse(name string, v layer.Version, s sight) (err error) {
	if err := f.claim(); err != nil {
		return err
	}
	s.Unknown = true
	if s.Stored, err = f.seen.Store(v); err != nil {
		return err
	}
	return f.remember(name, s)
}

// recall replaces the version that the agent has in mind, and nothing else that is known of it.
func (f *Fork) recall(name string, v layer.Version) (err error) {
	last, _ := f.seen.Get(name)
	if last.Same(v) {
		return nil
	}
	if last.Stored, err = f.seen.Store(v); err != nil {
		return err
	}
	return f.remember(name, last)
}

// seeAs stores s as the sight of the version v.
func (f *Fork) seeAs(name string, v layer.Version, s sight) error {
	last, seen := f.seen.Get(name)
	s.Stored, s.Unknown = last.Stored, false
	if !seen || !last.Same(v) || last.Unknown {
		if err := f.claim(); err != nil {
			return err
		}
		var err error
		if s.Stored, err = f.seen.Store(v); err != nil {
			return err
		}
	} else if s.Read == last.Read && s.Next == last.Next {
		return nil
	}
	return f.remember(name, s)
}

// HasRead implements [actors.Files].
func (f *Fork) HasRead(name string) (read bool) {
	_ = f.inspect("stat", name, func(resolved string, _ layer.Entry) error {
		last, _ := f.seen.Get(resolved)
		read = last.Read
		return nil
	})
	return read
}

func (f *Fork) remember(name string, s sight) error {
	if err := f.claim(); err != nil {
		return err
	}
	f.seen.Set(name, s)
	return f.seen.Flush(layer.Unsynced{})
}

// claim puts the fork on disk, if it is not there yet.
func (f *Fork) claim() error {
	if f.disown != nil {
		return nil
	}
	return f.write()
}

// inherit takes over what the agent saw in the fork that this one continues.
func (f *Fork) inherit(old *Fork) error {
	f.record.Recalls = old.record.Recalls
	for _, name := range old.seen.Names() {
		last, _ := old.seen.Get(name)
		stored, err := f.seen.Store(old.seen.Fetch(last.Stored))
		if err != nil && !errors.Is(err, layer.ErrChanged) {
			return err
		}
		f.seen.Set(name, sight{Stored: stored, Unknown: last.Unknown || err != nil, Read: last.Read})
	}
	return f.seen.Flush(layer.Unsynced{})
}

// sightsAfter returns what the agent will know of the files it has handled once they are merged: its own versions.
func (f *Fork) sightsAfter(changes []change) (map[string]sight, error) {
	sights := map[string]sight{}
	for _, c := range changes {
		last, seen := f.seen.Get(c.name)
		if !seen || c.note.Unseen {
			continue
		}
		if !last.Same(c.ours) {
			var err error
			if last.Stored, err = f.seen.Store(c.ours); err != nil {
				return nil, err
			}
		}
		sights[c.name] = sight{Stored: last.Stored, Read: last.Read}
	}
	return sights, nil
}

// forgetSights has the agent read again the files whose changes are taken from it.
func (f *Fork) forgetSights(changes []change) error {
	for _, c := range changes {
		below, err := f.destination().Find(c.name)
		if err != nil {
			return err
		}
		last, seen := f.seen.Get(c.name)
		if below.Info == nil && !c.base.Exists() && !c.note.Unknown {
			f.seen.Delete(c.name)
			continue
		}
		// What others have done since the change began is news to the agent, as is any that it had not read before.
		if !seen || !c.note.Unseen && !c.note.Unknown {
			if last.Stored, err = f.seen.Store(c.base); err != nil {
				return err
			}
		}
		f.seen.Set(c.name, sight{Stored: last.Stored, Unknown: true})
	}
	return f.seen.Flush(layer.Unsynced{})
}

// forgetLeftOut is forgetSights for the files, and those in the folders, that a merge leaves out.
func (f *Fork) forgetLeftOut(leftOut []string) error {
	if len(leftOut) == 0 {
		return nil
	}
	left := func(name string) bool { _, found := slices.BinarySearch(leftOut, name); return found }
	var lost []change
	for _, name := range f.seen.Names() {
		if note, noted := f.bases.Get(name); noted && (left(name) || anyParent(name, left)) {
			lost = append(lost, change{name: name, note: note, base: f.bases.Fetch(note.Stored)})
		}
	}
	return f.forgetSights(lost)
}
