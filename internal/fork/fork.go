package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Live is the status of a fork that has not been dissolved.
const Live = "live"

// everyone is the weight that takes a fork's gate from all others.
const everyone = 1 << 30

var (
	errReadOnly     = fmt.Errorf("this task's files are read-only: %w", fs.ErrPermission)
	errEnded        = errors.New("the fork has ended")
	errOtherProject = errors.New("the fork belongs to another project")
)

// A Fork implements [actors.Fork].
//
// Locks are taken in this order: a fork's gate, its parent's gate, file locks, family.
type Fork struct {
	store    *Store
	id       string
	key      string // in the store's open forks
	project  *project
	parent   *Fork
	readOnly bool
	// gate is shared by readers, and held whole by a command, a write or a merge.
	gate *semaphore.Weighted
	// family is shared by all forks with one ancestor. It keeps layers still for those who look through them.
	// The fields below change only under it.
	family *sync.RWMutex

	record   record
	seen     *book.Book[sight]
	bases    *book.Book[base]
	layered  bool // layer/ exists
	copied   bool // so does its snapshot
	started  bool
	ended    bool
	owner    *flock.Flock // held from the first write to disk until the fork ends
	records  *book.Book[record]
	unsynced layer.Unsynced
	mirror   *mirror

	// began is when the fork first looked at its parent's files, in Unix nanoseconds. A merge begins it anew.
	began atomic.Int64
}

// A record describes a fork on disk. A folder without one is a fork that was never finished.
type record struct {
	Project  string          `json:"project"`
	Agent    string          `json:"agent"`
	Strategy config.Strategy `json:"strategy"`
	Status   string          `json:"status"`
	// Ancestors are ids, nearest first.
	Ancestors  []string `json:"ancestors,omitempty"`
	Began      int64    `json:"began"`
	Branch     string   `json:"branch,omitempty"`
	Unresolved []string `json:"unresolved,omitempty"`
}

const recordName = "fork"

func (s *Store) newFork(id, dir string, parent *Fork) (*Fork, error) {
	f := &Fork{store: s, id: id, parent: parent, gate: semaphore.NewWeighted(everyone)}
	if parent != nil {
		f.project, f.family = parent.project, parent.family
		return f, nil
	}
	var err error
	f.project, err = s.project(dir)
	f.family = new(sync.RWMutex)
	return f, err
}

func (f *Fork) path(parts ...string) string {
	return filepath.Join(append([]string{f.store.home, "forks", f.id}, parts...)...)
}

// view is what the fork shows.
func (f *Fork) view() layer.Stack {
	if f.layered {
		return append(layer.Stack{f.path("layer", "upper")}, f.below()...)
	}
	return f.below()
}

// below is what the fork would show had it changed nothing.
func (f *Fork) below() layer.Stack {
	if f.copied {
		return layer.Stack{f.path("layer", "snapshot")}
	}
	return f.destination()
}

// destination is what the fork merges into.
func (f *Fork) destination() layer.Stack {
	if f.parent != nil {
		return f.parent.view()
	}
	return layer.Stack{f.project.dir}
}

// exclusively runs do once no command or tool is using the fork.
func (f *Fork) exclusively(ctx context.Context, do func() error) error {
	if err := f.gate.Acquire(ctx, everyone); err != nil {
		return err
	}
	defer f.gate.Release(everyone)
	return do()
}

// locked runs do while nobody looks through the family's layers. The caller holds the gate.
func (f *Fork) locked(do func() error) error {
	f.family.Lock()
	defer f.family.Unlock()
	return do()
}

func (f *Fork) change(ctx context.Context, do func() error) error {
	return f.exclusively(ctx, func() error { return f.locked(do) })
}

// look runs do while the fork's view holds still.
func (f *Fork) look(ctx context.Context, do func() error) error {
	if err := f.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.gate.Release(1)
	f.family.RLock()
	defer f.family.RUnlock()
	return do()
}

func (f *Fork) begin() time.Time {
	f.began.CompareAndSwap(0, time.Now().UnixNano())
	return time.Unix(0, f.began.Load())
}

