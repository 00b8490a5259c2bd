package repo

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"path"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// Reverted returns, in order, the names whose new version is the one in HEAD or the index, when the user's file is not,
// and those that are deleted when it is neither. Git is not asked to compare, as that could run the repository's filters.
func (r *Repo) Reverted(ctx context.Context, versions map[string]layer.Version) (names []string, err error) {
	staged, err := r.objects(ctx, 1, "ls-files", "-s")
	if err != nil {
		return nil, err
	}
	var committed map[string]string
	head, err := r.Tip(ctx, "HEAD")
	if head != "" {
		committed, err = r.objects(ctx, 2, "ls-tree", "-r", head)
	}
	if err != nil {
		return nil, err
	}
	for name, ours := range versions {
		file := path.Join(r.Prefix, name)
		if staged[file] == "" && committed[file] == "" {
			continue
		}
		users, err := layer.Stack{r.root}.Version(file)
		var reverts, safe bool
		for _, id := range slices.Compact([]string{committed[file], staged[file]}) {
			will, failed := isObject(ours, id)
			if err = errors.Join(err, failed); will || !ours.Exists() {
				was, _ := isObject(users, id) // A file that the user is saving just now counts as changed.
				reverts, safe = reverts || will && !was, safe || was
			}
		}
		if err != nil {
			return nil, err
		}
		if reverts || !ours.Exists() && users.Sum != "" && !safe {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// objects maps the project's files to their ids, which are in a column of the listing that args ask for.
func (r *Repo) objects(ctx context.Context, column int, args ...string) (map[string]string, error) {
	out, err := r.git(ctx, nil, append(args, "-z", "--", ":(literal)"+r.Prefix)...)
	ids := map[string]string{}
	for _, entry := range splitZ(out) {
		about, file, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) > column {
			ids[file] = fields[column]
		}
	}
	return ids, err
}

// isObject reports whether v is what git checks out for an id, with either line end or through Git LFS. No id stands for no file.
func isObject(v layer.Version, id string) (bool, error) {
	if v.Sum == "" || id == "" {
		return v.Sum == "" && id == "", nil
	}
	matches := func(content []byte) bool {
		hash := newHash(len(id) / 2)
		fmt.Fprintf(hash, "blob %d\x00", len(content))
		hash.Write(content)
		return hex.EncodeToString(hash.Sum(nil)) == id
	}
	if matches(fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", v.Sum, v.Size)) {
		return true, nil
	}
	content, err := v.Bytes()
	return err == nil && (matches(content) || matches(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))), err
}

// newHash returns the hash of a repository whose ids have so many bytes.
func newHash(size int) hash.Hash {
	if size == sha1.Size {
		return sha1.New()
	}
	return sha256.New()
}
