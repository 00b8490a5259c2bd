package fork

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

func TestUnmergedChangesOutliveTheTaskItsParentAndASweep(t *testing.T) {
	for _, status := range []string{"done", "failed", "timed_out"} {
		bothWays(t, files{"a": lines, "gone": "x"}, func(w *world) {
			lead := w.fork("lead", nil)
			w.edit(lead, "a", "one", "lead")
			f := w.fork("task", lead)
			w.edit(f, "a", "two", "task")
			w.run(f, "rm gone")
			equal(w, w.dissolve(f, status), []string{"a", "gone"})
			w.land(lead)
			w.dissolve(lead, "done")
			w.restart()
			w.sweep()
			equal(w, w.list(), []actors.ForkInfo{{ID: "task", Agent: "coding", Status: status, Files: []string{"a", "gone"}}})

			want := files{"a": edited("one", "lead", "two", "task")}
			kept, err := w.Kept(w.dir, "task")
			w.ok(err)
			equal(w, w.run(w.openSpec(w.spec("reviewer", kept, config.ReadOnly)), "ls; cat a"), "a\n"+want["a"])
			_, err = w.Merge(w.Context(), w.dir, "task", actors.MergeOptions{})
			w.ok(err)
			equal(w, w.project(), want)
			equal(w, w.list(), []actors.ForkInfo{})
			equal(w, w.undo().Files, []string{"a", "gone"})
			equal(w, w.project(), files{"a": edited("one", "lead"), "gone": "x"})
		})
	}
}

func TestAnOpenForkIsLeftAloneByOtherProcesses(t *testing.T) {
	w := newWorld(t, nil)
	f := w.fork("task", nil)
	w.write(f, "a", "a")
	other := New(w.home, nil)
	_, merging := other.Merge(w.Context(), w.dir, "task", actors.MergeOptions{})
	_, opening := other.Open(w.Context(), w.spec("task", nil, config.CopyOnWrite))
	for _, err := range []error{merging, opening, other.Drop(w.dir, "task"), w.Drop(w.dir, "task")} {
		equal(w, errors.Is(err, ErrInUse), true)
	}
	equal(w, w.fork("task", nil), f)
	equal(w, w.list(), []actors.ForkInfo{{ID: "task", Agent: "coding", Status: Live, Files: []string{"a"}}})

	w.dissolve(f, "failed")
	elsewhere, err := other.List(t.TempDir())
	w.ok(err)
	equal(w, elsewhere, []actors.ForkInfo{})
	equal(w, errors.Is(other.Drop(t.TempDir(), "task"), errOtherProject), true)
	w.ok(other.Drop(w.dir, "task"))
	equal(w, w.list(), []actors.ForkInfo{})
}

func TestAHeldForkMergesIntoItsLiveParentLater(t *testing.T) {
	w := newWorld(t, nil)
	lead := w.fork("lead", nil)
	w.write(lead, "a", "a")
	f := w.fork("task", lead)
	w.write(f, "b", "b")
	w.dissolve(f, "held")
	kept, err := w.Kept(w.dir, "task")
	w.ok(err)
	equal(w, w.contents(kept), files{"a": "a", "b": "b"})
	f = w.fork("task", lead)
	w.land(f)
	w.dissolve(f, "done")
	equal(w, w.list(), []actors.ForkInfo{{ID: "lead", Agent: "coding", Status: Live, Files: []string{"a", "b"}}})
	equal(w, exists(filepath.Join(w.home, "forks", "task")), false)
}

func (w *world) continued(id, old string) actors.Fork {
	spec := w.spec(id, nil, config.CopyOnWrite)
	spec.Continues = old
	return w.openSpec(spec)
}

func TestContinuingRebasesAndMarkersDoNotLand(t *testing.T) {
	w := newWorld(t, files{"a": lines, "b": lines})
	old := w.fork("old", nil)
	w.edit(old, "a", "one", "task")
	w.edit(old, "b", "one", "task")
	w.save("a", edited("one", "user"))
	w.save("b", edited("three", "user"))
	w.dissolve(old, "conflict")

	w.continued("new", "old")
	w.restart()
	f := w.continued("new", "old")
	equal(w, f.Unresolved(), []string{"a"})
	w.contains(w.read(f, "a"), "\ntask\n=======\nuser\n>>>>>>> ")
	w.conflicts(f, "a")
	w.dissolve(f, "conflict")

	f = w.continued("newer", "new")
	w.conflicts(f, "a")
	w.write(f, "a", edited("one", "both"))
	w.land(f)
	w.dissolve(f, "done")
	equal(w, w.project(), files{"a": edited("one", "both"), "b": edited("one", "task", "three", "user")})
	equal(w, w.list(), []actors.ForkInfo{})
	equal(w, w.land(w.continued("last", "newer")), actors.Merge{})
}

