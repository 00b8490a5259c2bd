package fork

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/persistence"
)

// Locks are shared by several machines. A process that is paused or cut off loses all of its own at once.
type Locks interface {
	TryLock(name string) (persistence.Lock, error)
	Locked(names ...string) ([]string, error)
}

// A Tenure is one process's right to change the forks and projects on a shared volume.
//
// File locks will not do there, as a paused process keeps them. Nor will a check before each write, as it can be paused
// just after one. So the process reaches forks, and the projects that it merges into, by way of a link of its own to the
// home. Whoever takes over removes that link first, and from then on the paths that the process knows lead nowhere.
type Tenure struct {
	home    string
	locks   Locks
	stop    context.CancelFunc
	stopped chan struct{}

	mu   sync.Mutex
	term *term
}

// A term lasts until its lock is lost.
type term struct {
	persistence.Lock
	link string
}

// evictEvery bounds how long the file locks of a paused process outlast its term.
const evictEvery = time.Second

// NewTenure returns a tenure for the stores on home.
func NewTenure(home string, locks Locks) *Tenure {
	ctx, stop := context.WithCancel(context.Background())
	t := &Tenure{home: home, locks: locks, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(t.stopped)
		for {
			select {
			case <-time.After(evictEvery):
				if _, err := t.current(); err == nil { // even a process that only sweeps holds a file lock at times
					_ = t.evict()
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return t
}

// Close ends the tenure, once its stores are closed.
func (t *Tenure) Close() {
	t.stop()
	<-t.stopped
	if t.term != nil {
		_ = os.Remove(t.term.link)
		t.term.Release()
	}
}

func (t *Tenure) current() (*term, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.term != nil && t.term.Check() == nil {
		return t.term, nil
	}
	name := "term-" + rand.Text()
	lock, err := t.locks.TryLock(name) // nobody else has that name
	if err != nil {
		return nil, err
	}
	link := filepath.Join(t.home, "terms", name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink("..", link)); err != nil {
		lock.Release()
		return nil, err
	}
	t.term = &term{lock, link}
	return t.term, nil
}

// evict removes the links of the terms that are over.
func (t *Tenure) evict() error {
	dir := filepath.Join(t.home, "terms")
	terms, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var all []string
	for _, term := range terms {
		all = append(all, term.Name())
	}
	held, err := t.locks.Locked(all...)
	if err != nil {
		return err
	}
	for _, term := range terms {
		link := filepath.Join(dir, term.Name())
		switch {
		case slices.Contains(held, term.Name()):
		case term.Type() != fs.ModeSymlink: // what an evicted process has made in its link's place
			_ = os.RemoveAll(link)
		default:
			t.unblock()
			if err := os.Remove(link); err != nil && !layer.Missing(err) {
				return err
			}
		}
	}
	return nil
}

// unblock replaces the lock files that any process may hold. They only keep merges and sweeps out of commands' way.
func (t *Tenure) unblock() {
	projects, _ := names(filepath.Join(t.home, "projects"))
	for _, project := range projects {
		_ = os.Remove(filepath.Join(t.home, "projects", project, mounted))
	}
	_ = os.Remove(filepath.Join(t.home, "trash", mounted))
}

// lock waits for a lock, and returns once no process that has lost it can change anything.
func (t *Tenure) lock(ctx context.Context, during *term, name string) (release func(), err error) {
	for {
		lock, err := t.locks.TryLock(name)
		if err != nil {
			return nil, err
		}
		if lock != nil {
			if err := inOrder(during.Check, t.evict); err != nil {
				lock.Release()
				return nil, err
			}
			return lock.Release, nil
		}
		select {
		case <-time.After(4 * lockRetry):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// seize frees a fork from a process that has lost its term but not its files: the lock files, and any book that it is
// in the middle of writing to.
func (f *Fork) seize() error {
	for _, dir := range []string{f.path("layer"), f.path()} {
		entries, err := os.ReadDir(dir)
		if err != nil && !layer.Missing(err) {
			return err
		}
		for _, entry := range entries {
			switch name := entry.Name(); {
			case !entry.Type().IsRegular() || name == ownerName || layer.IsTemp(name):
			case name == mounted:
				err = os.Remove(filepath.Join(dir, name))
			default:
				err = layer.Renew(dir, name)
			}
			if err != nil && !layer.Missing(err) {
				return err
			}
		}
	}
	if err := os.Remove(f.path(ownerName)); !layer.Missing(err) {
		return err
	}
	return nil
}

// detach leaves a command that may still be running on another machine with an upper folder that is no longer the
// fork's. The fork goes on from a copy, as it would after a crash. A crash here only makes it start again.
func (f *Fork) detach() error {
	upper, work, next := f.path("layer", "upper"), f.path("work"), f.path("layer", "next")
	if exists(work) && exists(upper) {
		err := inOrder(
			func() error { return f.store.discard(next) },
			func() error { return layer.Clone(upper, next) },
			func() error { f.unsynced.Add(f.path("layer")); return f.unsynced.Sync() },
			func() error { return f.store.discard(upper) },
		)
		if err != nil {
			return err
		}
	}
	if exists(next) && !exists(upper) {
		if err := inOrder(func() error { return f.unsynced.Rename(next, upper) }, f.unsynced.Sync); err != nil {
			return err
		}
	}
	if !exists(work) {
		return nil
	}
	return f.store.discard(work)
}
