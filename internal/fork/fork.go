package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/aetheel/aetheel/actors"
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
	disown   func() // frees the lock that is held from the first write to disk until the fork ends
	records  *book.Book[record]
	unsynced layer.Unsynced
	mirror   *mirror
	replay   []string // record.Landed, from reopening until the next merge
	// survey is how the files stood as the last command began, until its changes are settled.
	survey *layer.Survey
	// aftermath is what the agent has yet to be told of its commands, and changed the names that they were first
	// to change.
	aftermath actors.Aftermath
	changed   []string
	// spared are the deleted files that were brought back since the last merge. A second deletion is meant.
	spared map[string]bool
	// command is the line that is running, if it was announced, and asides are the forks that earlier ones left.
	command string
	asides  map[string][]actors.Aside

	// began is when the fork first looked at its parent's files, in Unix nanoseconds. A merge begins it anew. Write
	// trusts an agent to know a file that is older.
	began atomic.Int64
	// edits maps each [edit] that is yet to be written to the content that it was made from.
	edits sync.Map
}

func (s *Store) newFork(id, dir string, parent *Fork) (*Fork, error) {
	f := &Fork{store: s, id: id, parent: parent, gate: semaphore.NewWeighted(everyone)}
	f.asides, f.spared = map[string][]actors.Aside{}, map[string]bool{}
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
	return filepath.Join(append([]string{f.project.root, "forks", f.id}, parts...)...)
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
	if f.began.Load() == 0 {
		f.began.CompareAndSwap(0, time.Now().UnixNano())
	}
	return time.Unix(0, f.began.Load())
}

func (f *Fork) writable() error {
	switch {
	case f.readOnly:
		return errReadOnly
	case f.ended:
		return errEnded
	case f.project.term != nil:
		return f.project.term.Check()
	}
	return nil
}

// Close implements [actors.Fork]. It waits for the fork's command.
func (f *Fork) Close() {
	_ = f.exclusively(context.Background(), func() error {
		defer f.release()
		return f.locked(f.shelve)
	})
}

// release ends this process's hold on the fork. The caller holds the gate.
func (f *Fork) release() {
	_ = f.locked(func() error {
		f.dropMirror()
		if f.disown != nil {
			f.disown()
		}
		f.ended, f.disown = true, nil
		return nil
	})
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.store.open[f.key] == f {
		delete(f.store.open, f.key)
	}
}
