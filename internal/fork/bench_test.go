package fork

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/testenv"
)

func treeFile(i int) string { return fmt.Sprintf("pkg%d/part%d/file%d.txt", i/2000, i/100%20, i%100) }

// bigWorld makes a repository of n files. Only those in edits have content, which keeps the tree quick to make and remove.
func bigWorld(b *testing.B, n int) (w *world, edits []string) {
	testenv.Need(b, "git")
	w = worldIn(b, b.TempDir(), nil)
	b.Cleanup(func() { w.ok(w.Close()) })
	for i := range n {
		if i%(n/10) == 0 {
			edits = append(edits, treeFile(i))
			w.save(treeFile(i), lines)
		} else {
			w.save(treeFile(i), "")
		}
	}
	w.user("git init -qb main; git config gc.auto 0; git add -A; git commit -qm first")
	w.ok(layer.SyncTree(w.dir))
	return w, edits
}

// BenchmarkForkEditMerge compares a fork, ten edits and a merge with the same in a git worktree. Removing the
// worktree is not counted. Run it with -benchtime 5x: each worktree is a whole copy.
func BenchmarkForkEditMerge(b *testing.B) {
	small, smallEdits := bigWorld(b, 20_000)
	large, largeEdits := bigWorld(b, 200_000)
	round := 0
	forks := func(w *world, edits []string) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				round++
				f := w.fork(fmt.Sprint("task", round), nil)
				for _, name := range edits {
					w.edit(f, name, "one", "one more")
				}
				equal(w, len(w.land(f).Files), len(edits))
				w.dissolve(f, "done")
			}
		}
	}
	b.Run("fork/20000", forks(small, smallEdits))
	b.Run("fork/200000", forks(large, largeEdits))
	small.user("git commit -qam edits --allow-empty")
	b.Run("worktree/20000", func(b *testing.B) {
		for b.Loop() {
			round++
			branch := fmt.Sprint("task", round)
			small.user("git worktree add -q ../" + branch)
			for _, name := range smallEdits {
				small.ok(os.WriteFile(filepath.Join(small.dir, "..", branch, name), []byte(branch), 0o644))
			}
			small.user("git -C ../" + branch + " commit -qam edits; git merge -q " + branch)
		}
	})
}

func BenchmarkReadOnlyTask(b *testing.B) {
	w := worldIn(b, b.TempDir(), files{"a": lines})
	spec := w.spec("reader", w.fork("lead", nil), config.ReadOnly)
	b.ReportAllocs()
	for b.Loop() {
		f := w.openSpec(spec)
		_, err := fs.ReadFile(f, "a")
		w.ok(err)
		w.land(f)
		w.dissolve(f, "done")
	}
}

func BenchmarkMount20000(b *testing.B) {
	w, _ := bigWorld(b, 20_000)
	f := w.fork("task", nil)
	for b.Loop() {
		w.ok(f.Mount(b.Context(), true, func(actors.Mount) error { return nil }))
	}
}

// BenchmarkIdleConversations measures what 5,000 closed forks cost everybody else.
func BenchmarkIdleConversations(b *testing.B) {
	w := worldIn(b, b.TempDir(), files{"a": ""})
	for i := range 5000 {
		f := w.fork(fmt.Sprint("lead", i), nil)
		w.read(f, "a")
		f.Close()
	}
	w.sweep()
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			equal(w, w.list(), []actors.ForkInfo{})
		}
	})
	b.Run("sweep", func(b *testing.B) {
		for b.Loop() {
			w.KeepSwept(w.ok)()
		}
	})
}
