package fork

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// tick is the most by which the kernel's file times lag the clock. A command starts at least this long after the
// moment that those times will be compared with.
const tick = 10 * time.Millisecond

// A mirror is a plain copy of a fork for commands that cannot mount it. The fork's layer stays the only truth: the
// copy is refreshed before each command, and its changes are collected after.
type mirror struct {
	layer.Copy
	release func()
}

// Mount implements [actors.Files]. A plain folder holds no hidden files, so it needs no masks.
func (f *Fork) Mount(ctx context.Context, overlay bool, run func(actors.Mount) error) error {
	return f.exclusively(ctx, func() error {
		if !f.readOnly {
			if err := f.locked(func() error { return inOrder(f.writable, f.raise) }); err != nil {
				return err
			}
		}
		view, release, err := f.hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		mount, prefix := actors.Mount{ReadOnly: f.readOnly}, "."
		if r := repo.Find(ctx, f.project.dir); r != nil {
			mount.Borrowed, prefix = r.Borrowed(), r.Prefix
			var remove func()
			if view, remove, err = f.withGit(ctx, r, view); err != nil {
				return err
			}
			defer remove()
		}
		// Layers may not overlap, as they would with the home inside the project.
		if overlay && f.project.home == "" {
			return f.runLayered(ctx, view, mount, run)
		}
		if err := f.refresh(ctx, view, prefix); err != nil {
			return err
		}
		release()
		return f.runMirrored(view, mount, run)
	})
}

// hold returns the fork's view, and asks merges and sweeps to leave its layers alone until release.
func (f *Fork) hold(ctx context.Context) (view layer.Stack, release func(), err error) {
	if err := os.MkdirAll(f.project.path(), 0o700); err != nil {
		return nil, nil, err
	}
	for {
		f.family.RLock()
		view = f.view()
		f.family.RUnlock()
		var releases []func() error
		release = func() {
			for _, release := range releases {
				_ = release()
			}
		}
		for _, dir := range view {
			holder := filepath.Dir(dir)
			if dir == f.project.dir {
				holder = f.project.path()
			}
			lock, failed := share(ctx, holder)
			releases, err = append(releases, lock.Close), errors.Join(err, failed)
		}
		// The merge that was waited for may have taken a layer away, or added one.
		f.family.RLock()
		same := slices.Equal(view, f.view())
		f.family.RUnlock()
		if same && err == nil {
			return view, release, nil
		}
		if release(); same {
			return nil, nil, err
		}
		err = nil
	}
}

// withGit lays a .git on the bottom folder of view, if the project needs one.
func (f *Fork) withGit(ctx context.Context, r *repo.Repo, view layer.Stack) (with layer.Stack, remove func(), err error) {
	if r.Inside() {
		return view, func() {}, nil
	}
	scratch, release, err := f.store.scratch(ctx)
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.RemoveAll(scratch); release() }
	dir := filepath.Join(scratch, "git")
	if err := r.StandIn(ctx, dir, f.project.conceals); err != nil {
		remove()
		return nil, nil, err
	}
	return slices.Insert(slices.Clone(view), len(view)-1, dir), remove, nil
}

func (f *Fork) runLayered(ctx context.Context, view layer.Stack, mount actors.Mount, run func(actors.Mount) error) error {
	began, shown := f.begin(), map[string]bool{}
	err := view.Walk(".", func(name string, entry fs.DirEntry) error {
		switch {
		case f.project.hides(name):
			mount.Hidden = append(mount.Hidden, name)
		case !entry.IsDir():
			shown[name] = true
			return nil
		case name != ".git/objects" && !strings.HasSuffix(name, "/.git/objects"):
			return ctx.Err()
		}
		return fs.SkipDir
	})
	if err != nil {
		return err
	}
	mount.Layers = slices.Clone(view)
	slices.Reverse(mount.Layers)
	if f.readOnly {
		if len(view) == 1 {
			mount.Dir, mount.Layers = view[0], nil
		}
		return run(mount)
	}
	mount.Layers, mount.Upper, mount.Work = mount.Layers[:len(view)-1], view[0], f.path("work")
	if err := os.MkdirAll(mount.Work, 0o700); err != nil {
		return err
	}
	// The kernel leaves a folder there that not even its owner can read.
	defer func() { _ = layer.RemoveTree(context.Background(), mount.Work) }()
	if err := f.unsettle(shown); err != nil {
		return err
	}
	index := repo.ReadIndex(view[1:])
	time.Sleep(time.Until(began.Add(tick)))
	// Unmounting an overlay puts its upper folder on disk.
	return errors.Join(run(mount), f.locked(func() error { return errors.Join(f.settle(), f.dropIndex(index)) }))
}

// dropIndex removes the fork's index if git has only refreshed the one below, so that the user's later commits show.
func (f *Fork) dropIndex(below repo.Index) error {
	upper := f.view()[:1]
	if !repo.ReadIndex(upper).Refreshes(below) || layer.IsOpaque(filepath.Join(upper[0], ".git")) {
		return nil
	}
	return os.Remove(filepath.Join(upper[0], repo.IndexName))
}

// refresh brings the mirror up to date. It lies under prefix, so that git finds the top of its working tree.
func (f *Fork) refresh(ctx context.Context, view layer.Stack, prefix string) error {
	f.begin()
	if f.mirror == nil {
		dir, release, err := f.store.scratch(ctx)
		if err != nil {
			return err
		}
		f.mirror = &mirror{layer.Copy{Dir: filepath.Join(dir, "files", prefix)}, release}
		if f.readOnly {
			f.store.register(dir, f)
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

func (f *Fork) runMirrored(view layer.Stack, mount actors.Mount, run func(actors.Mount) error) error {
	mount.Dir = f.mirror.Dir
	time.Sleep(tick)
	if f.readOnly {
		return run(mount)
	}
	if err := f.unsettle(f.mirror.Files()); err != nil {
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
