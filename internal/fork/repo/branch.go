package repo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Tip returns the commit that a revision names, or "" if there is none.
func (r *Repo) Tip(ctx context.Context, revision string) (string, error) {
	out, err := r.git(ctx, nil, "rev-parse", "-q", "--verify", revision+"^{commit}")
	if exitCode(err) == 1 {
		return "", nil
	}
	return string(bytes.TrimSpace(out)), err
}

// FreeName returns a name that no branch has: name itself, or name with a number.
func (r *Repo) FreeName(ctx context.Context, name string) (string, error) {
	for free, n := name, 2; ; free, n = name+"-"+strconv.Itoa(n), n+1 {
		if taken, err := r.Tip(ctx, "refs/heads/"+free); err != nil || taken == "" {
			return free, err
		}
	}
}

// NewBranch makes a branch at start. In a repository with no commits, the branch appears with its first commit.
func (r *Repo) NewBranch(ctx context.Context, name, start string) error {
	at, err := r.Tip(ctx, start)
	if at != "" {
		_, err = r.git(ctx, nil, "update-ref", "refs/heads/"+name, at, "")
	}
	return err
}

// Movable reports whether a branch exists and no working tree has it checked out.
func (r *Repo) Movable(ctx context.Context, branch string) (bool, error) {
	out, err := r.git(ctx, nil, "for-each-ref", "--format=at%(worktreepath)", "refs/heads/"+branch)
	return string(out) == "at\n", err
}

// Submodules returns the project's folders that are submodules on a branch.
func (r *Repo) Submodules(ctx context.Context, branch string) (map[string]bool, error) {
	tip, err := r.Tip(ctx, "refs/heads/"+branch)
	if tip == "" {
		return nil, err
	}
	types, err := r.objects(ctx, 1, "ls-tree", "-r", "-d", tip)
	submodules := map[string]bool{}
	for file, kind := range types {
		submodules[strings.TrimPrefix(file, r.Prefix+"/")] = kind == "commit"
	}
	return submodules, err
}

// Commit adds one commit to a branch, without using any index or working tree. edit is given the branch's version of
// each name and returns the new one. If nothing differs, there is no commit.
func (r *Repo) Commit(ctx context.Context, branch, message string, names []string,
	edit func(name string, committed layer.Version) (layer.Version, error),
) (made bool, err error) {
	tip, err := r.Tip(ctx, "refs/heads/"+branch)
	if err != nil {
		return false, err
	}
	committed, err := r.read(ctx, tip, names)
	if err != nil {
		return false, err
	}
	var deleted, written bytes.Buffer
	for _, name := range names {
		old := committed[name]
		v, err := edit(name, old)
		if err != nil {
			return false, err
		}
		switch file := quote(path.Join(r.Prefix, name)); {
		case v.Sum == old.Sum && gitMode(v.Mode) == gitMode(old.Mode):
		case !v.Exists():
			fmt.Fprintf(&deleted, "D %s\n", file)
		default:
			fmt.Fprintf(&written, "M %s inline %s\ndata %d\n", gitMode(v.Mode), file, v.Size)
			if _, err := v.WriteTo(&written); err != nil {
				return false, err
			}
			written.WriteByte('\n')
		}
	}
	if deleted.Len()+written.Len() == 0 {
		return false, nil
	}
	stream := fmt.Appendf(nil, "commit refs/heads/%s\ncommitter %s <%s> now\ndata %d\n%s\n",
		branch, committer, committerEmail, len(message), message)
	if tip != "" {
		stream = fmt.Appendf(stream, "from %s\n", tip)
	}
	stream = fmt.Appendf(stream, "%s%sdone\n", deleted.Bytes(), written.Bytes())
	_, err = r.git(ctx, stream, "fast-import", "--quiet", "--done", "--date-format=now")
	return err == nil, err
}

// read returns the versions of names in a commit.
func (r *Repo) read(ctx context.Context, commit string, names []string) (map[string]layer.Version, error) {
	versions := map[string]layer.Version{}
	if commit == "" {
		return versions, nil
	}
	listing, err := r.git(ctx, nil, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return nil, err
	}
	wanted := map[string]string{}
	for _, name := range names {
		wanted[path.Join(r.Prefix, name)] = name
	}
	var objects []byte
	for _, entry := range splitZ(listing) {
		about, file, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); wanted[file] != "" && fields[1] == "blob" {
			objects = fmt.Appendf(objects, "%s %s %x\n", fields[2], fields[0], wanted[file])
		}
	}
	out, err := r.git(ctx, objects, "cat-file", "--batch=%(objectsize) %(rest)")
	for err == nil && len(out) > 0 {
		var (
			size int
			mode fs.FileMode
			name string
		)
		header, rest, _ := bytes.Cut(out, []byte("\n"))
		if _, err := fmt.Sscanf(string(header), "%d %o %x", &size, &mode, &name); err != nil || size >= len(rest) {
			return nil, fmt.Errorf("git cat-file: %s", header)
		}
		if mode = mode.Perm(); mode == 0 {
			mode = fs.ModeSymlink
		}
		versions[name], out = layer.Content(mode, rest[:size]), rest[size+1:]
	}
	return versions, err
}

func gitMode(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return "120000"
	case mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func quote(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(name) + `"`
}
