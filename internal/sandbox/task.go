package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/ipc"
)

const (
	lockSuffix = ".lock"
	// tidyTime bounds the removal of a folder that a command may have filled. The next start carries on with it.
	tidyTime = 2 * time.Second
)

// A task is what outlasts one command: a folder in the home, beside a file that its process keeps locked.
type task struct {
	dir  string
	lock *flock.Flock
	ipc  *ipc.Folder
	// busy is held by a command, which may still be stopping when its task ends.
	busy sync.Mutex
	// box is nil until a command needs a container.
	box *container
}

func tasksDir(cfg *config.Config) string { return filepath.Join(cfg.Home, "running") }

// taskFor returns the caller's task. Without a host to tell of its end, it lasts until done.
func (s *Sandbox) taskFor(env actors.Env) (t *task, done func(), err error) {
	if env.Host == nil {
		t, err = s.newTask()
		return t, func() { t.end() }, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.tasks[env.Task]; t == nil {
		if t, err = s.newTask(); err != nil {
			return nil, nil, err
		}
		s.tasks[env.Task] = t
		env.Host.AtEnd(func() {
			s.mu.Lock()
			delete(s.tasks, env.Task)
			s.mu.Unlock()
			t.end()
		})
	}
	return t, func() {}, nil
}

func (s *Sandbox) newTask() (*task, error) {
	if !filepath.IsAbs(s.cfg.Home) {
		return nil, errRelativeHome
	}
	if err := os.MkdirAll(tasksDir(s.cfg), 0o700); err != nil {
		return nil, err
	}
	for {
		t := taskAt(filepath.Join(tasksDir(s.cfg), strings.ToLower(rand.Text())))
		won, err := t.lock.TryLock()
		if err != nil {
			return nil, err
		}
		if !won || !exists(t.lock.Path()) { // A sweep took it for an orphan before it was locked.
			_ = t.lock.Close()
			continue
		}
		if t.ipc, err = ipc.Create(filepath.Join(t.dir, "ipc")); err != nil {
			t.end()
			return nil, err
		}
		return t, nil
	}
}

func taskAt(dir string) *task { return &task{dir: dir, lock: flock.New(dir + lockSuffix)} }

// newTemp makes a folder for one command. What remove has no time for goes with the task.
func (t *task) newTemp() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(t.dir, "")
	return dir, func() {
		ctx, cancel := context.WithTimeout(context.Background(), tidyTime)
		defer cancel()
		_ = layer.RemoveTree(ctx, dir)
	}, err
}

// end leaves what it cannot remove to [Sweep], which reports it.
func (t *task) end() {
	t.busy.Lock()
	defer t.busy.Unlock()
	defer t.lock.Close()
	if t.removeContainer() == nil {
		_ = t.removeFiles()
	}
}

func (t *task) removeFiles() error {
	ctx, cancel := context.WithTimeout(context.Background(), tidyTime)
	defer cancel()
	if err := layer.RemoveTree(ctx, t.dir); err != nil {
		return err
	}
	return os.Remove(t.lock.Path())
}

// Sweep removes what the tasks of dead processes have left in a home. If there is nothing, it costs one listing.
func Sweep(ctx context.Context, cfg *config.Config) error {
	entries, failed := os.ReadDir(tasksDir(cfg))
	if errors.Is(failed, fs.ErrNotExist) {
		return nil
	}
	s := New(cfg, nil)
	var sweeps errgroup.Group
	sweeps.SetLimit(8)
	for _, entry := range entries {
		if name, isLock := strings.CutSuffix(entry.Name(), lockSuffix); isLock {
			sweeps.Go(func() error { return s.sweep(ctx, taskAt(filepath.Join(tasksDir(cfg), name))) })
		}
	}
	return errors.Join(failed, sweeps.Wait())
}

func (s *Sandbox) sweep(ctx context.Context, t *task) error {
	defer t.lock.Close()
	if orphaned, err := t.lock.TryLock(); !orphaned {
		return err
	}
	if err := s.removeOrphan(ctx, t); err != nil {
		return err
	}
	return t.removeFiles()
}
