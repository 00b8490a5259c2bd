package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Inside reports whether the project holds its own .git folder. If not, commands need a [Repo.StandIn].
func (r *Repo) Inside() bool {
	info, err := os.Lstat(filepath.Join(r.root, ".git"))
	return r.Prefix == "." && err == nil && info.IsDir() && r.common == r.gitDir
}

// Borrowed lists the object folders outside the project that git reads there.
func (r *Repo) Borrowed() []string {
	dirs := []string{filepath.Join(r.common, "objects")}
	for i := 0; i < len(dirs); i++ {
		for line := range strings.Lines(readLine(filepath.Join(dirs[i], "info", "alternates"))) {
			dir := from(dirs[i], strings.TrimSpace(line))
			// The user's file could name any folder; only a store of objects is lent to a command.
			if _, err := os.Stat(filepath.Join(dir, "pack")); err == nil && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	if r.Inside() {
		return dirs[1:]
	}
	return dirs
}

// StandIn makes a .git in the empty folder dir, to lay over a project that is a linked worktree or a subfolder. It has
// the repository's branches, HEAD and index, and borrows its objects. Files outside the project count as unchanged,
// and so do those in it that are hidden.
func (r *Repo) StandIn(ctx context.Context, dir string, hidden func(name string) bool) error {
	gitDir := filepath.Join(dir, ".git")
	format, err := r.git(ctx, nil, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	refs, err := r.git(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	head, err := r.git(ctx, nil, "symbolic-ref", "-q", "HEAD")
	if err == nil {
		head = append([]byte("ref: "), head...)
	} else if head, err = r.git(ctx, nil, "rev-parse", "HEAD"); err != nil {
		return err
	}
	up := ".."
	if r.Prefix != "." {
		up += strings.Repeat("/..", strings.Count(r.Prefix, "/")+1)
	}
	files := map[string][]byte{
		"HEAD": head, "packed-refs": refs, "refs/heads/.keep": nil,
		"objects/info/alternates": []byte(filepath.Join(r.common, "objects") + "\n"),
		"config": fmt.Appendf(nil, "[core]\nrepositoryformatversion = 1\nworktree = %s\n[extensions]\nobjectformat = %s",
			up, format),
	}
	return keepingTime(filepath.Join(r.gitDir, "index"), filepath.Join(gitDir, "index"), func() error {
		if err := r.fill(gitDir, files); err != nil {
			return err
		}
		return r.skip(ctx, dir, hidden)
	})
}

// fill writes files to gitDir, with those that it takes from the repository as they are.
func (r *Repo) fill(gitDir string, files map[string][]byte) (err error) {
	sources := map[string]string{"index": r.gitDir, "shallow": r.common, "info/exclude": r.common}
	split, _ := fs.Glob(os.DirFS(r.gitDir), "sharedindex.*")
	for _, name := range split {
		sources[name] = r.gitDir
	}
	for name, source := range sources {
		if content, err := os.ReadFile(filepath.Join(source, name)); err == nil {
			files[name] = content
		} else if !layer.Missing(err) {
			return err
		}
	}
	for name, content := range files {
		err = errors.Join(err, writeFile(filepath.Join(gitDir, name), content))
	}
	return err
}

// skip is [Repo.Excuse] for a .git that no command has had yet, so that git can do it, on any kind of index.
func (r *Repo) skip(ctx context.Context, dir string, hidden func(name string) bool) error {
	gitDir := filepath.Join(dir, ".git")
	all, err := git(ctx, dir, gitDir, nil, "ls-files", "-z", "-t")
	var names []string
	for _, entry := range splitZ(all) {
		if name, merged := strings.CutPrefix(entry, "H "); merged && r.absent(name, hidden) {
			names = append(names, name)
		}
	}
	if err == nil && len(names) > 0 {
		_, err = git(ctx, dir, gitDir, joinZ(names), "update-index", "--skip-worktree", "-z", "--stdin")
	}
	return err
}
