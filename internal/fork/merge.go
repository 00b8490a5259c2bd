package fork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// Merge implements [actors.Fork].
func (f *Fork) Merge(ctx context.Context, options actors.MergeOptions) (result actors.Merge, err error) {
	if f.readOnly {
		if f.layered {
			return result, fmt.Errorf("merge fork %s: it is kept, and must be opened first", f.id)
		}
		return result, nil
	}
	if err := f.exclusively(ctx, func() error { return f.merge(ctx, options, &result) }); err != nil {
		return actors.Merge{}, fmt.Errorf("merge fork %s: %w", f.id, err)
	}
	return result, nil
}

func (f *Fork) merge(ctx context.Context, options actors.MergeOptions, result *actors.Merge) error {
	var changes []change
	var ask string
	err := f.locked(func() (err error) {
		if err := f.writable(); err != nil {
			return err
		}
		if changes, result.LeftOut, err = f.settled(ctx); err != nil {
			return err
		}
		if err := f.forgetLeftOut(result.LeftOut); err != nil {
			return err
		}
		if len(changes) == 0 {
			result.Files, f.replay = f.replay, nil
			return f.clear()
		}
		if ask, err = f.needsApproval(ctx, changes); err != nil {
			return err
		}
		result.Uncommitted, err = f.commit(ctx, changes)
		return err
	})
	if f.record.Committed {
		result.Branch = f.record.Branch
	}
	if err != nil || len(changes) == 0 {
		return err
	}
	attempt := func() error {
		plan, steps, err := f.plan(ctx, changes)
		if result.Conflicts = sorted(plan.Conflicts); err != nil || len(result.Conflicts) > 0 {
			return err
		}
		if ask != "" && !options.Approved {
			result.NeedsApproval = ask
			return nil
		}
		if result.Conflicts, err = f.apply(ctx, changes, steps, options); err == nil && len(result.Conflicts) == 0 {
			result.Files = paths(changes)
		}
		return err
	}
	return f.holdDestination(ctx, func() error {
		err := attempt()
		// The user saved a file at that very moment, which may well merge.
		if err == nil && slices.ContainsFunc(result.Conflicts, func(c actors.Conflict) bool { return c.Reason == merge.Raced }) {
			err = attempt()
		}
		return err
	})
}

