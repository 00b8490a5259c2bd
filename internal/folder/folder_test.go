package folder

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/aetheel/aetheel/internal/testenv"
)

// notes is work that consists of a text for each path. While failure is set, a move stops halfway.
type notes struct {
	at      map[string]string
	failure error
}

func (*notes) Idle(context.Context, string) error { return nil }

func (n *notes) Move(_ context.Context, from, to string) error {
	n.at[to] += n.at[from]
	delete(n.at, from)
	return n.failure
}

type world struct {
	*testing.T
	root string
	notes
}

// newWorld has the folders a and b, each opened once, and with its own name as its work.
func newWorld(t *testing.T) *world {
	root, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, root: root, notes: notes{at: map[string]string{}}}
	w.must(err)
	if identify(w.root) == "" {
		testenv.Missing(t, "the file system keeps no birth times")
	}
	for _, name := range []string{"a", "b"} {
		w.must(os.Mkdir(w.path(name), 0o700))
		w.must(w.visit(name))
		w.at[w.path(name)] = name
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }
func (w *world) rename(from, to string)  { w.must(os.Rename(w.path(from), w.path(to))) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) visit(name string) error {
	r := New(w.path("home"), &w.notes)
	defer r.Close()
	return r.Enter(w.Context(), w.path(name))
}

func (w *world) finds(name, work string) {
	w.Helper()
	w.must(w.visit(name))
	if w.at[w.path(name)] != work {
		w.Errorf("%s should have %q: %v", name, work, w.at)
	}
}

func TestSwappedFoldersKeepTheirOwnWork(t *testing.T) {
	w := newWorld(t)
	w.rename("a", "c")
	w.rename("b", "a")
	w.rename("c", "b")
	w.finds("a", "b")
	w.finds("b", "a")
	w.finds("a", "b")
}

func TestWorkStaysWithAPathThatAnotherFolderHasUsed(t *testing.T) {
	w := newWorld(t)
	w.rename("a", "c")
	w.must(os.Mkdir(w.path("a"), 0o700))
	w.finds("a", "a")
	w.finds("c", "")
}

func TestNothingMovesUnderARunningProcess(t *testing.T) {
	w := newWorld(t)
	running := New(w.path("home"), &w.notes)
	w.must(running.Enter(t.Context(), w.path("a")))
	w.rename("a", "c")
	if err := w.visit("c"); !errors.Is(err, ErrInUse) || w.at[w.path("a")] != "a" {
		t.Errorf("it gave %v, and left %v", err, w.at)
	}
	running.Close()
	w.finds("c", "a")
}

func TestMoveThatWasCutOffIsFinishedFirst(t *testing.T) {
	w := newWorld(t)
	w.rename("a", "c")
	w.failure = errors.New("cut off")
	if err := w.visit("c"); !errors.Is(err, w.failure) {
		t.Fatalf("it gave %v", err)
	}
	w.failure = nil
	w.rename("c", "d")
	w.finds("d", "a")
}

func TestWorkFollowsPastALinkLeftInAParentsPlace(t *testing.T) {
	w := newWorld(t)
	w.must(os.Mkdir(w.path("a/inner"), 0o700))
	w.must(w.visit("a/inner"))
	w.at[w.path("a/inner")] = "inner"
	w.rename("a", "c")
	w.must(os.Symlink("c", w.path("a")))
	w.finds("c/inner", "inner")
}
