package fork

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Move gives one project's forks, undo records and any cut-off merge to another. No process may be working in the
// first. If Move is cut short, calling it again does the rest.
func (s *Store) Move(ctx context.Context, from, to string) error {
	moveFork := func(_ context.Context, dir string) error {
		if projectOf(dir) != from {
			return nil
		}
		if err := ifClosed(dir, func() error { return reassign(dir, to) }); err != nil {
			return fmt.Errorf("fork %s: %w", filepath.Base(dir), err)
		}
		return nil
	}
	err := errors.Join(each(ctx, filepath.Join(s.home, "forks"), moveFork), each(ctx, filepath.Join(s.home, "idle"), moveFork), ctx.Err())
	if err != nil {
		return err
	}
	return s.moveRecords(ctx, from, to)
}

// projectOf returns the project of the fork in dir, or nothing if its record cannot be read, which [Store.List] reports.
func projectOf(dir string) string {
	records, err := book.Load[record](filepath.Join(dir, recordName), "")
	if err != nil {
		return ""
	}
	stored, _ := records.Get(recordName)
	return stored.Project
}

func reassign(dir, project string) error {
	records, err := book.Load[record](filepath.Join(dir, recordName), "")
	if err != nil {
		return err
	}
	stored, ok := records.Get(recordName)
	if !ok { // It has just been swept.
		return nil
	}
	stored.Project = project
	records.Set(recordName, stored)
	unsynced := layer.Unsynced{}
	return errors.Join(records.Flush(unsynced), unsynced.Sync())
}

// moveRecords moves each merge by itself, since both projects may have some of one request's.
func (s *Store) moveRecords(ctx context.Context, from, to string) error {
	old := filepath.Join(s.home, "projects", key(from))
	if !exists(filepath.Join(old, "undo")) && !exists(filepath.Join(old, "merging")) {
		return nil
	}
	p, err := s.project(to)
	if err != nil {
		return err
	}
	return p.exclusively(ctx, func() error {
		unsynced := layer.Unsynced{}
		err := each(ctx, filepath.Join(old, "undo"), func(ctx context.Context, request string) error {
			target := p.path("undo", filepath.Base(request))
			if !exists(target) {
				return unsynced.Rename(request, target)
			}
			return each(ctx, request, func(_ context.Context, merge string) error {
				return unsynced.Rename(merge, filepath.Join(target, filepath.Base(merge)))
			})
		})
		if err == nil && exists(filepath.Join(old, "merging")) {
			err = unsynced.Rename(filepath.Join(old, "merging"), p.path("merging"))
		}
		if err := errors.Join(err, unsynced.Sync(), ctx.Err()); err != nil {
			return err
		}
		return s.discard(filepath.Join(old, "undo"))
	})
}

// Holds reports whether a project has any fork or undo record.
func (s *Store) Holds(project string) bool {
	requests, _ := names(filepath.Join(s.home, "projects", key(project), "undo"))
	forks, _ := s.List(project)
	return len(requests) > 0 || len(forks) > 0
}

// Stranded returns the ids of the forks that hold changes though their project's folder is gone, by that folder.
func (s *Store) Stranded(ctx context.Context) map[string][]string {
	stranded := map[string][]string{}
	ids, _ := names(filepath.Join(s.home, "forks")) // List reports that it cannot be read.
	for _, id := range ids {
		dir := filepath.Join(s.home, "forks", id)
		project := projectOf(dir)
		if project == "" || !isGone(project) {
			continue
		}
		if holds, err := s.holdsChanges(ctx, dir); holds || err != nil {
			stranded[project] = append(stranded[project], id)
		}
	}
	return stranded
}

// isGone reports whether a project's path leads nowhere, or by a link to a folder that has another path.
func isGone(project string) bool {
	resolved, err := filepath.EvalSymlinks(project)
	return layer.Missing(err) || err == nil && resolved != project
}
