package fork

import (
	"context"
	"fmt"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/merge"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

func (f *Fork) repo(ctx context.Context) (*repo.Repo, error) {
	if r := repo.Find(ctx, f.project.dir); r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("named_branch needs git, and %s to be in a git repository: use copy_on_write", f.project.dir)
}

func (f *Fork) nameBranch(ctx context.Context) error {
	r, err := f.repo(ctx)
	if err != nil {
		return err
	}
	name, err := r.FreeName(ctx, "aetheel/"+f.id)
	if err == nil {
		f.record.Branch = name
	}
	return err
}

// makeBranch makes the branch that the record names, if any. Should a crash come first, freeBranch does.
func (f *Fork) makeBranch(ctx context.Context, start string) error {
	if f.record.Branch == "" {
		return nil
	}
	r, err := f.repo(ctx)
	if err != nil {
		return err
	}
	f.store.checkpoint()
	return r.NewBranch(ctx, f.record.Branch, start)
}

// commit puts a named branch's changes on its branch. They are laid three-way on the committed files, so that the
// user's uncommitted work stays out unless the task's work cannot do without it.
//
// It returns the files that no commit can hold: those that git ignores, and those in a submodule.
func (f *Fork) commit(ctx context.Context, changes []change) (uncommitted []string, err error) {
	if f.record.Branch == "" {
		return nil, nil
	}
	r, err := f.repo(ctx)
	if err != nil {
		return nil, err
	}
	files, folders := map[string]change{}, map[string]bool{}
	for _, c := range changes {
		if marked, err := c.marked(); marked || err != nil {
			return nil, err
		}
		if c.ours.Mode.IsDir() {
			c.ours = layer.Version{}
		}
		files[c.name], folders[c.name] = c, false
	}
	ignored, err := repo.Ignored(ctx, f.store.inScratch, r, f.view(), folders)
	if err != nil {
		return nil, err
	}
	if err := f.freeBranch(ctx, r); err != nil {
		return nil, err
	}
	submodules, err := r.Submodules(ctx, f.record.Branch)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range changes {
		if ignored[c.name] || anyParent(c.name, func(parent string) bool { return submodules[parent] }) {
			uncommitted = append(uncommitted, c.name)
		} else {
			names = append(names, c.name)
		}
	}
	message := fmt.Sprintf("Task %s, by %s\n", f.id, f.record.Agent)
	made, err := r.Commit(ctx, f.record.Branch, message, names, func(name string, committed layer.Version) (layer.Version, error) {
		c := files[name]
		v, conflict, err := merge.Combine(ctx, f.store.inScratch, c.base, c.ours, committed)
		if conflict != "" {
			return c.ours, err
		}
		return v, err
	})
	if made {
		f.record.Committed = true
		err = f.write()
	}
	return leaves(uncommitted), err
}

// freeBranch carries on under a new name if the user has checked the fork's branch out, or anew if it is gone.
func (f *Fork) freeBranch(ctx context.Context, r *repo.Repo) error {
	if movable, err := r.Movable(ctx, f.record.Branch); movable || err != nil {
		return err
	}
	start := "refs/heads/" + f.record.Branch
	if tip, err := r.Tip(ctx, start); err != nil {
		return err
	} else if tip == "" {
		start = "HEAD"
	}
	return inOrder(func() error { return f.nameBranch(ctx) }, f.save, func() error { return f.makeBranch(ctx, start) })
}
