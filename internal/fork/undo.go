package fork

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
)

// Undo takes back every merge of the last request that changed a project, three-way and all or nothing. Each call goes
// one request further back, until [ErrNothingToUndo]. A request stays the last until something of it is taken back,
// or [Store.SkipUndo] passes over it.
func (s *Store) Undo(ctx context.Context, dir string) (result actors.Merge, err error) {
	err = s.withUndo(ctx, dir, func(p *project) error {
		result, err = p.undo(ctx)
		return err
	})
	return result, err
}

// SkipUndo forgets how to take back the last request, and changes no file.
func (s *Store) SkipUndo(ctx context.Context, dir string) error {
	return s.withUndo(ctx, dir, func(p *project) error {
		request, _, err := p.lastRequest()
		if err != nil {
			return err
		}
		return s.discard(request)
	})
}

func (s *Store) withUndo(ctx context.Context, dir string, do func(*project) error) error {
	p, err := s.project(dir)
	if err != nil {
		return err
	}
	if !exists(p.path()) {
		return ErrNothingToUndo
	}
	return s.quietly(ctx, p.path(), func() error {
		return p.exclusively(ctx, func() error { return do(p) })
	})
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
		if len(steps) == 0 {
			return actors.Merge{}, ErrUndoneAlready
		}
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

// maxUndo is the most disk that a project's undo records take, unless the last alone takes more.
const maxUndo = 1 << 30

// capUndo discards the oldest undo records of the project whose folder in the home is given.
func (s *Store) capUndo(ctx context.Context, project string) error {
	requests, err := os.ReadDir(filepath.Join(project, "undo"))
	if err != nil && !layer.Missing(err) {
		return err
	}
	times := map[string]time.Time{}
	for _, request := range requests {
		if info, err := request.Info(); err == nil {
			times[filepath.Join(project, "undo", request.Name())] = info.ModTime()
		}
	}
	newestFirst := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return times[b].Compare(times[a]) })
	var total int64
	for i, request := range newestFirst {
		total += diskSize(request)
		if i > 0 && total > s.maxUndo {
			if err := errors.Join(s.discard(request), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func diskSize(dir string) (size int64) {
	_ = layer.Stack{dir}.Walk(".", func(_ string, entry fs.DirEntry) error { // What has gone takes no space.
		if info, err := entry.Info(); err == nil {
			size += layer.DiskSize(info)
		}
		return nil
	})
	return size
}
