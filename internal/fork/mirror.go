package fork

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// A mirror is a plain copy of a fork for commands that cannot mount it. The fork's layer stays the only truth: the
// copy is refreshed before each command, and its changes are collected after.
type mirror struct {
	layer.Copy
	// prefix leads from the top of the copy to the project, so that git finds the top of its working tree.
	prefix  string
	release func()
}

// newMirror puts a writable fork's copy in its own folder, where it outlasts a crash.
func (f *Fork) newMirror(ctx context.Context, prefix string) (*mirror, error) {
	dir := f.path("copy")
	release := func() {
		if !f.record.Unsettled {
			_ = f.store.discard(dir) // Otherwise it goes with the fork.
		}
	}
	if f.readOnly {
		var err error
		if dir, release, err = f.store.scratch(ctx); err != nil {
			return nil, err
		}
		f.store.register(dir, f)
	}
	return &mirror{layer.Copy{Dir: filepath.Join(dir, "files", prefix)}, prefix, release}, nil
}

func (f *Fork) dropMirror() {
	if f.mirror != nil {
		f.mirror.release()
		f.mirror = nil
	}
}

// rescueCopy collects the changes of a command that a crash cut off in the copy, and discards that.
func (f *Fork) rescueCopy() error {
	if f.record.Unsettled && f.record.CopyPrefix != "" && exists(f.path("copy")) { // A backup leaves the copy out.
		left := layer.Copy{Dir: f.path("copy", "files", f.record.CopyPrefix)}
		if err := left.Load(f.path("copy", "state")); err != nil {
			return err
		}
		if err := left.Collect(f.view(), f.unsynced); err != nil {
			return err
		}
		f.record.CopyPrefix = ""
		if err := f.save(); err != nil {
			return err
		}
	}
	if !exists(f.path("copy")) {
		return nil
	}
	return f.store.discard(f.path("copy"))
}

// refresh brings the mirror up to date.
func (f *Fork) refresh(ctx context.Context, view layer.Stack, prefix string) (err error) {
	if f.mirror == nil {
		if f.mirror, err = f.newMirror(ctx, prefix); err != nil {
			return err
		}
	}
	return f.project.copyTo(ctx, &f.mirror.Copy, view)
}

// copyTo makes a copy show view without the hidden files, and keeps git from missing them there.
func (p *project) copyTo(ctx context.Context, to *layer.Copy, view layer.Stack) error {
	if err := to.Refresh(ctx, view, p.hides); err != nil {
		return err
	}
	r := repo.Find(ctx, p.dir)
	if r == nil {
		return nil
	}
	defer to.Disregard(repo.IndexName)
	return r.Excuse(to.Dir, p.conceals)
}

func (f *Fork) runMirrored(view layer.Stack, survey *layer.Survey, mount actors.Mount, run func(actors.Mount) error) error {
	mount.Dir = f.mirror.Dir
	time.Sleep(layer.Tick) // so that a change to a file that was just copied gives it another time
	if f.readOnly {
		return run(mount)
	}
	if err := f.mirror.Save(f.path("copy", "state")); err != nil {
		return err
	}
	if err := f.unsettle(survey, f.mirror.prefix); err != nil {
		return err
	}
	index := repo.ReadIndex(layer.Stack{mount.Dir})
	return errors.Join(run(mount), f.locked(func() error {
		if repo.ReadIndex(layer.Stack{mount.Dir}).Refreshes(index) {
			f.mirror.Disregard(repo.IndexName)
		}
		// Ancestors' layers may have come and gone, but a stand-in .git must stay under what git has deleted from it.
		now := f.view()
		if standIn := view[len(view)-2]; filepath.Base(standIn) == "git" {
			now = slices.Insert(now, len(now)-1, standIn)
		}
		return errors.Join(f.mirror.Collect(now, f.unsynced), f.settle())
	}))
}
