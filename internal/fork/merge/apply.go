package merge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// A Target is a stack that merges change. Its user keeps other merges out.
type Target struct {
	Stack layer.Stack
	// Plan is the folder that exists while a merge runs.
	Plan string
	// Discard gets rid of a folder in one step, and does nothing if it is missing.
	Discard func(dir string) error
	Scratch repo.Scratch
	Pool    book.Pool
	// Checkpoint is called wherever a crash would leave something new on disk.
	Checkpoint func()
}

type storedStep struct {
	Old book.Stored `json:"old"`
	New book.Stored `json:"new"`
}

// The names in a plan's folder.
const (
	stepsName   = "steps"
	archiveName = "archive"
	sourceName  = "source"
)

// Apply carries out steps. The merge counts from the moment when source, the folder that they came from, is renamed
// into the plan; so across any crash, either the stack has the changes or source still does. The plan is then
// moved to archive, for [Archived], or discarded if archive is empty. Conflicts mean that nothing was applied.
func (t Target) Apply(ctx context.Context, steps []Step, source, archive string) ([]actors.Conflict, error) {
	if conflicts := t.held(steps); len(conflicts) > 0 {
		return conflicts, nil
	}
	edit := t.Stack.Edit(layer.Unsynced{})
	done, err := 0, t.prepare(edit, steps, archive)
	for err == nil && done < len(steps) {
		t.Checkpoint()
		if err = t.put(edit, steps[done]); err == nil {
			done++
		}
	}
	if err == nil {
		err = edit.Sync()
	}
	if err == nil {
		t.Checkpoint()
		err = edit.Rename(source, filepath.Join(t.Plan, sourceName))
	}
	if err == nil {
		t.Checkpoint()
		// The merge stands. If tidying fails, the next Recover does it or says why not.
		if edit.Sync() == nil {
			_ = t.finish()
		}
		return nil, nil
	}
	if failed := t.rollBack(context.WithoutCancel(ctx), done); failed != nil {
		return nil, errors.Join(err, failed)
	}
	if race, ok := errors.AsType[raceError](err); ok {
		return []actors.Conflict{{Path: string(race), Reason: Raced}}, nil
	}
	return nil, err
}

// A raceError names a file that somebody changed after the plan was made.
type raceError string

func (e raceError) Error() string { return string(e) + ": " + Raced }

func stepError(step Step, err error) error {
	if errors.Is(err, layer.ErrChanged) {
		return raceError(step.Name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step.Name, err)
	}
	return nil
}

// prepare puts the plan, both versions of each file, and the new files under temporary names on disk.
func (t Target) prepare(edit *layer.Edit, steps []Step, archive string) error {
	if err := edit.MkdirAll(t.Plan); err != nil {
		return err
	}
	if archive != "" {
		relative, err := filepath.Rel(t.Plan, archive)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(t.Plan, archiveName), []byte(relative), 0o600); err != nil {
			return err
		}
		edit.Add(filepath.Join(t.Plan, archiveName))
	}
	t.Checkpoint()
	plan := book.New[storedStep](filepath.Join(t.Plan, stepsName), t.Pool)
	for i, step := range steps {
		before, err := plan.Store(step.Old)
		if err != nil {
			return stepError(step, err)
		}
		if step.New.Size > maxText { // Taking a step back needs its new content only to merge text.
			plan.Set(step.Name, storedStep{before, book.Stored{Version: step.New}})
			continue
		}
		after, err := plan.Store(step.New)
		if err != nil {
			return stepError(step, err)
		}
		plan.Set(step.Name, storedStep{before, after})
		steps[i].New = plan.Fetch(after) // Its source may be the very file that it replaces.
	}
	if err := plan.Flush(edit.Unsynced); err != nil {
		return err
	}
	for _, step := range steps {
		t.Checkpoint()
		if err := edit.Stage(step.Name, step.New); err != nil {
			return stepError(step, err)
		}
	}
	return edit.Sync()
}

