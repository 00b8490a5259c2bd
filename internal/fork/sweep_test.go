package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

func (w *world) under(dir string) []string {
	w.Helper()
	found, err := names(filepath.Join(w.home, dir))
	w.ok(err)
	return found
}

// age makes it look as if no fork had been used, and no sweep run, for longer than the retention.
func (w *world) age() {
	past := time.Now().Add(-retention - time.Hour)
	for _, dir := range []string{"forks", "idle"} {
		for _, id := range w.under(dir) {
			w.ok(os.Chtimes(filepath.Join(w.home, dir, id), past, past))
		}
	}
	w.ok(os.RemoveAll(filepath.Join(w.home, "projects", "swept")))
}

// cutOff leaves a fork as a crash does just after its command has written a file.
func (w *world) cutOff(f actors.Fork, name string) {
	defer f.Close()
	defer func() { equal[any](w, recover(), crash{}) }()
	w.ok(f.Mount(w.Context(), true, func(m actors.Mount) error {
		w.ok(os.WriteFile(filepath.Join(m.Upper, name), nil, 0o644))
		panic(crash{})
	}))
}

func TestOnlyClosedForksWithoutChangesAreUnlistedAndSwept(t *testing.T) {
	w := newWorld(t, files{"a": "a", ".gitignore": "out\n"})
	w.commitAll()
	w.read(w.fork("idle", nil), "a")
	w.read(w.fork("recent", nil), "a")
	w.run(w.fork("built", nil), "echo > out")
	w.write(w.fork("changed", nil), "private", "x")
	w.cutOff(w.fork("cut", nil), "b")
	unforgotten, kept := w.fork("unforgotten", nil), w.fork("kept", nil)
	w.read(unforgotten, "a")
	_, err := unforgotten.Dissolve("done")
	w.ok(err)
	w.run(kept, "rm a")
	w.dissolve(kept, "failed")
	w.restart()
	w.read(w.fork("open", nil), "a")
	want := []actors.ForkInfo{
		{ID: "changed", Agent: "coding", Status: Live, Files: []string{"private"}}, {ID: "cut", Agent: "coding", Status: Live, Files: []string{}},
		{ID: "kept", Agent: "coding", Status: "failed", Files: []string{"a"}}, {ID: "open", Agent: "coding", Status: Live, Files: []string{}},
	}
	equal(w, w.list(), want)
	w.sweep()
	equal(w, len(w.under("forks"))+len(w.under("idle")), 8)

	w.age()
	w.fork("recent", nil).Close()
	// The process that sweeps may work in another project, and hide other files.
	w.ok(New(w.home, func(name string) bool { return name == "private" }).Sweep(w.Context()))
	equal(w, w.under("forks"), []string{"changed", "cut", "kept", "open"})
	equal(w, w.under("idle"), []string{"recent"})
	equal(w, w.under("trash"), []string{mounted})
	equal(w, w.list(), want)
	equal(w, w.land(w.fork("cut", nil)).Files, []string{"b"})
}

func TestListingAndSweepingNeverTakeAForkFromItsTask(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	other := New(w.home, nil)
	for range 30 {
		f := w.fork("lead", nil)
		w.read(f, "a")
		f.Close()
		w.age()
		var group errgroup.Group
		group.Go(func() error { return other.Sweep(t.Context()) })
		group.Go(func() error { _, err := other.List(w.dir); return err })
		f = w.fork("lead", nil)
		w.write(f, "b", "b")
		w.ok(group.Wait())
		equal(w, w.list(), []actors.ForkInfo{{ID: "lead", Agent: "coding", Status: Live, Files: []string{"b"}}})
		f.Close()
		w.ok(w.Drop(w.dir, "lead"))
	}
}

func TestOpeningWaitsForASweepThatIsRemovingTheFork(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	w.run(w.fork("lead", nil), "true")
	w.restart()
	synctest.Test(t, func(t *testing.T) {
		var group errgroup.Group
		dir := filepath.Join(w.home, "forks", "lead")
		w.ok(ifClosed(dir, func() error {
			group.Go(func() error {
				f, err := w.Open(t.Context(), w.spec("lead", nil, config.CopyOnWrite))
				if err != nil {
					return err
				}
				defer f.Close()
				return f.Write(t.Context(), "b", nil)
			})
			synctest.Wait()
			return w.discard(dir)
		}))
		w.ok(group.Wait())
	})
	equal(w, w.list(), []actors.ForkInfo{{ID: "lead", Agent: "coding", Status: Live, Files: []string{"b"}}})
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestShortSweepsAddUp(t *testing.T) {
	w := newWorld(t, files{"keep/a": "a"})
	for i := range 100 {
		w.save(fmt.Sprintf("../home/trash/old/%d/%d", i%3, i), "")
	}
	w.user(`ln -s "$PWD/keep" ../home/trash/old/link; chmod 0 ../home/trash/old/1`)
	sweeps := 1
	for errors.Is(w.Sweep(&countdown{w.Context(), 20}), context.Canceled) && sweeps < 100 {
		sweeps++
	}
	equal(w, 3 < sweeps && sweeps < 100, true)
	equal(w, w.under("trash"), []string{mounted})
	equal(w, w.project(), files{"keep/a": "a"})
}

func TestTheTrashIsSweptAtTheStartMeanwhileAndAtTheEnd(t *testing.T) {
	w := newWorld(t, nil)
	synctest.Test(t, func(t *testing.T) {
		swept := func(wait func()) {
			w.save("../home/trash/old/a", "")
			wait()
			synctest.Wait()
			equal(w, w.under("trash"), []string{mounted})
		}
		var stop func()
		swept(func() { stop = w.KeepSwept(func(err error) { t.Error(err) }) })
		swept(func() { time.Sleep(sweepEvery) })
		swept(stop)

		// A sweep that cannot go on does not hold up the end.
		lock, err := share(t.Context(), filepath.Join(w.home, "trash"))
		w.ok(err)
		defer lock.Close()
		start := time.Now()
		w.KeepSwept(func(err error) { t.Error(err) })()
		equal(w, time.Since(start), lastMoment)
	})
}
