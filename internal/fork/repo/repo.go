package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A Repo is the repository that a project lies in.
type Repo struct {
	// Prefix leads from the top of the working tree to the project. It is "." if they are the same.
	Prefix string
	// root is the top of the working tree. gitDir holds its HEAD and index, and common the objects and branches.
	root, gitDir, common string
}

// Find returns a project's repository, or nil if it has none or git is not installed. A repository that ignores the
// whole project, as one of dotfiles may, does not count.
func Find(ctx context.Context, project string) *Repo {
	for root := project; ; root = filepath.Dir(root) {
		gitDir := filepath.Join(root, ".git")
		if linked, ok := strings.CutPrefix(readLine(gitDir), "gitdir: "); ok {
			gitDir = from(root, linked)
		}
		if readLine(filepath.Join(gitDir, "HEAD")) != "" {
			if _, err := exec.LookPath("git"); err != nil {
				return nil
			}
			prefix, _ := filepath.Rel(root, project)
			common := from(gitDir, readLine(filepath.Join(gitDir, "commondir")))
			r := &Repo{Prefix: filepath.ToSlash(prefix), root: root, gitDir: gitDir, common: common}
			if root != project {
				if _, err := r.git(ctx, nil, "check-ignore", "-q", "./"+r.Prefix); err == nil {
					return nil
				}
			}
			return r
		}
		if root == filepath.Dir(root) {
			return nil
		}
	}
}

func readLine(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}

// from resolves a path that may be relative to dir.
func from(dir, file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(dir, file)
}

func (r *Repo) git(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	return git(ctx, r.root, r.gitDir, input, args...)
}

// Tracked returns the names in the project that the user's index holds.
func (r *Repo) Tracked(ctx context.Context) (map[string]bool, error) {
	out, err := r.git(ctx, nil, "ls-files", "-z", "--", ":(literal)"+r.Prefix)
	tracked := map[string]bool{}
	for _, name := range splitZ(out) {
		tracked[strings.TrimPrefix(name, r.Prefix+"/")] = true
	}
	return tracked, err
}

func writeFile(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o644)
}

// Position describes where HEAD and the stash are in the .git of view, by reading files alone.
func Position(view layer.Stack) (string, error) {
	var failed error
	read := func(name string) string {
		v, err := view.Version(path.Join(".git", name))
		text, unread := v.Bytes()
		failed = errors.Join(failed, err, unread)
		return strings.TrimSpace(string(text))
	}
	resolve := func(ref string) string {
		if !fs.ValidPath(ref) {
			return ""
		}
		if loose := read(ref); loose != "" {
			return loose
		}
		packed := strings.Fields(read("packed-refs"))
		if i := slices.Index(packed, ref); i > 0 {
			return packed[i-1]
		}
		return ""
	}
	head := read("HEAD")
	parts := []string{head, resolve(strings.TrimPrefix(head, "ref: ")), resolve("refs/stash"), read("reftable/tables.list")}
	return strings.Join(parts, "\n"), failed
}
