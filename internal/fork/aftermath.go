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
				err = inOrder(f.releaseRaced, f.releaseSources)
			}
		}
		f.supersede()
		news, f.aftermath, f.changed, f.command = f.aftermath, actors.Aftermath{}, nil, ""
		return err
	})
	return news, err
}

// supersede drops what was set aside from an earlier run of the same command, if this run has redone it.
func (f *Fork) supersede() {
	if f.command == "" {
		return
	}
	var left []actors.Aside
	for _, aside := range f.asides[f.command] {
		if f.hasRedone(aside) && f.store.Drop(f.project.dir, aside.Fork) == nil {
			f.aftermath.Redone = append(f.aftermath.Redone, aside)
		} else {
			left = append(left, aside)
		}
	}
	delete(f.asides, f.command)
	if left = append(left, f.aftermath.Aside...); len(left) > 0 {
		f.asides[f.command] = left
	}
}

// hasRedone reports whether the last command has changed an aside's files, which now have every line that it added.
func (f *Fork) hasRedone(aside actors.Aside) bool {
	kept, err := f.store.find(f.project.dir, aside.Fork) // The user may have merged or dropped it.
	if err != nil || kept.load() != nil {
		return false
	}
	for _, name := range aside.Files {
		note, _ := kept.bases.Get(name)
		theirs, err := kept.view().Version(name)
		ours, other := f.view().Version(name)
		if err != nil || other != nil || !slices.Contains(f.changed, name) {
			return false
		}
		texts, err := textsOf(kept.bases.Fetch(note.Stored), ours, theirs)
		if err != nil || merge.Gains(slices.Concat(texts[0], []byte("\n"), texts[1]), texts[2]) {
			return false
		}
	}
	return true
}

// releaseSources takes back a command's deletions once one of its files has been set aside, which may hold what they did.
func (f *Fork) releaseSources() error {
	if len(f.aftermath.Aside) == 0 {
		return nil
	}
	var deleted []string
	arrived := map[string]bool{}
	for _, name := range f.changed {
		note, _ := f.bases.Get(name)
		v, err := f.view().Version(name)
		if err != nil {
			return err
		}
		arrived[v.Sum] = true
		if note.IsFile() && !v.Exists() && exists(f.path("layer", "upper", name)) && !f.isCovered(name) {
			deleted = append(deleted, name)
		}
	}
	deleted = slices.DeleteFunc(deleted, func(name string) bool {
		note, _ := f.bases.Get(name)
		return arrived[note.Sum]
	})
	return f.releaseFiles(deleted, "the command deleted it along with a change that was not applied")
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
	byDatabase := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(busy)) {
		byDatabase[merge.Database(name)] = append(byDatabase[merge.Database(name)], name)
	}
	for database, names := range byDatabase {
		var err error
		if f.wasOnlyQueried(database) {
			err = f.showParents(names)
		} else {
			err = f.releaseFiles(names, "it is a database that "+busy[names[0]]+" has open, so commands get only a copy of it")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wasOnlyQueried reports whether the fork's copy of a database holds what the parent's does.
func (f *Fork) wasOnlyQueried(database string) bool {
	ours, err := merge.DatabasePages(f.view(), database)
	if err != nil {
		return false
	}
	theirs, err := merge.DatabasePages(f.below(), database)
	return err == nil && ours == theirs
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
		return inOrder(func() error { return f.forgetSights(changes) }, func() error { return f.showParents(names) })
	})
}

// showParents takes files out of the fork's layer.
func (f *Fork) showParents(names []string) error {
	for _, name := range names {
		file := f.path("layer", "upper", name)
		if err := os.RemoveAll(file); err != nil {
			return err
		}
		f.unsynced.Add(filepath.Dir(file))
	}
	return inOrder(f.unsynced.Sync, f.settle)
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
