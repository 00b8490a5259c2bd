package fork

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// ownerName is the lock file that a process holds whole while it has a fork open. [ifClosed] shares it.
const ownerName = "owner"

// own makes the fork's folder and keeps other processes out of it.
func (f *Fork) own() error {
	if f.disown != nil {
		return nil
	}
	f.unsynced = layer.Unsynced{}
	if f.project.term == nil {
		return f.lockFolder(func() error { return ErrInUse })
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Second, ErrInUse)
	defer cancel()
	release, err := f.store.Tenure.lock(ctx, f.project.term, "fork-"+f.id)
	if err != nil {
		return err
	}
	if err := f.lockFolder(f.seize); err != nil { // whoever still has the folder has lost the lock above
		release()
		return err
	}
	unlock := f.disown
	f.disown = func() { unlock(); release() }
	if err = f.detach(); err != nil {
		f.disown()
		f.disown = nil
	}
	return err
}

// lockFolder calls taken if another process has the fork open, and tries again if that succeeds.
func (f *Fork) lockFolder(taken func() error) error {
	for start := time.Now(); time.Since(start) < lockWait; time.Sleep(lockRetry) {
		if err := inOrder(f.unshelve, func() error { return f.unsynced.MkdirAll(f.path()) }); err != nil {
			return err
		}
		lock, err := claim(f.path(ownerName))
		if lock != nil {
			f.disown = func() { _ = lock.Close() }
			touch(f.path())
			return nil
		}
		if errors.Is(err, ErrInUse) {
			err, start = taken(), time.Now()
		}
		if err != nil && !layer.Missing(err) {
			return err
		}
	}
	return ErrInUse
}

// idlePath is where a closed fork without a layer waits, so that [Store.List] need not look at it.
func (f *Fork) idlePath() string { return filepath.Join(f.project.root, "idle", f.id) }

// shelve readies the fork for being let go of.
func (f *Fork) shelve() error {
	if f.disown == nil {
		return nil
	}
	f.dropMirror()
	if touch(f.path()); f.layered {
		return nil
	}
	return f.unsynced.Rename(f.path(), f.idlePath())
}

func (f *Fork) unshelve() error {
	if !exists(f.idlePath()) || exists(f.path()) {
		return nil
	}
	if err := f.unsynced.Rename(f.idlePath(), f.path()); !layer.Missing(err) { // It may just have been swept.
		return err
	}
	return nil
}

// claim takes a fork's lock. It returns nil if that is worth another try: [ifClosed] shares the lock, or the fork has
// just gone to the trash with it.
func claim(file string) (*flock.Flock, error) {
	lock := flock.New(file)
	won, err := lock.TryLock()
	if won {
		held, _ := lock.Stat()
		if there, _ := os.Stat(file); os.SameFile(held, there) {
			return lock, nil
		}
	} else if err == nil {
		err = ifClosed(filepath.Dir(file), func() error { return nil })
	}
	return nil, errors.Join(err, lock.Close())
}

// ifClosed runs do unless a process has the fork in dir open, which is [ErrInUse]. One that wants it waits meanwhile.
func ifClosed(dir string, do func() error) error {
	lock := flock.New(filepath.Join(dir, ownerName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case free || layer.Missing(err):
		return do()
	case err != nil:
		return err
	}
	return ErrInUse
}

func inUse(dir string) bool { return ifClosed(dir, func() error { return nil }) != nil }

// touch notes that the fork in dir was used just now.
func touch(dir string) { _ = os.Chtimes(dir, time.Time{}, time.Now()) }
