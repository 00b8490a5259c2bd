package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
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
		files := paths(changes)
		if err != nil { // Telling which names count takes disk space, and files that can be read. These are all that might.
			files = leaves(f.bases.Names())
		}
		info = actors.ForkInfo{ID: id, Agent: f.record.Agent, Status: f.record.Status, Files: append([]string{}, files...)}
		return ctx.Err()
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

// IDs names every fork in a home, of any project and in any state.
func IDs(home string) []string {
	open, _ := names(filepath.Join(home, "forks"))
	idle, _ := names(filepath.Join(home, "idle"))
	return append(open, idle...)
}
