package layer

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestLinksStandForWhiteoutsWhereThereAreNoDevices(t *testing.T) {
	s := Stack{t.TempDir(), t.TempDir()}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shows := func(want ...string) {
		t.Helper()
		var got []string
		check(s.Walk(".", func(name string, _ fs.DirEntry) error { got = append(got, name); return nil }))
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	file := Content(0o644, nil)
	for _, name := range []string{"a", "d/old", "kept"} {
		check(s[1:].Edit(Unsynced{}).Put(name, file))
	}
	check(os.Symlink(linkWhiteout, filepath.Join(s[0], "a")))
	check(os.Symlink(linkWhiteout, filepath.Join(s[0], "d")))
	shows("kept")

	edit := s.Edit(Unsynced{})
	check(edit.Put("a", file))
	check(edit.Put("d/new", file))
	check(edit.Sync())
	shows("a", "d", "d/new", "kept")
}
