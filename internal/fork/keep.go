package fork

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aetheel/aetheel/actors"
)

// Dissolve implements [actors.Fork].
func (f *Fork) Dissolve(status string) (kept []string, err error) {
	ctx := context.Background()
	err = f.exclusively(ctx, func() error {
		if f.readOnly {
			if f.mirror != nil {
				f.release()
			}
			return nil
		}
		defer f.release()
		return f.locked(func() error {
			changes, _, err := f.settled(ctx)
			if kept = paths(changes); f.disown == nil {
				return err
			}
			if f.record.Status = status; err != nil || len(kept) > 0 {
				return errors.Join(err, f.flush(), f.save())
			}
			return f.write()
		})
	})
	return kept, err
}

// Forget implements [actors.Fork].
func (f *Fork) Forget() {
	f.family.RLock()
	dissolved := f.records != nil && f.record.Status != Live
	f.family.RUnlock()
	if !dissolved {
		return
	}
	// The id may have been opened again since, so the disk has the last word.
	ctx := context.Background()
	_ = f.store.withKept(ctx, f.project.dir, f.id, func(now *Fork) error {
		if changes, _, err := now.settled(ctx); err != nil || len(changes) > 0 || now.record.Status == Live {
			return err
		}
		return f.locked(func() error {
			f.emptied()
			return f.store.discard(f.path())
		})
	})
}

// SetAside implements [actors.Fork].
func (f *Fork) SetAside(id, status string) (kept []string, err error) {
	if err := checkID(id); err != nil || f.readOnly {
		return nil, err
	}
	ctx := context.Background()
	err = f.change(ctx, func() error {
		changes, _, err := f.settled(ctx)
		if err := errors.Join(err, f.writable()); err != nil {
			return err
		}
		if len(changes) == 0 {
			return f.clear()
		}
		aside := &Fork{store: f.store, id: id, project: f.project, parent: f.parent, record: f.record}
		if err := aside.own(); err != nil {
			return err
		}
		defer aside.disown()
		if exists(aside.path("layer")) {
			return fmt.Errorf("fork %s exists already", id)
		}
		aside.record.Ancestors = nil
		aside.blank()
		aside.record.Status = status
		aside.began.Store(f.begin().UnixNano())
		err = inOrder(
			func() error { return f.forgetSights(changes) },
			f.flush, aside.save,
			func() error { return f.unsynced.Rename(f.path("layer"), aside.path("layer")) },
		)
		if err != nil {
			if !exists(aside.path("layer")) { // It holds nothing, and the next try may merge the changes after all.
				_ = os.RemoveAll(aside.path())
			}
			return err
		}
		f.emptied()
		kept = paths(changes)
		return f.unsynced.Sync()
	})
	return kept, err
}

// Kept implements [actors.Forks]. The fork is read-only, and lies on as many of its ancestors as are left.
func (s *Store) Kept(project, id string) (actors.Fork, error) {
	f, err := s.kept(project, id)
	if err != nil {
		return nil, fmt.Errorf("fork %s: %w", id, err)
	}
	return f, nil
}

func (s *Store) kept(project, id string) (*Fork, error) {
	f, err := s.find(project, id)
	if err != nil {
		return nil, err
	}
	f.readOnly = true
	if err := f.load(); err != nil {
		return nil, err
	}
	for _, ancestor := range f.record.Ancestors {
		s.mu.Lock()
		parent := s.open[ancestor]
		s.mu.Unlock()
		if parent == nil {
			parent, _ = s.kept(project, ancestor)
		}
		if parent != nil && parent.project.dir == f.project.dir {
			f.parent, f.family = parent, parent.family
			break
		}
	}
	return f, nil
}

// find returns an unloaded fork, laid straight on its project, if its folder exists.
func (s *Store) find(project, id string) (*Fork, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	f, err := s.newFork(id, project, nil)
	if err == nil && !exists(f.path()) {
		err = ErrNotFound
	}
	return f, err
}

// withKept lends do a fork that no process has open, laid straight on its project.
func (s *Store) withKept(ctx context.Context, project, id string, do func(*Fork) error) error {
	f, err := s.find(project, id)
	if err != nil {
		return err
	}
	if err := f.own(); err != nil {
		return err
	}
	defer f.release()
	if err := f.load(); err != nil {
		return err
	}
	// A fork that was cut off is repaired on the layers that it had.
	if f.record.Status == Live || f.record.Unsettled {
		was, err := s.kept(project, id)
		if err != nil {
			return err
		}
		f.parent, f.family = was.parent, was.family
		err = f.locked(func() error { return f.resume(ctx) })
		if f.parent = nil; err != nil {
			return err
		}
	}
	return do(f)
}

// asReader makes f read-only. It cannot take over a kept fork, so it looks at that one instead.
func (f *Fork) asReader(continues string) (*Fork, error) {
	f.readOnly = true
	if continues == "" {
		return f, nil
	}
	old, err := f.store.kept(f.project.dir, continues)
	if errors.Is(err, ErrNotFound) {
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	old.parent, old.family, f.parent = f.parent, f.family, old
	return f, nil
}