func TestAContinuedTaskDoesNotWriteOverWhatCameMeanwhile(t *testing.T) {
	w := newWorld(t, files{"edited": lines, "read": lines})
	old := w.fork("old", nil)
	w.edit(old, "edited", "one", "task")
	w.read(old, "read")
	w.dissolve(old, "timed_out")
	w.user("sed -i s/three/user/ edited read")
	later()
	f := w.continued("new", "old")
	for name := range w.project() {
		w.write(f, name, edited("one", "task", "two", "more"))
	}
	w.land(f)
	want := edited("one", "task", "two", "more", "three", "user")
	equal(w, w.project(), files{"edited": want, "read": want})
}

func TestContinuingKeepsAVersionThatCannotBeCarriedOver(t *testing.T) {
	w := newWorld(t, files{"bin": "\x00old"})
	old := w.fork("old", nil)
	w.edit(old, "bin", "old", "task")
	w.save("bin", "\x00user")
	w.dissolve(old, "conflict")
	f := w.continued("new", "old")
	equal(w, f.Unresolved(), []string{"bin"})
	equal(w, w.read(f, "bin"), "\x00user")
	kept, err := w.Kept(w.dir, "old")
	w.ok(err)
	equal(w, w.read(kept, "bin"), "\x00task")
}

func TestContinuingDoesNotLaunderAMovedStash(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	w.commitAll()
	w.save("a", "uncommitted")
	old := w.fork("old", nil)
	w.run(old, "git stash -q")
	w.dissolve(old, "refused")
	w.contains(w.try(w.continued("new", "old")).NeedsApproval, "stash")
}

func (w *world) undo() actors.Merge {
	w.Helper()
	result, err := w.Undo(w.Context(), w.dir)
	w.ok(err)
	return result
}

func (w *world) nothingToUndo() {
	w.Helper()
	_, err := w.Undo(w.Context(), w.dir)
	equal(w, errors.Is(err, ErrNothingToUndo), true)
}

func TestUndoGoesBackARequestAtATimeAndKeepsLaterEdits(t *testing.T) {
	w := newWorld(t, files{"a": lines, "x": "x"})
	w.nothingToUndo()
	lead := w.fork("lead", nil)
	for _, step := range [][2]string{
		{"first", "sed -i s/one/1/ a"}, {"second", "sed -i s/two/2/ a; rm x"}, {"second", "sed -i s/2/22/ a; mkdir -p x/y; echo z > x/y/z"},
	} {
		w.run(lead, step[1])
		_, err := lead.Merge(w.Context(), actors.MergeOptions{Request: step[0]})
		w.ok(err)
	}
	w.user("sed -i s/three/user/ a; echo mine > x/y/z")
	before := w.project()
	equal(w, len(w.undo().Conflicts) > 0, true)
	equal(w, w.project(), before)

	w.user("echo z > x/y/z")
	w.undo()
	equal(w, w.project(), files{"a": edited("one", "1", "three", "user"), "x": "x"})
	w.undo()
	equal(w, w.project(), files{"a": edited("three", "user"), "x": "x"})
	w.nothingToUndo()
}

func TestSweepForgetsOnlyOldRequests(t *testing.T) {
	w := newWorld(t, nil)
	lead := w.fork("lead", nil)
	for _, name := range []string{"old", "new"} {
		w.write(lead, name, "x")
		_, err := lead.Merge(w.Context(), actors.MergeOptions{Request: name})
		w.ok(err)
	}
	past := time.Now().Add(-retention - time.Hour)
	w.ok(os.Chtimes(filepath.Join(w.home, "projects", key(w.dir), "undo", key("old")), past, past))
	w.sweep()
	left, err := names(filepath.Join(w.home, "trash"))
	w.ok(err)
	equal(w, left, []string{mounted})
	equal(w, w.undo().Files, []string{"new"})
	w.nothingToUndo()
}

func TestMarkersDoNotLandUnderAnotherName(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	old := w.fork("old", nil)
	w.edit(old, "a", "one", "task")
	w.save("a", edited("one", "user"))
	w.dissolve(old, "conflict")
	f := w.continued("new", "old")
	w.run(f, "mv a b")
	w.conflicts(f, "b")
}

func TestContinuingOnACopyOfTheSameChangesKeepsThem(t *testing.T) {
	w := newWorld(t, nil)
	lead := w.fork("lead", nil)
	w.write(lead, "a", "a")
	spec := w.spec("new", w.openSpec(w.spec("copy", lead, config.FullCopy)), config.CopyOnWrite)
	_, err := lead.SetAside("aside", "conflict")
	w.ok(err)
	spec.Continues = "aside"
	w.openSpec(spec)
	equal(w, w.list()[0], actors.ForkInfo{ID: "aside", Agent: "coding", Status: "conflict", Files: []string{"a"}})
}