func sorted(conflicts []actors.Conflict) []actors.Conflict {
	slices.SortStableFunc(conflicts, func(a, b actors.Conflict) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(conflicts, func(a, b actors.Conflict) bool { return a.Path == b.Path })
}

// clear drops a layer that holds nothing to merge, such as git's refreshed index, so that it cannot go stale.
func (f *Fork) clear() error {
	if f.layered {
		if err := f.store.discard(f.path("layer")); err != nil {
			return err
		}
		f.emptied()
	}
	f.began.Store(0)
	return nil
}

// holdDestination runs do while nothing else of Aetheel's changes the fork's destination, or the project under it.
func (f *Fork) holdDestination(ctx context.Context, do func() error) error {
	hold := func(dir string, do func() error) error {
		return f.store.quietly(ctx, dir, func() error {
			return f.project.exclusively(ctx, func() error { return f.locked(do) })
		})
	}
	if f.parent == nil {
		return hold(f.project.path(), do)
	}
	return f.parent.exclusively(ctx, func() error {
		if err := f.parent.writable(); err != nil {
			return fmt.Errorf("its parent: %w", err)
		}
		return hold(f.parent.path("layer"), func() error {
			return inOrder(func() error { return f.parent.target().Recover(ctx) }, do)
		})
	})
}

// plan lays changes on the fork's destination.
func (f *Fork) plan(ctx context.Context, changes []change) (*merge.Plan, []merge.Step, error) {
	plan := merge.NewPlan(f.destination(), f.store.inScratch)
	carries, err := f.mayCarry(changes)
	if err != nil {
		return plan, nil, err
	}
	for _, c := range changes {
		reason, err := f.objection(c, carries)
		if reason != "" {
			plan.Refuse(c.name, reason)
		} else if err == nil {
			err = plan.Add(ctx, c.name, c.base, c.ours)
		}
		if err != nil {
			return plan, nil, err
		}
	}
	steps, err := plan.Steps()
	return plan, steps, err
}

const unknownBase = "it changed while a command ran, so the version that the command had is not known"

// mayCarry reports whether a command has written a file that could hold what it took from a deleted one.
func (f *Fork) mayCarry(changes []change) (bool, error) {
	if !slices.ContainsFunc(changes, change.deletesFile) {
		return false, nil
	}
	for _, c := range changes {
		if !c.ours.IsFile() || c.ours.Sum == c.base.Sum || c.base.Exists() && c.ours.Sum == c.note.Written {
			continue
		}
		theirs, err := f.destination().Version(c.name)
		if err != nil || !theirs.Same(c.ours) {
			return true, err
		}
	}
	return false, nil
}

// objection says why a change conflicts, whatever a three-way merge would make of it. carries is from [Fork.mayCarry].
func (f *Fork) objection(c change, carries bool) (string, error) {
	if carries && c.deletesFile() { // Two moves of one file would leave it there twice.
		if theirs, err := f.destination().Find(c.name); err != nil || theirs.Info == nil {
			return "moved or deleted on both sides", err
		}
	}
	if database := merge.Database(c.name); c.note.Database != "" && c.ours.Exists() {
		if theirs, err := f.destination().Version(database); err != nil || theirs.Sum != c.note.Database {
			return "it belongs to a version of " + database + " that has been replaced", err
		}
	}
	if c.note.Unknown {
		if theirs, err := f.destination().Version(c.name); err != nil || !theirs.Same(c.ours) {
			return unknownBase, err
		}
	}
	if c.base.Exists() && c.ours.Exists() && c.base.Mode.Type() != c.ours.Mode.Type() {
		return "its type changed between file, folder and link", nil
	}
	if c.ours.IsLink() {
		if _, _, err := f.view().Resolve(c.name, f.project.dir, anyName); errors.Is(err, layer.ErrOutside) {
			return "the link points outside the project", nil
		}
	}
	if marked, err := c.marked(); marked || err != nil {
		return "it still has conflict markers", err
	}
	return "", nil
}

func anyName(string) error { return nil }

// marked reports whether the change brings in the conflict markers of a takeover, in whichever file they now are.
func (c change) marked() (bool, error) {
	text, err := merge.Text(c.ours)
	if errors.Is(err, merge.ErrBinary) {
		return false, nil
	}
	if err != nil || !repo.HasMarkers(text) {
		return false, err
	}
	text, _ = merge.Text(c.base)
	return !repo.HasMarkers(text), nil
}

// apply carries out a plan, and empties the fork.
func (f *Fork) apply(ctx context.Context, changes []change, steps []merge.Step, options actors.MergeOptions) ([]actors.Conflict, error) {
	sights, err := f.sightsAfter(changes)
	if err != nil {
		return nil, err
	}
	if f.parent != nil {
		f.record.Landed = paths(changes)
		if err := f.write(); err != nil {
			return nil, err
		}
	}
	var conflicts []actors.Conflict
	switch {
	case len(steps) == 0:
		err = f.clear()
	case f.parent != nil:
		conflicts, err = f.parent.receive(ctx, f, steps, options.Approved)
	default:
		now := fmt.Sprintf("%020d", time.Now().UnixNano())
		request := options.Request
		if request == "" {
			request = now
		}
		conflicts, err = f.project.target().Apply(ctx, steps, f.path("layer"), f.project.path("undo", key(request), now))
		if slices.ContainsFunc(steps, func(step merge.Step) bool { return step.Old.Size+step.New.Size > maxTypedSize }) {
			_ = f.store.capUndo(ctx, f.project.path()) // The daily sweep tries again, and reports a failure.
		}
	}
	if err != nil || len(conflicts) > 0 {
		f.record.Landed = nil
		return conflicts, err
	}
	f.emptied()
	f.began.Store(0)
	for name, sight := range sights {
		f.seen.Set(name, sight)
	}
	// The merge stands. Without these notes, a later process only finds conflicts that it need not.
	_ = f.seen.Flush(layer.Unsynced{})
	return nil, nil
}

// receive applies a child's steps. A name that is new to this fork gets the version that the step replaces as its
// base, so that whatever happens further down from now on is merged with and not overwritten.
func (f *Fork) receive(ctx context.Context, child *Fork, steps []merge.Step, approved bool) ([]actors.Conflict, error) {
	if err := f.raise(); err != nil {
		return nil, err
	}
	var names []string
	for _, step := range steps {
		note, noted := f.bases.Get(step.Name)
		if !noted {
			var err error
			if note, err = f.newBase(step.Old, true); err != nil {
				return nil, errors.Join(err, f.settle())
			}
		}
		// An approval does not stretch to a change of this fork's own that the child built on.
		theirs, _ := child.bases.Get(step.Name)
		if (approved || theirs.Approved != nil) && (!noted || !step.New.Exists() || note.approves(step.Old)) {
			note.Approved = &layer.Version{Mode: step.New.Mode, Sum: step.New.Sum}
		}
		// The agent knows what its own commands have made of the file so far, and not what the child has.
		if _, seen := f.seen.Get(step.Name); seen && noted && !note.Unseen {
			if err := f.see(step.Name, step.Old); err != nil {
				return nil, errors.Join(err, f.settle())
			}
		}
		note.Wanted, note.Written, note.Unseen = true, theirs.Written, true
		note.Database = cmp.Or(note.Database, theirs.Database)
		f.bases.Set(step.Name, note)
		names = append(names, step.Name)
	}
	var conflicts []actors.Conflict
	err := f.flush()
	if err == nil {
		conflicts, err = f.target().Apply(ctx, steps, child.path("layer"), "")
	}
	if err != nil || len(conflicts) > 0 {
		return conflicts, errors.Join(err, f.settle())
	}
	return nil, f.prune(names)
}
