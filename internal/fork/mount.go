package fork

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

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
		survey, hidden, err := f.surveyFor(ctx, view)
		if err != nil {
			return err
		}
		// Layers may not overlap, as they would with the home inside the project.
		if overlay && f.project.home == "" {
			mount.Hidden = hidden
			return f.runLayered(view, survey, mount, run)
		}
		if err := f.refresh(ctx, view, prefix); err != nil {
			return err
		}
		release()
		return f.runMirrored(view, survey, mount, run)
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

// surveyFor looks over the files that a command is about to get, and lists those to be masked.
func (f *Fork) surveyFor(ctx context.Context, view layer.Stack) (survey *layer.Survey, hidden []string, err error) {
	f.begin()
	f.project.index.Scan()
	survey, err = view.Survey(ctx, func(name string, entry fs.DirEntry) bool {
		if f.project.hides(name) {
			hidden = append(hidden, name)
			return true
		}
		return entry.IsDir() && strings.HasSuffix("/"+name, "/.git/objects")
	})
	return survey, hidden, err
}

func (f *Fork) runLayered(view layer.Stack, survey *layer.Survey, mount actors.Mount, run func(actors.Mount) error) error {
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
	if err := f.unsettle(survey, ""); err != nil {
		return err
	}
	index := repo.ReadIndex(view[1:])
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
