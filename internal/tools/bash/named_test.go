package bash

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/aetheel/aetheel/actors"
)

// listing is a fork that can only be looked at.
type listing struct {
	actors.Files
	tree fstest.MapFS
}

func (l listing) Open(name string) (fs.File, error)          { return l.tree.Open(name) }
func (l listing) ReadDir(name string) ([]fs.DirEntry, error) { return l.tree.ReadDir(name) }

func TestNamedFilesAreFoundAfterCdAndByPattern(t *testing.T) {
	env := actors.Env{Project: "/p", Files: listing{tree: fstest.MapFS{"a.go": {}, "b.go": {}, "sub/c.txt": {}, "[id]/d": {}}}}
	for command, want := range map[string]string{
		"cd sub && cat c.txt":   "sub/c.txt",
		"ls *.go; cat '[id]/d'": "[id]/d a.go b.go",
		"cat *.go":              "a.go b.go",
		"head -n1 '/p/a.go'":    "a.go",
		"echo [ ../a.go":        "",
	} {
		if got := strings.Join(namesIn(env, command), " "); got != want {
			t.Errorf("%s names %q, want %q", command, got, want)
		}
	}
}
