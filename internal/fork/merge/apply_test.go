package merge

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRecoverDiscardsAPlanThatWasOnItsWayToTheTrash(t *testing.T) {
	var discarded []string
	target := Target{Plan: filepath.Join(t.TempDir(), "merging"), Discard: func(dir string) error {
		discarded = append(discarded, filepath.Base(dir))
		return os.RemoveAll(dir)
	}}
	if err := os.MkdirAll(filepath.Join(target.Plan+doneSuffix, sourceName), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := target.Recover(t.Context()); err != nil || !slices.Equal(discarded, []string{sourceName, "merging.done"}) {
		t.Errorf("it discarded %q: %v", discarded, err)
	}
}
