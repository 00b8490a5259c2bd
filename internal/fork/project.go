package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
	"github.com/aetheel/aetheel/internal/subpath"
)

// A project is a folder of the user's.
type project struct {
	store *Store
	dir   string
	// home is the store's home relative to dir, if it lies inside.
	home string
	// root is the way to the store's home. Under a tenure, it is the link of the term in which the project was opened.
	root string
	term *term
	// index knows what the user's hidden names link to.
	index *hidden.Index
}

func (s *Store) project(dir string) (*project, error) {
	if !filepath.IsAbs(dir) {
		return nil, fmt.Errorf("the project %q is not an absolute path", dir)
	}
	p := &project{store: s, dir: filepath.Clean(dir), root: s.home}
	p.index = s.indexOf(p)
	if home, inside := subpath.Of(p.dir, s.realHome()); inside {
		p.home = home
	}
	if p.home == "." {
		return nil, fmt.Errorf("%s is Aetheel's home, and cannot be a project", dir)
	}
	if s.Tenure != nil {
		var err error
		if p.term, err = s.Tenure.current(); err != nil {
			return nil, err
		}
		p.root = p.term.link
	}
	return p, nil
}

// indexOf returns the one index of a project, so that only its first fork pays for a whole scan.
func (s *Store) indexOf(p *project) *hidden.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.indexes[p.dir] == nil {
		s.indexes[p.dir] = hidden.NewIndex(p.dir, p.hidesByName)
	}
	return s.indexes[p.dir]
}

// hides reports whether name itself is hidden. Callers come by way of its parents. Links count as of the index's last
// scan, so whatever is about to show files to an agent has it scan first.
func (p *project) hides(name string) bool {
	return p.hidesByName(name) || p.index.Last().IsLinked(name)
}

func (p *project) hidesByName(name string) bool {
	return strings.EqualFold(name, p.home) || p.store.hidden(name)
}

// conceals reports whether name is hidden, or lies in a hidden folder.
func (p *project) conceals(name string) bool { return p.hides(name) || anyParent(name, p.hides) }

func (p *project) path(parts ...string) string {
	return filepath.Join(append([]string{p.root, "projects", key(p.dir)}, parts...)...)
}

func (p *project) target() merge.Target {
	dir := p.dir
	if p.term != nil {
		dir = p.path(linkName)
	}
	return p.store.target(layer.Stack{dir}, p.path("merging"))
}

func (f *Fork) target() merge.Target { return f.store.target(f.view(), f.path("merging")) }

func (s *Store) target(stack layer.Stack, plan string) merge.Target {
	return merge.Target{Stack: stack, Plan: plan, Discard: s.discard, Scratch: s.inScratch, Pool: s.pool(), Checkpoint: s.checkpoint}
}

// exclusively runs do while no other merge, in any process, changes the project.
func (p *project) exclusively(ctx context.Context, do func() error) error {
	made := layer.Unsynced{}
	if err := inOrder(func() error { return made.MkdirAll(p.path()) }, made.Sync); err != nil {
		return err
	}
	release, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := p.target().Recover(ctx); err != nil {
		return err
	}
	return do()
}

// linkName is the link through which a project is changed under a tenure.
const linkName = "files"

func (p *project) lock(ctx context.Context) (release func(), err error) {
	if p.term == nil {
		lock := flock.New(p.path("lock"))
		_, err := lock.TryLockContext(ctx, lockRetry)
		return func() { _ = lock.Close() }, err
	}
	// Not made by way of the term's link, or an evicted process could make itself a new way in.
	if err := os.Symlink(p.dir, filepath.Join(p.store.home, "projects", key(p.dir), linkName)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return p.store.Tenure.lock(ctx, p.term, "project-"+key(p.dir))
}

// recover deals with a merge that a crash cut off, if there is one.
func (p *project) recover(ctx context.Context) error {
	if !exists(p.path("merging")) {
		return nil
	}
	return p.exclusively(ctx, func() error { return nil })
}

const (
	lockRetry = 5 * time.Millisecond
	// lockWait bounds the wait for a lock that others hold only for a moment.
	lockWait = 10 * time.Second
)

// mounted names the lock file that commands share while they read a folder as a layer.
const mounted = "mounted"

// share marks dir as read by a command.
func share(ctx context.Context, dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, mounted))
	_, err := lock.TryRLockContext(ctx, lockRetry)
	return lock, err
}

// quietly runs do once the commands that read dir have ended, and keeps new ones waiting. A command that outlasts the
// store's patience sees files change, as when the user saves one; what it then writes to them conflicts.
func (s *Store) quietly(ctx context.Context, dir string, do func() error) error {
	patience, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	lock := flock.New(filepath.Join(dir, mounted))
	defer lock.Close()
	if _, err := lock.TryLockContext(patience, lockRetry); err != nil && patience.Err() == nil && !layer.Missing(err) {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

// scratch makes a folder in the trash that is not swept until it is released or this process ends.
func (s *Store) scratch(ctx context.Context) (dir string, release func(), err error) {
	dir = s.trashName()
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", nil, err
	}
	// Sweep takes the trash's own lock while it chooses, so it never meets the folder before that is locked.
	trash, err := share(ctx, filepath.Dir(dir))
	if err != nil {
		return "", nil, err
	}
	defer trash.Close()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock, err := share(ctx, dir)
	return dir, func() { _ = lock.Close() }, err
}

// inScratch is a [repo.Scratch].
func (s *Store) inScratch(ctx context.Context, use func(dir string) error) error {
	scratch, release, err := s.scratch(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer os.RemoveAll(scratch)
	dir := filepath.Join(scratch, "files") // apart from the lock
	return inOrder(func() error { return os.Mkdir(dir, 0o700) }, func() error { return use(dir) })
}
