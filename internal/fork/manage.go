package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// Info describes a fork that is on disk.
type Info struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Status is [Live], or what the fork was dissolved with.
	Status string `json:"status"`
	// Files are the paths with unmerged changes.
	Files []string `json:"files"`
}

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

// List returns a project's live and kept forks, in order of id. If some cannot be read, it returns the others too.
func (s *Store) List(project string) ([]Info, error) {
	ids, failed := names(filepath.Join(s.home, "forks"))
	infos := []Info{}
	for _, id := range ids {
		if checkID(id) != nil {
			continue
		}
		var changes []change
		f, err := s.kept(project, id)
		if err == nil {
			err = f.look(context.Background(), func() (err error) {
				changes, _, err = f.changes(context.Background())
				return err
			})
		}
		switch {
		case errors.Is(err, ErrNotFound) || errors.Is(err, errOtherProject) || layer.Missing(err):
		case err != nil:
			failed = errors.Join(failed, fmt.Errorf("fork %s: %w", id, err))
		case f.record.Status == Live || f.record.Unsettled || len(changes) > 0:
			infos = append(infos, Info{id, f.record.Agent, f.record.Status, append([]string{}, paths(changes)...)})
		}
	}
	return infos, failed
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
	plan := merge.NewPlan(layer.Stack{p.dir})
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

// undoLife is how long a request can be undone.
const undoLife = 30 * 24 * time.Hour

// Sweep removes old undo records and empties the trash, but for what a command or an open fork still uses.
// Kept forks are never swept.
func (s *Store) Sweep() error {
	projects, failed := names(filepath.Join(s.home, "projects"))
	for _, project := range projects {
		undo := filepath.Join(s.home, "projects", project, "undo")
		requests, _ := os.ReadDir(undo)
		for _, request := range requests {
			if info, err := request.Info(); err == nil && time.Since(info.ModTime()) > undoLife {
				failed = errors.Join(failed, s.discard(filepath.Join(undo, request.Name())))
			}
		}
	}
	trash := filepath.Join(s.home, "trash")
	for _, name := range s.trashed(trash) {
		dir := filepath.Join(trash, name)
		lock := flock.New(filepath.Join(dir, mounted), flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryLock(); free || layer.Missing(err) {
			failed = errors.Join(failed, layer.RemoveTree(dir), lock.Close())
		}
	}
	return failed
}

// trashed lists the trash at a moment when no scratch folder is half made.
func (s *Store) trashed(trash string) []string {
	lock := flock.New(filepath.Join(trash, mounted))
	if lock.Lock() != nil {
		return nil
	}
	defer lock.Close()
	found, _ := names(trash)
	return slices.DeleteFunc(found, func(name string) bool { return name == mounted })
}
