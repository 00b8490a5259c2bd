//go:build unix

package fork

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
)

// node is another machine on w's volume. lose ends its lease, and leaves all that it has open as it is.
func (w *world) node(t *testing.T, url string) (node *world, lose func()) {
	store, err := postgres.Open(t.Context(), url, "")
	w.ok(err)
	node = &world{failer: t, Store: New(w.home, hideEnv), dir: w.dir, home: w.home, overlay: w.overlay}
	node.Tenure = NewTenure(w.home, store.Driver())
	lose = sync.OnceFunc(func() { w.ok(store.Close()) })
	t.Cleanup(func() {
		w.ok(node.Close())
		node.Tenure.Close()
		lose()
	})
	return node, lose
}

func (w *world) reopen(id string, parent actors.Fork) actors.Fork {
	w.Helper()
	spec := w.spec(id, parent, config.CopyOnWrite)
	spec.Written = true
	return w.openSpec(spec)
}

func TestTakeover(t *testing.T) {
	server := testenv.NewPostgres(t)

	t.Run("waits for the owner's lease", func(t *testing.T) {
		w, url := newWorld(t, files{"a": "old"}), server.NewDatabase()
		old, lose := w.node(t, url)
		heir, _ := w.node(t, url)
		lead := old.fork("lead", nil)
		task := old.fork("task", lead)
		old.write(lead, "b", "lead")
		old.write(task, "c", "task")
		if _, err := heir.Open(t.Context(), w.spec("lead", nil, config.CopyOnWrite)); !errors.Is(err, ErrInUse) {
			t.Fatalf("opening a live node's fork gave %v", err)
		}
		log, err := os.OpenFile(filepath.Join(w.home, "forks", "task", "layer", "bases.log"), os.O_WRONLY, 0)
		w.ok(err)
		lose()
		newLead := heir.reopen("lead", nil)
		newTask := heir.reopen("task", newLead)

		w.ok(errors.Join(log.Truncate(0), log.Close())) // it was in the middle of a write
		if err := task.Write(t.Context(), "d", nil); !errors.Is(err, persistence.ErrSuperseded) {
			t.Errorf("a late write gave %v", err)
		}
		_, _ = task.Dissolve("failed")
		task.Forget()
		lead.Close()
		heir.land(newTask)
		heir.land(newLead)
		equal(w, w.project(), files{"a": "old", "b": "lead", "c": "task"})
	})

	t.Run("at every step of a merge", func(t *testing.T) {
		url := server.NewDatabase()
		for step, paused := 0, true; paused; step++ {
			t.Run("", func(t *testing.T) { paused = pauseMerge(t, url, step) })
			if !paused && step < 5 {
				t.Errorf("a merge had only %d steps", step)
			}
		}
	})

	t.Run("leaves a running command behind", func(t *testing.T) {
		url := server.NewDatabase()
		bothWays(t, files{"gone": "x", "dir/hidden": "x", "stays": "x"}, func(w *world) { outliveCommand(w.failer.(*testing.T), w, url) })
	})
}

// pauseMerge has a node stop at one step of a merge, and go on after its heir has merged the fork and changed it again.
func pauseMerge(t *testing.T, url string, step int) (paused bool) {
	w := newWorld(t, files{"a": "old", "gone": "old"})
	old, lose := w.node(t, url)
	heir, _ := w.node(t, url)
	f := old.fork("lead", nil)
	old.run(f, "printf new > a; mkdir dir; printf new > dir/b; rm gone")
	want := files{"a": "new", "dir/b": "new"}
	old.checkpoint = func() {
		if step--; step != -1 {
			return
		}
		paused = true
		lose()
		taken := heir.reopen("lead", nil)
		heir.land(taken)
		equal(w, w.project(), want)
		// The old plan would fit these files again.
		later()
		heir.run(taken, "printf old > a; printf old > gone; rm -r dir")
		heir.land(taken)
		want = files{"a": "old", "gone": "old"}
	}
	_, _ = f.Merge(t.Context(), actors.MergeOptions{})
	equal(w, w.project(), want)
	return paused
}

func outliveCommand(t *testing.T, w *world, url string) {
	old, lose := w.node(t, url)
	heir, _ := w.node(t, url)
	id := filepath.Base(t.Name())
	f := old.fork(id, nil)
	old.run(f, "rm gone; rm -r dir; mkdir dir; printf new > dir/new; ln -s stays link; printf x > tool; chmod +x tool")
	signals, ended := t.TempDir(), make(chan struct{})
	go func() {
		defer close(ended)
		_ = f.Mount(t.Context(), w.overlay, func(m actors.Mount) error {
			m.Borrowed = append(m.Borrowed, signals)
			if !w.overlay {
				m.Upper = m.Dir
			}
			w.ok(os.Symlink(m.Upper, filepath.Join(signals, "upper")))
			_, err := w.runIn(m, "exec 3>> dir/new; : > began; until [ -e "+signals+"/go ]; do sleep 0.01; done; rm began; echo late >&3; echo late > late; rm stays")
			return err
		})
	}()
	for !exists(filepath.Join(signals, "upper", "began")) {
		select {
		case <-ended:
			t.Fatal("the command did not start")
		case <-time.After(layer.Tick):
		}
	}
	lose()
	taken := heir.reopen(id, nil)
	w.ok(os.WriteFile(filepath.Join(signals, "go"), nil, 0o600))
	<-ended
	equal(w, heir.run(taken, "rm -f began; test -x tool; readlink link; ls dir"), "stays\nnew\n")
	heir.land(taken)
	equal(w, w.project(), files{"dir/new": "new", "stays": "x", "tool": "x"})
}
