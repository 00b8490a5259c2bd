package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// names lists a folder that may be missing.
func names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if layer.Missing(err) {
		return nil, nil
	}
	found := make([]string, len(entries))
	for i, entry := range entries {
		found[i] = entry.Name()
	}
	return found, err
}

// List returns a project's forks that hold changes or that a task has open, in order of id. If some cannot be read,
// it returns the others too.
func (s *Store) List(project string) ([]actors.ForkInfo, error) {
	ids, failed := names(filepath.Join(s.home, "forks"))
	infos := []actors.ForkInfo{}
	for _, id := range ids {
		if checkID(id) != nil {
			continue
		}
		info, holds, err := s.describe(context.Background(), project, id)
		switch {
		case errors.Is(err, ErrNotFound) || errors.Is(err, errOtherProject) || layer.Missing(err):
		case err != nil:
			failed = errors.Join(failed, fmt.Errorf("fork %s: %w", id, err))
		case holds || info.Status == Live && inUse(filepath.Join(s.home, "forks", id)):
			infos = append(infos, info)
		}
	}
	return infos, failed
}

// describe reads a fork without taking it. One that was cut off in a command holds changes that it cannot name yet.
func (s *Store) describe(ctx context.Context, project, id string) (info actors.ForkInfo, holds bool, err error) {
	f, err := s.kept(project, id)
	if err != nil {
		return info, false, err
	}
	err = f.look(ctx, func() error {
		changes, _, err := f.changes(ctx)
		info = actors.ForkInfo{ID: id, Agent: f.record.Agent, Status: f.record.Status, Files: append([]string{}, paths(changes)...)}
		return err
	})
	return info, len(info.Files) > 0 || f.record.Unsettled, err
}

// Diff shows a live or kept fork's unmerged changes.
func (s *Store) Diff(ctx context.Context, project, id string) (string, error) {
	f, err := s.Kept(project, id)
	if err != nil {
		return "", err
	}
	return f.Diff(ctx)
}

// Merge merges a fork that no process has open into the project itself, and removes it. A fork whose task is only
// stopped is left empty instead, so that the task can be resumed.
func (s *Store) Merge(ctx context.Context, project, id string, options actors.MergeOptions) (result actors.Merge, err error) {
	err = s.withKept(ctx, project, id, func(f *Fork) error {
		if err := f.merge(ctx, options, &result); err != nil || f.layered || f.record.Status == Live {
			return err
		}
		return s.discard(f.path())
	})
	if err != nil {
		return actors.Merge{}, fmt.Errorf("merge fork %s: %w", id, err)
	}
	return result, nil
}

// Drop throws away a fork that no process has open. Its git branch, if it has one, stays.
func (s *Store) Drop(project, id string) error {
	if err := s.withKept(context.Background(), project, id, func(f *Fork) error { return s.discard(f.path()) }); err != nil {
		return fmt.Errorf("drop fork %s: %w", id, err)
	}
	return nil
}

// Undo takes back every merge of the last request that changed a project, three-way and all or nothing. Each call goes
// one request further back, until [ErrNothingToUndo].
func (s *Store) Undo(ctx context.Context, project string) (result actors.Merge, err error) {
	p, err := s.project(project)
	if err != nil {
		return result, err
	}
	if !exists(p.path()) {
		return result, ErrNothingToUndo
	}
	err = s.quietly(ctx, p.path(), func() error {
		return p.exclusively(ctx, func() error {
			result, err = p.undo(ctx)
			return err
		})
	})
	return result, err
}

func (p *project) undo(ctx context.Context) (actors.Merge, error) {
	request, merges, err := p.lastRequest()
	if err != nil {
		return actors.Merge{}, err
	}
	plan := merge.NewPlan(layer.Stack{p.dir}, p.store.inScratch)
	for _, name := range slices.Backward(merges) {
		steps, err := merge.Archived(filepath.Join(request, name))
		for _, step := range steps {
			err = errors.Join(err, plan.Add(ctx, step.Name, step.New, step.Old))
		}
		if err != nil {
			return actors.Merge{}, err
		}
	}
	steps, err := plan.Steps()
	conflicts := sorted(plan.Conflicts)
	if err == nil && len(conflicts) == 0 {
		conflicts, err = p.target().Apply(ctx, steps, request, "")
	}
	if err != nil || len(conflicts) > 0 {
		return actors.Merge{Conflicts: conflicts}, err
	}
	var files []string
	for _, step := range steps {
		files = append(files, step.Name)
	}
	return actors.Merge{Files: leaves(files)}, nil
}

// lastRequest returns the folder of the request that merged last, and its merges, which are named by their times.
func (p *project) lastRequest() (dir string, merges []string, err error) {
	requests, err := names(p.path("undo"))
	if err != nil {
		return "", nil, err
	}
	for _, request := range requests {
		found, err := names(p.path("undo", request))
		if err != nil {
			return "", nil, err
		}
		if len(found) > 0 && (merges == nil || slices.Max(found) > slices.Max(merges)) {
			dir, merges = p.path("undo", request), found
		}
	}
	if merges == nil {
		return "", nil, ErrNothingToUndo
	}
	return dir, merges, nil
}

// IDs names every fork in a home, of any project and in any state.
func IDs(home string) []string {
	open, _ := names(filepath.Join(home, "forks"))
	idle, _ := names(filepath.Join(home, "idle"))
	return append(open, idle...)
}