// put checks a file once more, and replaces it.
func (t Target) put(edit *layer.Edit, step Step) error {
	now, err := t.Stack.Version(step.Name)
	if err == nil && !now.Same(step.Old) {
		err = layer.ErrChanged
	}
	if err == nil {
		err = edit.Put(step.Name, step.New)
	}
	return stepError(step, err)
}

// Recover completes a merge that crashed after it counted, and takes back one that crashed before.
func (t Target) Recover(ctx context.Context) error {
	if _, err := os.Stat(t.Plan); layer.Missing(err) {
		t.tidy()
		return nil
	}
	_, err := os.Stat(filepath.Join(t.Plan, sourceName))
	switch {
	case err == nil:
		err = t.finish()
	case layer.Missing(err):
		err = t.rollBack(ctx, -1)
	}
	if err != nil {
		return fmt.Errorf("recover the merge in %s: %w", t.Plan, err)
	}
	return nil
}

// doneSuffix marks a plan that is on its way to the trash.
const doneSuffix = ".done"

// tidy discards a plan that a crash has left on that way. If it cannot, the next merge does.
func (t Target) tidy() {
	done := t.Plan + doneSuffix
	if _, err := os.Stat(done); err == nil && t.Discard(filepath.Join(done, sourceName)) == nil {
		_ = t.Discard(done)
	}
}

func (t Target) finish() error {
	relative, err := os.ReadFile(filepath.Join(t.Plan, archiveName))
	archive := filepath.Join(t.Plan, string(relative))
	if layer.Missing(err) {
		// The source may still be mounted, so it goes to the trash by itself, where its lock is looked for.
		archive, err = t.Plan+doneSuffix, t.Discard(t.Plan+doneSuffix)
		defer func() { _ = t.Discard(archive) }()
	}
	if err == nil {
		err = layer.Unsynced{}.Rename(t.Plan, archive)
	}
	if err != nil {
		return err
	}
	t.Checkpoint()
	return t.Discard(filepath.Join(archive, sourceName))
}

// rollBack takes back the first steps of the plan; all of them if done is negative. It does so three-way, since the
// user may have edited the files since a crash, and leaves a file alone if that conflicts.
func (t Target) rollBack(ctx context.Context, done int) error {
	steps, err := Archived(t.Plan)
	if err != nil {
		return err
	}
	edit := t.Stack.Edit(layer.Unsynced{})
	for _, step := range steps {
		edit.Unstage(step.Name)
	}
	if done >= 0 {
		steps = steps[:min(done, len(steps))] // the plan is out of reach once another node has taken over
	}
	for _, step := range slices.Backward(steps) {
		t.Checkpoint()
		if err := t.takeBack(ctx, edit, step); err != nil {
			return stepError(step, err)
		}
	}
	if err := edit.Sync(); err != nil {
		return err
	}
	if err := t.Discard(t.Plan); err != nil {
		return err
	}
	edit.Add(filepath.Dir(t.Plan))
	return edit.Sync()
}

func (t Target) takeBack(ctx context.Context, edit *layer.Edit, step Step) error {
	plan := NewPlan(t.Stack, t.Scratch)
	if err := plan.Add(ctx, step.Name, step.New, step.Old); err != nil {
		return err
	}
	back, err := plan.Steps()
	if err != nil || len(back) == 0 || len(plan.Conflicts) > 0 {
		return err
	}
	if err := errors.Join(edit.Stage(step.Name, back[0].New), edit.Sync()); err != nil {
		return err
	}
	return t.put(edit, back[0])
}

// Archived reads the steps of a stored plan, in the order in which they were taken.
func Archived(dir string) ([]Step, error) {
	plan, err := book.Load[storedStep](filepath.Join(dir, stepsName), "")
	if err != nil {
		return nil, err
	}
	var steps []Step
	for _, name := range slices.Backward(plan.Names()) {
		stored, _ := plan.Get(name)
		steps = append(steps, Step{name, plan.Fetch(stored.Old), plan.Fetch(stored.New)})
	}
	return ordered(steps), nil
}
