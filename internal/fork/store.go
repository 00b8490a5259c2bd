// Package fork gives each task a private view of a project, and merges what it changed.
//
// A fork is one folder in the format of overlayfs, laid over its parent's, with a note of the base of each name in it.
// Every strategy uses that: a full copy slips a snapshot under the folder, and a named branch commits before it
// merges. The home holds:
//
//	forks/ID/fork.log       what the fork is, and its status
//	forks/ID/owner          locked by the process that has it open
//	forks/ID/seen.*         the versions that its agent was shown
//	forks/ID/layer/         upper/, bases.* and any snapshot; one rename takes them all away when they are merged
//	forks/ID/merging/       the plan of a merge into this fork, while it runs
//	forks/ID/copy/          a plain copy, for commands that cannot mount the layers
//	large/                  links to the large versions, so that each is stored once
//	idle/ID/                a closed fork that has no layer, until it is opened again
//	projects/KEY/merging/   the same for a project
//	projects/KEY/undo/      the plans of finished merges, by request
//	projects/swept          written when Sweep has looked for old forks and undo records
//	projects/KEY/files      a link to the project, under a [Tenure]
//	terms/NAME              one process's link to the home, under a [Tenure]
//	trash/                  what Sweep may remove, unless it is locked
package fork

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Errors that callers may want to tell apart.
var (
	ErrNotFound      = errors.New("no such fork")
	ErrInUse         = errors.New("the fork is in use by a running task")
	ErrNothingToUndo = errors.New("nothing to undo in this project")
	ErrUndoneAlready = errors.New("the files are already as they were before the last request, perhaps by a stash or another branch, so nothing was changed")
)

// A Store holds the forks of one home. Several processes may each have one on the same home.
type Store struct {
	// Guarded names the files that tools may not open though commands need them. Set it before the first fork.
	Guarded func(name string) bool
	// Settings is a file, besides those in the usual places, whose changes need approval.
	Settings string
	// Tenure is set, likewise, if other machines share the home.
	Tenure *Tenure

	home   string
	hidden func(name string) bool
	// realHome has its links resolved, to compare with projects.
	realHome func() string
	// patience is how long a merge waits for commands that only read its destination.
	patience time.Duration
	maxUndo  int64
	// checkpoint is called between the steps of a merge, where tests crash it.
	checkpoint func()

	mu sync.Mutex
	// open holds the forks that have something to release: writable ones by id, and read-only ones by their mirror.
	open    map[string]*Fork
	indexes map[string]*hidden.Index
}

var _ actors.Forks = (*Store)(nil)

// New returns the store under home, without touching the disk. hides says whether tools must not see a name, given
// relative to the project with slashes; nil hides nothing but the home.
func New(home string, hides func(name string) bool) *Store {
	if hides == nil {
		hides = func(string) bool { return false }
	}
	home, _ = filepath.Abs(home)
	return &Store{
		Guarded: func(string) bool { return false },
		home:    home, hidden: hides, realHome: sync.OnceValue(func() string { return realPath(home) }),
		patience: 2 * time.Second, maxUndo: maxUndo, checkpoint: func() {}, open: map[string]*Fork{}, indexes: map[string]*hidden.Index{},
	}
}

// realPath resolves the links in as much of a path as exists.
func realPath(file string) string {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	if dir := filepath.Dir(file); dir != file {
		return filepath.Join(realPath(dir), filepath.Base(file))
	}
	return file
}

// Open implements [actors.Forks]. A fork of a read-only fork is read-only, whatever its strategy.
func (s *Store) Open(ctx context.Context, spec actors.ForkSpec) (actors.Fork, error) {
	f, err := s.openFork(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("open fork %s: %w", spec.ID, err)
	}
	return f, nil
}

func (s *Store) openFork(ctx context.Context, spec actors.ForkSpec) (*Fork, error) {
	parent, ours := spec.Parent.(*Fork)
	if spec.Parent != nil && (!ours || parent.store != s) {
		return nil, errors.New("its parent is from another store")
	}
	if parent != nil {
		spec.Project = parent.project.dir
	}
	if err := checkID(spec.ID); err != nil {
		return nil, err
	}
	switch spec.Strategy {
	case config.ReadOnly, config.CopyOnWrite, config.FullCopy, config.NamedBranch:
	default:
		return nil, fmt.Errorf("unknown strategy %q", spec.Strategy)
	}
	f, err := s.newFork(spec.ID, spec.Project, parent)
	if err == nil && parent == nil {
		err = f.project.recover(ctx)
	}
	if err != nil {
		return nil, err
	}
	if spec.Strategy == config.ReadOnly || parent != nil && parent.readOnly {
		return f.asReader(spec.Continues)
	}
	f.record.Agent, f.record.Strategy = spec.Agent, spec.Strategy

	// Whoever finds f in the store meanwhile waits at its gate until it is loaded.
	f.gate.TryAcquire(everyone)
	defer f.gate.Release(everyone)
	if first := s.register(f.id, f); first != f {
		if first.project.dir != f.project.dir {
			return nil, errOtherProject
		}
		return first, first.exclusively(ctx, first.writable)
	}
	if err := f.start(ctx, spec); err != nil {
		f.release()
		return nil, err
	}
	return f, f.locked(func() error { f.started = true; return nil })
}

// register returns the fork that is open under a key, which is f unless there was one.
func (s *Store) register(key string, f *Fork) *Fork {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[key] == nil {
		s.open[key], f.key = f, key
	}
	return s.open[key]
}

// Close lets go of every open fork and leaves it on disk, for a later process to open again. It waits for commands.
func (s *Store) Close() error {
	for _, f := range s.openForks() {
		f.Close()
	}
	return nil
}

func (s *Store) openForks() []*Fork {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open))
}

func checkID(id string) error {
	unsafe := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`/\:*?"<>|~^[`, r) }
	if id == "" || len(id) > 200 || id[0] == '.' || id[0] == '-' || strings.Contains(id, "..") ||
		strings.ContainsFunc(id, unsafe) {
		return fmt.Errorf("%q is not a valid fork id", id)
	}
	return nil
}

func (s *Store) pool() book.Pool { return book.Pool(filepath.Join(s.home, "large")) }

// trashName returns a fresh name in the trash.
func (s *Store) trashName() string { return filepath.Join(s.home, "trash", rand.Text()) }

// discard moves a folder, if it exists, to the trash.
func (s *Store) discard(dir string) error {
	if err := (layer.Unsynced{}).Rename(dir, s.trashName()); !layer.Missing(err) {
		return err
	}
	return nil
}

// key turns any text into a file name.
func key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
