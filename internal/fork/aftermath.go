package fork

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// setAside is the status of a fork that holds versions which a command made and its own fork could not take.
const setAside = "set aside"

// Aftermath implements [actors.Fork].
func (f *Fork) Aftermath(canRepeat bool) (news actors.Aftermath, err error) {
	err = f.change(context.Background(), func() error {
		if !f.record.Unsettled && f.writable() == nil {
			err = f.releaseDatabases()
			if canRepeat && err == nil {
				err = f.releaseRaced()
			}
		}
		news, f.aftermath, f.changed = f.aftermath, actors.Aftermath{}, nil
		return err
	})
	return news, err
}

// releaseRaced lets the agent run its command again on the files that changed under it. A deletion may be half of a
// move, so it stays, as a conflict.
func (f *Fork) releaseRaced() error {
	var raced []string
	for _, name := range f.changed {
		if note, _ := f.bases.Get(name); !note.Unknown {
			continue
		}
		entry, err := f.view().Find(name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
		case entry.Info == nil || f.isCovered(name):
			f.aftermath.Conflicts = append(f.aftermath.Conflicts, name)
		default:
			raced = append(raced, name)
		}
	}
	return f.releaseFiles(raced, "it changed while the command ran, so the version that the command had is not known")
}

// releaseDatabases leaves alone the databases that one of the user's programs has open. Even a query changes the
// fork's copy of one, and that copy could never merge.
func (f *Fork) releaseDatabases() error {
	databases := slices.DeleteFunc(slices.Clone(f.changed), func(name string) bool {
		_, noted := f.bases.Get(name)
		return !noted || f.isCovered(name) || !f.isDatabase(merge.Database(name))
	})
	busy := merge.Busy(f.project.dir, databases)
	for _, user := range slices.Compact(slices.Sorted(maps.Values(busy))) {
		names := slices.DeleteFunc(slices.Clone(databases), func(name string) bool { return busy[name] != user })
		if err := f.releaseFiles(names, "it is a database that "+user+" has open, so commands get only a copy of it"); err != nil {
			return err
		}
	}
	return nil
}

// isDatabase reports whether the project has a SQLite database under name, and the fork has not deleted it.
func (f *Fork) isDatabase(name string) bool {
	const magic = "SQLite format 3\x00"
	entry, _ := layer.Stack{f.project.dir}.Find(name)
	file, err := entry.Open()
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(magic))
	_, _ = io.ReadFull(file, start) // A short file does not match.
	ours, _ := f.view().Find(name)
	return string(start) == magic && ours.Info != nil
}

// releaseFiles keeps the fork's versions of files aside, and shows the parent's again.
func (f *Fork) releaseFiles(names []string, reason string) error {
	var changes []change
	for _, name := range names {
		note, _ := f.bases.Get(name)
		ours, err := f.view().Version(name)
		if err != nil {
			return err
		}
		changes = append(changes, change{name, note, f.bases.Fetch(note.Stored), ours})
	}
	return f.keepAside(changes, reason, func() error {
		for _, name := range names {
			file := f.path("layer", "upper", name)
			if err := os.RemoveAll(file); err != nil {
				return err
			}
			f.unsynced.Add(filepath.Dir(file))
		}
		return inOrder(f.unsynced.Sync, func() error { return f.forgetSights(changes) }, f.settle)
	})
}

// keepAside puts changes in a new kept fork and, once that is on disk, calls drop to take them out of this one.
func (f *Fork) keepAside(changes []change, reason string, drop func() error) error {
	if len(changes) == 0 {
		return nil
	}
	id := f.id + "-aside-" + strings.ToLower(rand.Text()[:5])
	aside := &Fork{store: f.store, id: id, project: f.project, parent: f.parent}
	aside.blank()
	aside.record.Agent, aside.record.Strategy, aside.record.Status = f.record.Agent, config.CopyOnWrite, setAside
	if err := aside.own(); err != nil {
		return err
	}
	defer aside.disown()
	err := inOrder(aside.makeLayer, func() error { return aside.adopt(changes) }, aside.flush, aside.save)
	if err != nil {
		return errors.Join(err, f.store.discard(aside.path()))
	}
	f.aftermath.Aside = append(f.aftermath.Aside, actors.Aside{Fork: id, Files: paths(changes), Reason: reason})
	return drop()
}

// adopt gives an empty fork some changes of another's.
func (f *Fork) adopt(changes []change) error {
	for _, c := range changes {
		note, err := f.newBase(c.base, !c.note.Unknown)
		if err != nil {
			return err
		}
		note.Wanted, note.Database = true, c.note.Database
		f.bases.Set(c.name, note)
		onto := f.view()
		if c.ours.Exists() { // The parent may have a file in place of one of its folders by now.
			onto = onto[:1]
		}
		if err := onto.Edit(f.unsynced).Put(c.name, c.ours); err != nil {
			return err
		}
	}
	return nil
}
