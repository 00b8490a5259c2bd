package fork

import (
	"context"
	"errors"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// blank readies a fork that is not on disk.
func (f *Fork) blank() {
	f.record.Project, f.record.Status = f.project.dir, Live
	for ancestor := f.parent; ancestor != nil; ancestor = ancestor.parent {
		f.record.Ancestors = append(f.record.Ancestors, ancestor.id)
	}
	f.records, f.seen = book.New[record](f.path(recordName), ""), book.New[sight](f.path("seen"), f.store.pool())
	f.emptied()
}

// create makes a new fork. A crash before its record is written leaves nothing that counts, so its branch comes after.
func (f *Fork) create(ctx context.Context, spec actors.ForkSpec) error {
	if err := f.fill(ctx, spec); err != nil {
		return err
	}
	return f.makeBranch(ctx, "HEAD")
}

func (f *Fork) fill(ctx context.Context, spec actors.ForkSpec) error {
	_ = f.locked(func() error { f.blank(); f.record.Recalls = spec.Recalls; return nil })
	var err error
	switch spec.Strategy {
	case config.FullCopy:
		err = f.snapshot(ctx)
	case config.NamedBranch:
		err = f.nameBranch(ctx)
	}
	if f.begin(); err != nil {
		return err
	}
	if spec.Continues != "" && spec.Continues != f.id {
		err := f.store.withKept(ctx, f.project.dir, spec.Continues, func(old *Fork) error {
			return f.locked(func() error { return f.takeOver(ctx, old) })
		})
		if !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if spec.Strategy == config.CopyOnWrite {
		return nil
	}
	return f.locked(f.save)
}

// snapshot copies the parent's files, with their .git, for the fork to lie on.
func (f *Fork) snapshot(ctx context.Context) error {
	if err := f.locked(f.own); err != nil {
		return err
	}
	snapshot := layer.Copy{Dir: f.path("layer", "snapshot")}
	f.family.RLock()
	err := f.project.copyTo(ctx, &snapshot, f.destination())
	f.family.RUnlock()
	if err == nil {
		err = layer.SyncTree(snapshot.Dir)
	}
	if err != nil {
		return errors.Join(err, f.store.discard(f.path()))
	}
	return f.locked(func() error {
		f.copied = true
		f.began.Store(0)
		return f.makeLayer()
	})
}

// takeOver lays a kept fork's changes on this fork's files. The old fork is removed, unless it holds a version that
// could not be carried over.
func (f *Fork) takeOver(ctx context.Context, old *Fork) error {
	changes, _, err := old.changes(ctx)
	if err != nil {
		return err
	}
	moved, err := old.movedHead(ctx)
	if err == nil {
		err = inOrder(f.makeLayer, func() error { return f.inherit(old) })
	}
	if err != nil {
		return err
	}
	plan, ours := merge.NewPlan(f.view(), f.store.inScratch), map[string]layer.Version{}
	for _, c := range changes {
		ours[c.name] = c.ours
		marked, err := c.marked()
		theirs, other := f.view().Version(c.name)
		if err := errors.Join(err, other); err != nil {
			return err
		}
		// With no base, two files conflict by themselves, but a missing one would pass for unchanged.
		undecided := c.note.Unknown && c.ours.Exists() != theirs.Exists()
		if marked || undecided {
			plan.Refuse(c.name, unknownBase)
		}
		if undecided {
			continue
		}
		if err := plan.Add(ctx, c.name, c.base, c.ours); err != nil {
			return err
		}
	}
	steps, err := plan.Steps()
	if err != nil {
		return err
	}
	stranded := map[string]bool{}
	for _, conflict := range sorted(plan.Conflicts) {
		f.record.Unresolved = append(f.record.Unresolved, conflict.Path)
		stranded[conflict.Path] = true
	}
	edit := f.view().Edit(f.unsynced)
	for _, step := range steps {
		note, err := f.newBase(step.Old, true)
		if err == nil {
			err = edit.Put(step.Name, step.New)
		}
		if err != nil {
			return err
		}
		was, _ := old.bases.Get(step.Name)
		note.Wanted, note.Written, note.Moved, note.Approved = true, was.Written, was.Moved || moved, was.Approved
		note.Unseen = was.Unseen || !step.New.Same(ours[step.Name])
		f.bases.Set(step.Name, note)
		delete(stranded, step.Name)
		delete(ours, step.Name)
	}
	if len(stranded) == 0 && (len(ours) == 0 || !f.mayOnlyShow(old)) {
		f.record.Replaces = old.id
	}
	return inOrder(f.flush, f.save, f.dropReplaced)
}

func (f *Fork) dropReplaced() error {
	if f.record.Replaces == "" {
		return nil
	}
	f.store.checkpoint()
	old := Fork{project: f.project, id: f.record.Replaces}
	err := f.store.discard(old.path())
	if err == nil {
		f.record.Replaces = ""
	}
	return err
}

// mayOnlyShow reports whether an ancestor could show old's changes without holding them, in a snapshot or under a
// deleted folder. They would pass for taken over, though no merge carries them anywhere.
func (f *Fork) mayOnlyShow(old *Fork) bool {
	for ancestor := f.parent; ancestor != nil; ancestor = ancestor.parent {
		if ancestor.layered && !slices.Contains(old.record.Ancestors, ancestor.id) {
			return true
		}
	}
	return false
}

// Unresolved implements [actors.Fork].
func (f *Fork) Unresolved() []string { return slices.Clone(f.record.Unresolved) }