func (f *Fork) writable() error {
	switch {
	case f.readOnly:
		return errReadOnly
	case f.ended:
		return errEnded
	}
	return nil
}

// start finds the fork on disk, or makes it.
func (f *Fork) start(ctx context.Context, spec actors.ForkSpec) error {
	found := exists(f.path())
	if found {
		if err := f.own(); err != nil {
			return err
		}
		err := f.locked(func() error { return f.resume(ctx) })
		if f.begin(); err == nil && f.record.Status != Live {
			f.record.Status = Live
			err = f.save()
		}
		if !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if spec.Written {
		return errors.New("its files have gone missing from " + f.path())
	}
	if found {
		if err := f.store.discard(f.path("layer")); err != nil {
			return err
		}
	}
	return f.create(ctx, spec)
}

// load reads the fork from disk.
func (f *Fork) load() (err error) {
	if f.records, err = book.Load[record](f.path(recordName)); err != nil {
		return err
	}
	stored, ok := f.records.Get(recordName)
	if !ok {
		return ErrNotFound
	}
	if stored.Project != f.project.dir {
		return errOtherProject
	}
	f.record, f.layered, f.copied = stored, exists(f.path("layer", "upper")), exists(f.path("layer", "snapshot"))
	if f.layered { // Otherwise no command has looked at anything, and what tools showed is in seen.
		f.began.Store(stored.Began)
	}
	if f.seen, err = book.Load[sight](f.path("seen")); err != nil {
		return err
	}
	f.bases, err = book.Load[base](f.path("layer", "bases"))
	if err == nil && !f.layered && len(f.bases.Names()) > 0 {
		err = errors.New("its files have gone missing from " + f.path("layer"))
	}
	return err
}

// resume loads a fork that this process owns, and repairs what a crash cut off.
func (f *Fork) resume(ctx context.Context) error {
	if err := f.load(); err != nil || !f.layered {
		return err
	}
	if err := f.target().Recover(ctx); err != nil {
		return err
	}
	return f.settle()
}

// own makes the fork's folder and keeps other processes out of it.
func (f *Fork) own() error {
	if f.owner != nil {
		return nil
	}
	f.unsynced = layer.Unsynced{}
	if err := f.unsynced.MkdirAll(f.path()); err != nil {
		return err
	}
	owner := flock.New(f.path("owner"))
	if ok, err := owner.TryLock(); err != nil {
		return err
	} else if !ok {
		return ErrInUse
	}
	f.owner = owner
	return nil
}

// write puts the record in its file, but does not wait for the disk.
func (f *Fork) write() error {
	if err := f.own(); err != nil {
		return err
	}
	f.record.Began = f.begin().UnixNano()
	f.records.Set(recordName, f.record)
	return f.records.Flush(f.unsynced)
}

func (f *Fork) save() error {
	if err := f.write(); err != nil {
		return err
	}
	return f.unsynced.Sync()
}

// raise gives the fork a layer of its own, if it has none.
func (f *Fork) raise() error {
	if f.layered {
		return nil
	}
	if err := f.write(); err != nil {
		return err
	}
	return f.makeLayer()
}

func (f *Fork) makeLayer() error {
	err := f.own()
	if err == nil {
		err = f.unsynced.MkdirAll(f.path("layer", "upper"))
	}
	f.layered = err == nil
	return err
}

// emptied notes that the layer has been moved away.
func (f *Fork) emptied() {
	f.layered, f.copied, f.bases = false, false, book.New[base](f.path("layer", "bases"))
}

// release ends this process's hold on the fork. The caller holds the gate.
func (f *Fork) release() {
	_ = f.locked(func() error {
		if f.owner != nil {
			_ = f.owner.Close()
		}
		if f.mirror != nil {
			f.mirror.release()
		}
		f.ended, f.owner, f.mirror = true, nil, nil
		return nil
	})
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.store.open[f.key] == f {
		delete(f.store.open, f.key)
	}
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !layer.Missing(err)
}
