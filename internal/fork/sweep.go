package fork

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

const (
	// retention is how long a request can be undone, and an unused fork without changes stays.
	retention = 30 * 24 * time.Hour
	// expireEvery spaces the searches for those, which cost a look at every fork.
	expireEvery = 24 * time.Hour
	sweepEvery  = time.Minute
	// lastMoment is the longest that stopping waits for a sweep.
	lastMoment = 100 * time.Millisecond
)

// KeepSwept sweeps in the background: now, every minute, and for a last moment when stop is called. What one process
// leaves, the next carries on with. stop may be called again.
func (s *Store) KeepSwept(report func(error)) (stop func()) {
	stopping, begin := context.WithCancel(context.Background())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	sweep := func() {
		if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
			report(err)
		}
	}
	go func() {
		defer close(done)
		defer cancel()
		for {
			sweep()
			select {
			case <-time.After(sweepEvery):
			case <-stopping.Done():
				sweep()
				return
			}
		}
	}()
	return func() {
		begin()
		defer time.AfterFunc(lastMoment, cancel).Stop()
		<-done
	}
}

// Sweep empties the trash, but for what a command or an open fork still uses. Once a day it also removes old undo
// records, and unused forks that hold no changes. It stops between two files when ctx ends.
func (s *Store) Sweep(ctx context.Context) error {
	// The trash comes first, so that a run too short to finish the search still frees space.
	failed := s.emptyTrash(ctx)
	if searched, err := s.expire(ctx); searched || err != nil {
		failed = errors.Join(failed, err, s.emptyTrash(ctx))
	}
	return errors.Join(failed, ctx.Err())
}

func (s *Store) emptyTrash(ctx context.Context) error {
	trash := filepath.Join(s.home, "trash")
	found, failed := trashed(ctx, trash)
	for _, name := range found {
		if name == mounted || ctx.Err() != nil {
			continue
		}
		dir := filepath.Join(trash, name)
		lock := flock.New(filepath.Join(dir, mounted), flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryLock(); free || layer.Missing(err) {
			failed = errors.Join(failed, layer.RemoveTree(ctx, dir), lock.Close())
		}
	}
	return errors.Join(failed, s.pool().Sweep(ctx))
}

// trashed lists the trash at a moment when no scratch folder is half made.
func trashed(ctx context.Context, trash string) ([]string, error) {
	lock := flock.New(filepath.Join(trash, mounted))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockRetry); layer.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return names(trash)
}

// expire moves what has outlived its retention to the trash, if that is due and no other process is at it.
func (s *Store) expire(ctx context.Context) (searched bool, err error) {
	forks, stamp := filepath.Join(s.home, "forks"), filepath.Join(s.home, "projects", "swept")
	if exists(stamp) && !olderThan(stamp, expireEvery) || !exists(forks) {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(stamp), 0o700); err != nil {
		return false, err
	}
	lock := flock.New(stamp + ".lock")
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	failed := errors.Join(
		each(ctx, filepath.Dir(stamp), func(ctx context.Context, project string) error {
			return errors.Join(oldRequests(ctx, project, retention, s.discard), s.capUndo(ctx, project))
		}),
		each(ctx, forks, s.expireFork),
		each(ctx, filepath.Join(s.home, "idle"), s.expireFork),
	)
	if ctx.Err() != nil {
		return true, failed
	}
	return true, errors.Join(failed, os.WriteFile(stamp, nil, 0o600))
}

// each calls do with the path of everything in dir, until ctx ends.
func each(ctx context.Context, dir string, do func(context.Context, string) error) error {
	found, failed := names(dir)
	for _, name := range found {
		if ctx.Err() != nil {
			break
		}
		failed = errors.Join(failed, do(ctx, filepath.Join(dir, name)))
	}
	return failed
}

func olderThan(file string, age time.Duration) bool {
	info, err := os.Lstat(file)
	return err == nil && time.Since(info.ModTime()) > age
}

// oldRequests calls do with each of a project's undo records that is older than age.
func oldRequests(ctx context.Context, project string, age time.Duration, do func(dir string) error) error {
	return each(ctx, filepath.Join(project, "undo"), func(_ context.Context, request string) error {
		if !olderThan(request, age) {
			return nil
		}
		return do(request)
	})
}

func (s *Store) expireFork(ctx context.Context, dir string) error {
	if checkID(filepath.Base(dir)) != nil || !olderThan(dir, retention) || inUse(dir) {
		return nil
	}
	if holds, err := s.holdsChanges(ctx, dir); err != nil {
		return err
	} else if holds {
		touch(dir) // so as not to read it all again tomorrow
		return nil
	}
	err := ifClosed(dir, func() error {
		if !olderThan(dir, retention) { // It was opened meanwhile.
			return nil
		}
		return s.discard(dir)
	})
	if errors.Is(err, ErrInUse) {
		return nil
	}
	return err
}

// holdsChanges judges the fork in dir, which may be of any project.
func (s *Store) holdsChanges(ctx context.Context, dir string) (bool, error) {
	records, err := book.Load[record](filepath.Join(dir, recordName), "")
	if err != nil {
		return false, err
	}
	stored, finished := records.Get(recordName)
	if !finished || !exists(filepath.Join(dir, "layer")) {
		return exists(filepath.Join(dir, "layer", "bases.log")), nil
	}
	// What this store hides may be a change like any other in that project.
	_, holds, err := New(s.home, nil).describe(ctx, stored.Project, filepath.Base(dir))
	return holds, err
}
