package merge

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// A Step replaces one version of a name with another.
type Step struct {
	Name     string
	Old, New layer.Version
}

// A Plan works out what a merge would do to a stack, without changing it.
type Plan struct {
	Conflicts []actors.Conflict
	stack     layer.Stack
	scratch   repo.Scratch
	steps     map[string]Step
}

// NewPlan begins a plan for a stack.
func NewPlan(stack layer.Stack, scratch repo.Scratch) *Plan {
	return &Plan{stack: stack, scratch: scratch, steps: map[string]Step{}}
}

// Raced is the reason for a conflict that another attempt may not meet.
const Raced = "it changed during the merge"

// Refuse records a conflict.
func (p *Plan) Refuse(name, reason string) {
	p.Conflicts = append(p.Conflicts, actors.Conflict{Path: name, Reason: reason})
}

func (p *Plan) step(name string) (Step, error) {
	if step, ok := p.steps[name]; ok {
		return step, nil
	}
	v, err := p.stack.Version(name)
	return Step{name, v, v}, err
}

// Add lays the change from base to ours on what the plan has for name so far, as [Combine] does.
func (p *Plan) Add(ctx context.Context, name string, base, ours layer.Version) error {
	step, err := p.step(name)
	var conflict string
	if err == nil {
		step.New, conflict, err = Combine(ctx, p.scratch, base, ours, step.New)
	}
	if errors.Is(err, layer.ErrChanged) {
		p.Refuse(name, Raced)
		return nil
	}
	if errors.Is(err, fs.ErrPermission) {
		p.Refuse(name, "you have no right to read it")
		return nil
	}
	if err != nil {
		return err
	}
	if p.steps[name] = step; conflict != "" {
		p.Refuse(name, conflict)
	}
	return nil
}

// Steps completes the plan, which may find more conflicts, and returns what is to be done in order.
func (p *Plan) Steps() ([]Step, error) {
	var steps []Step
	// Backwards, so that a folder is judged after what it holds.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.steps))) {
		step := p.steps[name]
		if step.New.Same(step.Old) {
			continue
		}
		ok, err := p.fits(step)
		if err := errors.Join(err, p.checkJournals(step)); err != nil {
			return nil, err
		}
		if ok {
			steps = append(steps, step)
		} else {
			delete(p.steps, name)
		}
	}
	return ordered(steps), nil
}

// fits checks a step against the folders above and the files below it.
func (p *Plan) fits(step Step) (bool, error) {
	if step.Old.Mode.IsDir() {
		folder, err := p.stack.Find(step.Name)
		if err != nil {
			return false, err
		}
		inside, err := p.stack.List(folder)
		if err != nil {
			return false, err
		}
		for _, entry := range inside {
			if inner, ok := p.steps[path.Join(step.Name, entry.Name())]; !ok || inner.New.Exists() {
				if step.New.Exists() {
					p.Refuse(step.Name, "a folder with other files is in its place")
				}
				return false, nil
			}
		}
	}
	if step.Old.Exists() {
		return true, nil
	}
	for parent := range layer.Parents(step.Name) {
		above, err := p.step(parent)
		if err != nil {
			return false, err
		}
		if above.New.Exists() && !above.New.Mode.IsDir() {
			p.Refuse(step.Name, parent+" is no longer a folder")
			return false, nil
		}
	}
	return true, nil
}

// ordered turns steps that are in reverse order of name into deletions, innermost first, and then the rest, outermost
// first.
func ordered(steps []Step) []Step {
	var deletions, rest []Step
	for _, step := range steps {
		if step.New.Exists() {
			rest = append(rest, step)
		} else {
			deletions = append(deletions, step)
		}
	}
	slices.Reverse(rest)
	return append(deletions, rest...)
}
