// Package folder notices that a project's folder has been renamed, and has what is kept under its old path moved.
//
// A folder's identity is its device, inode and birth time. The home holds:
//
//	folders/IDENTITY   the path under which that folder's work is kept
//	folders/KEY        the identity of the folder that was last opened at a path
//	folders/KEY.lock   shared by the processes that work at that path
//	folders/moving     the move that is under way; the next process finishes one that a crash cut off
//	folders/lock       held while any of these change
package folder

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// ErrInUse means that a process is working under the path that was to be left.
var ErrInUse = errors.New("an Aetheel that was started before the move is still running: stop it first")

// Work is all that is kept under projects' paths.
type Work interface {
	// Idle returns [ErrInUse] if any of a project's work is running.
	Idle(ctx context.Context, project string) error
	// Move gives one project's work to another. It is called again if it is cut short.
	Move(ctx context.Context, from, to string) error
}

// A Registry is one process's view of a home's folders.
type Registry struct {
	dir  string
	work Work

	mu      sync.Mutex
	entered []*flock.Flock
}

// New returns the registry in home, without touching the disk.
func New(home string, work Work) *Registry {
	return &Registry{dir: filepath.Join(home, "folders"), work: work}
}

const (
	movingName = "moving"
	lockRetry  = 5 * time.Millisecond
)

// Enter brings a project's work along if its folder has been renamed, and keeps that work from being moved away until
// Close. After an error the project can still be used, without what is left under its old path.
func (r *Registry) Enter(ctx context.Context, project string) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	var failed error
	id := identify(project)
	known := id == "" || r.read(id) == project && r.read(key(project)) == id
	if !known || r.read(movingName) != "" {
		failed = r.alone(ctx, func() error { return r.follow(ctx, project, id) })
	}
	lock := r.lockOf(project)
	_, err := lock.TryRLockContext(ctx, lockRetry)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entered = append(r.entered, lock)
	return errors.Join(failed, err)
}

// Adopt moves work from one path to another on the user's word.
func (r *Registry) Adopt(ctx context.Context, from, to string) error {
	return r.alone(ctx, func() error { return r.move(ctx, move{from: from, to: to, id: identify(to)}) })
}

// Close lets go of the projects that were entered.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lock := range r.entered {
		_ = lock.Close()
	}
	r.entered = nil
}

// alone runs do while no other process changes the registry, once any move that was cut off is finished.
func (r *Registry) alone(ctx context.Context, do func() error) error {
	lock := flock.New(filepath.Join(r.dir, "lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	if fields := strings.Split(r.read(movingName), "\x00"); len(fields) == 3 {
		if err := r.move(ctx, move{from: fields[0], to: fields[1], id: fields[2]}); err != nil {
			return err
		}
	}
	return do()
}

// follow records that the folder id is at project, after moving its work there if it was provably elsewhere.
func (r *Registry) follow(ctx context.Context, project, id string) error {
	if id == "" {
		return nil
	}
	old := r.read(id)
	// A folder that is still at its old path has two, as by a bind mount.
	if old != "" && old != project && identify(old) == id && !throughLink(old) {
		return r.write(key(project), id)
	}
	// If another folder has been opened at the old path since, the work there is no longer this one's alone.
	if old == "" || old == project || r.read(key(old)) != id {
		return r.record(project, id)
	}
	if err := r.makeRoom(ctx, project, id); err != nil {
		return err
	}
	return r.move(ctx, move{from: old, to: project, id: id})
}

// throughLink reports whether a link has taken the place of a part of path. No project is known by such a path.
func throughLink(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved != path
}

// makeRoom sets aside the work of the folder that was at project before, as when two have swapped names. That work goes
// under a path that does not exist, from where it follows its own folder in turn.
func (r *Registry) makeRoom(ctx context.Context, project, id string) error {
	former := r.read(key(project))
	if former == "" || former == id || r.read(former) != project {
		return nil
	}
	return r.move(ctx, move{from: project, to: project + ".replaced-" + key(former)[:8], id: former})
}

// A move takes work to the path of the folder id, which is empty if it has no identity.
type move struct{ from, to, id string }

func (r *Registry) move(ctx context.Context, m move) error {
	if err := r.carryOut(ctx, m); err != nil {
		return fmt.Errorf("the work of %s has not been moved to %s: %w", m.from, m.to, err)
	}
	return nil
}

func (r *Registry) carryOut(ctx context.Context, m move) error {
	lock := r.lockOf(m.from)
	defer lock.Close()
	switch free, err := lock.TryLock(); {
	case err != nil:
		return err
	case !free:
		return ErrInUse
	}
	if err := r.work.Idle(ctx, m.from); err != nil {
		return err
	}
	if err := r.write(movingName, m.from+"\x00"+m.to+"\x00"+m.id); err != nil {
		return err
	}
	if err := r.sync(movingName); err != nil {
		return err
	}
	if err := r.work.Move(ctx, m.from, m.to); err != nil {
		return err
	}
	if m.id != "" {
		if err := r.record(m.to, m.id); err != nil {
			return err
		}
		if err := r.sync(m.id, key(m.to)); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(r.dir, key(m.from))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(r.dir, movingName)), r.sync())
}

// record does not wait for the disk: a note that is lost is made again the next time that the project is opened.
func (r *Registry) record(project, id string) error {
	return errors.Join(r.write(key(project), id), r.write(id, project))
}

// read returns a note, which is empty if there is none.
func (r *Registry) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

func (r *Registry) write(name, text string) error {
	if r.read(name) == text {
		return nil
	}
	next := filepath.Join(r.dir, "next")
	if err := os.WriteFile(next, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(r.dir, name))
}

func (r *Registry) sync(names ...string) error {
	unsynced := layer.Unsynced{}
	unsynced.Add(r.dir)
	for _, name := range names {
		unsynced.Add(filepath.Join(r.dir, name))
	}
	return unsynced.Sync()
}

func (r *Registry) lockOf(project string) *flock.Flock {
	return flock.New(filepath.Join(r.dir, key(project)+".lock"))
}

// key turns any text into a file name.
func key(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }
