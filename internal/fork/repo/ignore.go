package repo

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// anything stands for the files in a folder, since a rule may ignore them all and not the folder itself.
const anything = "/aetheel-any-file"

// Ignored returns those of names that are untracked and ignored, going by the .gitignore files in view. The names map
// to whether they are folders. r is nil for a project with no repository. Without git, nothing is ignored.
func Ignored(ctx context.Context, scratch Scratch, r *Repo, view layer.Stack, names map[string]bool) (ignored map[string]bool, err error) {
	err = scratch(ctx, func(tree string) error {
		ignored, err = ignoredIn(ctx, tree, r, view, names)
		return err
	})
	return ignored, err
}

// ignoredIn copies the rules into tree, and asks git there.
func ignoredIn(ctx context.Context, tree string, r *Repo, view layer.Stack, names map[string]bool) (map[string]bool, error) {
	var err error
	if r == nil {
		if r, err = blank(tree); err != nil {
			return nil, err
		}
	}
	folders, meant := map[string]bool{".": true}, map[string]string{}
	var asked []string
	for name, isDir := range names {
		for parent := range layer.Parents(name) {
			folders[parent] = true
		}
		// A leading "./" keeps a colon from being read as pathspec magic.
		question := "./" + path.Join(r.Prefix, name)
		if isDir {
			question, folders[name] = question+anything, true
		}
		asked, meant[question] = append(asked, question), name
	}
	for folder := range folders {
		err = errors.Join(err, copyRules(view, folder, filepath.Join(tree, r.Prefix)))
	}
	for dir := r.Prefix; dir != "."; {
		dir = path.Dir(dir)
		err = errors.Join(err, copyRules(layer.Stack{r.root}, dir, tree))
	}
	if err != nil {
		return nil, err
	}
	out, err := git(ctx, tree, r.gitDir, joinZ(asked), "check-ignore", "--no-index", "-z", "--stdin")
	if exitCode(err) == 1 || errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	tracked, err := r.Tracked(ctx)
	ignored := map[string]bool{}
	for _, question := range splitZ(out) {
		if name := meant[question]; !tracked[name] {
			ignored[name] = true
		}
	}
	return ignored, err
}

// blank makes an empty repository in dir.
func blank(dir string) (*Repo, error) {
	gitDir := filepath.Join(dir, ".git")
	return &Repo{Prefix: ".", root: dir, gitDir: gitDir, common: gitDir}, errors.Join(
		writeFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n")),
		os.Mkdir(filepath.Join(gitDir, "objects"), 0o700), os.Mkdir(filepath.Join(gitDir, "refs"), 0o700))
}

func copyRules(view layer.Stack, folder, to string) error {
	rules, err := view.Version(path.Join(folder, ".gitignore"))
	if err != nil || !rules.IsFile() {
		return err
	}
	text, err := rules.Bytes()
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(to, folder, ".gitignore"), text)
}
