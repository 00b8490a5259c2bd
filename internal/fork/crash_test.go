package fork

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

const victimHome = "AETHEEL_TEST_VICTIM_HOME"

// beVictim merges a task into its lead and the lead into the project, undoes that, and kills itself at a checkpoint.
func beVictim(home string) {
	ctx, project, s := context.Background(), os.Args[1], New(home, nil)
	left, _ := strconv.Atoi(os.Args[2])
	s.checkpoint = func() {
		if left--; left < 0 {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		}
	}
	must := func(_ actors.Merge, err error) {
		if err != nil {
			panic(err)
		}
	}
	lead, err := s.Open(ctx, actors.ForkSpec{ID: "lead", Project: project, Strategy: config.CopyOnWrite})
	must(actors.Merge{}, err)
	task, err := s.Open(ctx, actors.ForkSpec{ID: "task", Parent: lead, Strategy: config.CopyOnWrite})
	must(actors.Merge{}, err)
	must(task.Merge(ctx, actors.MergeOptions{}))
	must(lead.Merge(ctx, actors.MergeOptions{}))
	must(s.Undo(ctx, project))
	os.Exit(0)
}

func TestAKillAtAnyStepLeavesAllOrNothing(t *testing.T) {
	before := files{"a": lines, "d/gone": "x"}
	after := files{"a": edited("one", "task"), "new/b": "b"}
	for step := 0; ; step++ {
		w := newWorld(t, before)
		w.run(w.fork("task", w.fork("lead", nil)), "sed -i s/one/task/ a; rm -r d; mkdir new; printf b > new/b")
		w.restart()
		victim := exec.Command(os.Args[0], w.dir, strconv.Itoa(step))
		victim.Env = []string{victimHome + "=" + w.home, "PATH=" + os.Getenv("PATH")}
		out, err := victim.CombinedOutput()
		equal(w, string(out), "")
		if err == nil {
			equal(w, step > 30, true)
			equal(w, w.project(), before)
			return
		}

		w.user("echo user >> a")
		before, after := maps.Clone(before), maps.Clone(after)
		before["a"] += "user\n"
		after["a"] += "user\n"
		lead := w.fork("lead", nil)
		task := w.fork("task", lead)
		now := w.project()
		if !maps.Equal(now, before) {
			equal(w, now, after)
		}
		equal(w, w.land(task).Files, []string{"a", "d/gone", "new/b"})
		again := len(w.land(lead).Files)
		if maps.Equal(now, after) {
			equal(w, again, 0)
		}
		if again > 0 || maps.Equal(now, after) { // Otherwise the undo had gone through.
			equal(w, w.project(), after)
			w.undo()
		}
		equal(w, w.user("ls -A"), "a\nd\n")
		equal(w, w.project(), before)
		w.nothingToUndo()
	}
}

func TestMergesKeepTheirScratchFilesInTheHome(t *testing.T) {
	w := newWorld(t, files{"a": lines, ".gitignore": "out\n"})
	f := w.fork("task", nil)
	w.edit(f, "a", "one", "task")
	w.run(f, "touch out")
	w.user("echo user >> a")
	t.Setenv("TMPDIR", filepath.Join(w.home, "missing")) // nothing would sweep what a kill left there
	equal(w, w.land(f).LeftOut, []string{"out"})
	equal(w, w.project()["a"], edited("one", "task")+"user\n")
}

// openUntilCheckpoint opens a fork, and starts again from what was on disk at the first checkpoint.
func (w *world) openUntilCheckpoint(spec actors.ForkSpec) {
	image := filepath.Dir(w.home) + "/image"
	w.ok(os.Mkdir(image, 0o700))
	w.checkpoint = sync.OnceFunc(func() { w.user(fmt.Sprintf("cp -a '%s' '%s/home'; cp -a . '%[2]s/project'", w.home, image)) })
	w.openSpec(spec)
	w.restart()
	for name, dir := range map[string]string{"home": w.home, "project": w.dir} {
		w.ok(os.RemoveAll(dir))
		w.ok(os.Rename(filepath.Join(image, name), dir))
	}
}

func TestACrashWhileContinuingLeavesNoSecondCopy(t *testing.T) {
	w := newWorld(t, files{})
	first := w.fork("first", nil)
	w.write(first, "a", "a")
	w.dissolve(first, "failed")
	spec := w.spec("second", nil, config.CopyOnWrite)
	spec.Continues = "first"
	w.openUntilCheckpoint(spec)
	second := w.openSpec(spec)
	equal(w, w.land(second).Files, []string{"a"})
	w.dissolve(second, "done")
	equal(w, len(w.list()), 0)
}

func TestACrashWhileBranchingLeavesOneBranch(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	w.commitAll()
	spec := w.spec("task", nil, config.NamedBranch)
	w.openUntilCheckpoint(spec)
	f := w.openSpec(spec)
	w.write(f, "b", "b")
	equal(w, w.land(f).Branch, "aetheel/task")
	equal(w, w.user("git for-each-ref --format='%(refname:short)'; git show aetheel/task:b"), "aetheel/task\nmain\nb")
}
