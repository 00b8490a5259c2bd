package backup

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyWhatHasChangedIsPackedAgain(t *testing.T) {
	b := &backup{home: t.TempDir(), scratch: t.TempDir()}
	write := func(name, text string) {
		file := filepath.Join(b.home, name)
		_ = os.MkdirAll(filepath.Dir(file), 0o700)
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	changes := func(want ...string) {
		t.Helper()
		if got, err := b.refresh(t.Context()); err != nil || !slices.Equal(got, want) {
			t.Errorf("changed are %q, not %q: %v", got, want, err)
		}
	}
	write("forks/a/fork.log", "one")
	write("forks/b/fork.log", "one")
	changes("forks", "forks/a", "forks/b")
	write("forks/a/copy/file", "left out")
	write("trash/file", "left out")
	changes()
	write("forks/b/fork.log", "one more")
	if err := os.RemoveAll(filepath.Join(b.home, "forks", "a")); err != nil {
		t.Fatal(err)
	}
	changes("forks/b", "forks/a")
}
