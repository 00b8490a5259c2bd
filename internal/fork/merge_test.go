package fork

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

func TestSeparateEditsMergeAndOverlappingOnesAreBothKept(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	lead := w.fork("lead", nil)
	first, second, third := w.fork("first", lead), w.fork("second", lead), w.fork("third", lead)
	w.edit(first, "a", "one", "first")
	w.edit(second, "a", "two", "second")
	w.edit(third, "a", "one", "third")
	w.write(third, "b", "b")
	w.save("a", edited("three", "user"))
	w.land(first)
	w.land(second)
	w.conflicts(third, "a")
	equal(w, w.dissolve(third, "conflict"), []string{"a", "b"})
	w.land(lead)
	equal(w, w.project(), files{"a": edited("one", "first", "two", "second", "three", "user")})
	diff, err := w.Diff(w.Context(), w.dir, "third")
	w.ok(err)
	w.contains(diff, "-one\n+third\n")
	w.contains(diff, "--- /dev/null\n+++ b/b\n")
}

func TestManyForksAndProcessesMergeAtOnce(t *testing.T) {
	var numbered strings.Builder
	for i := range 12 {
		fmt.Fprintf(&numbered, "line %d.\nbetween %d\n", i, i)
	}
	text := numbered.String()
	w := newWorld(t, files{"a": text})
	var group errgroup.Group
	for process := range 3 {
		other := *w
		other.Store = New(w.home, nil)
		t.Cleanup(func() { w.ok(other.Close()) })
		lead := other.fork(fmt.Sprint("lead", process), nil)
		for i := process * 4; i < process*4+4; i++ {
			child := other.fork(fmt.Sprint("child", i), lead)
			group.Go(func() error {
				old, err := fs.ReadFile(child, "a")
				next := strings.Replace(string(old), fmt.Sprintf("line %d.", i), fmt.Sprintf("edit %d.", i), 1)
				err = errors.Join(err, child.Seen("a", actors.Sight{Content: old}), child.Write(t.Context(), "a", []byte(next)))
				for _, f := range []actors.Fork{child, lead} {
					result, failed := f.Merge(t.Context(), actors.MergeOptions{})
					if err = errors.Join(err, failed); len(result.Conflicts) > 0 {
						return fmt.Errorf("%v", result.Conflicts)
					}
				}
				return err
			})
		}
	}
	w.ok(group.Wait())
	equal(w, w.project(), files{"a": strings.ReplaceAll(text, "line", "edit")})
}

func TestAStaleWriteKeepsTheUsersEditAcrossARestart(t *testing.T) {
	for _, style := range []struct{ bom, end string }{{"", "\n"}, {"\ufeff", "\r\n"}} {
		text := func(pairs ...string) string { return style.bom + strings.ReplaceAll(edited(pairs...), "\n", style.end) }
		w := newWorld(t, files{"a": text()})
		w.read(w.fork("lead", nil), "a")
		w.save("a", text("three", "user"))
		w.restart()
		lead := w.fork("lead", nil)
		w.write(lead, "a", text("one", "agent"))
		w.land(lead)
		w.write(lead, "a", text("one", "again"))
		w.land(lead)
		equal(w, w.project(), files{"a": text("one", "again", "three", "user")})
	}
}

func TestAWriteDoesNotReplaceAChildsWorkUnseen(t *testing.T) {
	w := newWorld(t, files{"read": lines, "unread": lines})
	lead := w.fork("lead", nil)
	w.read(lead, "read")
	child := w.fork("child", lead)
	w.edit(child, "read", "one", "child")
	w.edit(child, "unread", "one", "child")
	w.land(child)
	w.refused(lead, "read", lines)
	w.refused(lead, "read", edited("one", "lead"))
	w.write(lead, "read", edited("two", "lead"))
	w.edit(lead, "unread", "two", "lead")
	w.refused(lead, "unread", edited("two", "lead"))
	w.land(lead)
	want := edited("one", "child", "two", "lead")
	equal(w, w.project(), files{"read": want, "unread": want})
}

func TestAWriteAfterAnUndoDoesNotVanish(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	lead, want := w.fork("lead", nil), files{"a": edited("one", "lead"), "new": "x"}
	w.write(lead, "a", want["a"])
	w.write(lead, "new", want["new"])
	w.land(lead)
	w.undo()
	w.refused(lead, "a", want["a"])
	w.refused(lead, "new", want["new"])
	w.read(lead, "a")
	w.ok(lead.Seen("new", actors.Sight{Missing: true}))
	w.write(lead, "a", want["a"])
	w.write(lead, "new", want["new"])
	w.land(lead)
	equal(w, w.project(), want)
}

func TestACommandShowsTheAgentOnlyItsOwnChange(t *testing.T) {
	bothWays(t, files{"a": lines, "b": lines, "c": lines}, func(w *world) {
		lead := w.fork("lead", nil)
		for name := range w.project() {
			w.read(lead, name)
		}
		w.land(lead)
		w.save("a", edited("three", "user"))
		later()
		w.run(lead, "sed -i s/one/1/ a b; rm c")
		w.write(lead, "a", edited("one", "1", "two", "2"))
		w.write(lead, "b", edited("one", "other"))
		w.write(lead, "c", "anew")
		w.land(lead)
		equal(w, w.project(), files{"a": edited("one", "1", "two", "2", "three", "user"), "b": edited("one", "other"), "c": "anew"})
	})
}

func TestACommandKeepsWhatSiblingsAndTheParentChangedMeanwhile(t *testing.T) {
	bothWays(t, files{"edited": lines, "rewritten": lines, "replaced": lines, "touched": lines}, func(w *world) {
		lead := w.fork("lead", nil)
		sibling, f, careless := w.fork("sibling", lead), w.fork("task", lead), w.fork("careless", lead)
		w.read(f, "touched")
		w.read(f, "rewritten")
		w.read(careless, "replaced")
		w.run(sibling, "sed -i s/one/sibling/ edited replaced")
		w.land(sibling)
		w.edit(lead, "rewritten", "one", "lead")
		w.user("touch touched")
		w.run(f, fmt.Sprintf("sed -i s/three/task/ edited touched; printf '%s' > rewritten", edited("three", "task")))
		w.land(f)
		w.run(careless, "echo x > replaced")
		equal(w, w.aftermath(careless).Aside[0].Files, []string{"replaced"})
		w.land(careless)
		equal(w, w.contents(lead), files{
			"edited": edited("one", "sibling", "three", "task"), "rewritten": edited("one", "lead", "three", "task"),
			"replaced": edited("one", "sibling"), "touched": edited("three", "task"),
		})
	})
}

func TestWhatACommandDidMeetsWhatTheUserDid(t *testing.T) {
	start := files{"a": lines, "bin": "\x00one\n.\n.\ntwo\n", "d/b": "b", "d/e/c": "c"}
	const list = "find . | sort | xargs; cat a 2>/dev/null | xargs; find . -type f -perm -100"
	for _, c := range []struct{ name, before, command, after, conflict, want string }{
		{name: "both edit", command: "sed -i s/one/1/ a", after: "sed -i s/three/3/ a", want: "1 . .. two ... .... 3"},
		{name: "mode and text", command: "chmod +x a", after: "sed -i s/one/1/ a", want: "1 . .. two ... .... three\n./a\n"},
		{name: "same change", command: "rm a; echo x > n", after: "rm a; echo x > n", want: "./d/e/c ./n\n"},
		{name: "rename", command: "mv d f; mkdir empty", want: "./bin ./empty ./f ./f/b ./f/e ./f/e/c\n"},
		{name: "deleted folder gains a file", command: "rm -r d", after: "echo x > d/e/new", want: "./bin ./d ./d/e ./d/e/new\n"},
		{name: "emptied folder stays", command: "rm d/e/c", want: "./d/b ./d/e\n"},
		{name: "folder made again", command: "rm -r d; mkdir d; echo -n b > d/b", after: "echo x > d/b", want: "./d ./d/b\n"},
		{name: "touched only", before: "echo x >> a", command: "touch a bin; : >> d/b", after: "echo y > a", want: "\ny\n"},
		{name: "odd names", command: `echo x > "$(printf 'z\377')"; echo x > :y`, want: "./d/e/c ./z\xff\n"},
		{name: "edited in turn", before: "echo 4 >> a", command: "echo 5 >> a", want: "three 4 5"},
		{name: "stashed and popped", before: "sed -i s/two/2/ a", command: "sed -i s/one/1/ a", after: "sed -i s/2/two/ a", want: "1 . .. two"},
		{name: "moved twice", command: "mv a mine", after: "mv a yours", conflict: "a"},
		{name: "line moved twice", before: "seq 9 > a", command: "(echo 5; seq 9 | grep -v 5) > a", after: "(seq 9 | grep -v 5; echo 5) > a", conflict: "a"},
		{name: "database gains a journal", command: "echo x >> bin", after: "echo x > bin-wal", conflict: "bin"},
		{name: "journal of another database", command: "echo x > bin-wal", after: "echo x >> bin", conflict: "bin-wal"},
		{name: "deleted folder's file edited", command: "rm -r d", after: "echo x > d/e/c", conflict: "d/e/c"},
		{name: "edited and deleted", command: "echo x >> a", after: "rm a", conflict: "a"},
		{name: "created twice", command: "echo x > n", after: "echo y > n", conflict: "n"},
		{name: "binary", command: "sed -i s/one/1/ bin", after: "sed -i s/two/2/ bin", conflict: "bin"},
		{name: "two modes", command: "chmod 755 a", after: "chmod 600 a", conflict: "a"},
		{name: "file to link", command: "rm a; ln -s bin a", conflict: "a"},
		{name: "file to folder", command: "rm a; mkdir a; echo x > a/x", conflict: "a a/x"},
		{name: "folder to file", command: "rm -r d; echo x > d", conflict: "d"},
		{name: "link out", command: "ln -s ../x l; ln -s /etc d/l", conflict: "d/l l"},
		{name: "folder became a link", command: "echo x > d/n", after: "mv d f; ln -s f d", conflict: "d d/n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			bothWays(t, start, func(w *world) {
				lead := w.fork("lead", nil)
				f := w.fork("task", lead)
				later()
				w.user(c.before)
				w.run(f, c.command)
				w.user(c.after)
				w.run(f, "true")
				untouched := w.user(list)
				if c.conflict == "" {
					w.land(f)
					w.land(lead)
					w.contains(w.user(list), c.want)
					return
				}
				w.conflicts(f, strings.Fields(c.conflict)...)
				equal(w, w.land(lead), actors.Merge{})
				equal(w, w.user(list), untouched)
			})
		})
	}
}

func TestAnEditDuringTheMergeTakesItAllBack(t *testing.T) {
	w := newWorld(t, files{"a": "a", "b": "b"})
	f := w.fork("task", nil)
	w.write(f, "a", "A")
	w.write(f, "b", "B")
	w.checkpoint = func() {
		if w.project()["a"] == "A" {
			w.save("b", "user")
		}
	}
	w.conflicts(f, "b")
	equal(w, w.project(), files{"a": "a", "b": "user"})
	equal(w, w.contents(f), files{"a": "A", "b": "B"})
}

func TestBackgroundChildrenOutliveTheirParentsMerge(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		lead := w.fork("lead", nil)
		w.edit(lead, "a", "one", "lead")
		child := w.fork("child", lead)
		later()
		w.land(lead)
		w.run(child, "sed -i s/two/child/ a")
		w.land(child)
		w.land(lead)
		equal(w, w.project(), files{"a": edited("one", "lead", "two", "child")})
	})
}

func TestSettingAsideDoesNotLetAChildOverwriteTheUser(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		lead := w.fork("lead", nil)
		w.edit(lead, "a", "one", "lead")
		w.save("a", edited("one", "user"))
		child := w.fork("child", lead)
		stale := w.read(child, "a")
		w.conflicts(lead, "a")
		kept, err := lead.SetAside("aside", "conflict")
		w.ok(err)
		equal(w, kept, []string{"a"})
		w.run(child, fmt.Sprintf("printf '%s' | sed s/three/child/ > a", stale))
		w.land(child)
		w.land(lead)
		equal(w, w.project(), files{"a": edited("one", "user", "three", "child")})
		equal(w, w.list()[0], actors.ForkInfo{ID: "aside", Agent: "coding", Status: "conflict", Files: []string{"a"}})

		w.refused(lead, "a", stale)
	})
}

func TestAFolderThatACommandLockedStillMerges(t *testing.T) {
	bothWays(t, nil, func(w *world) {
		f := w.fork("task", nil)
		w.run(f, "mkdir d; printf a > d/a; printf z > z; chmod 000 d")
		w.land(f)
		equal(w, w.project(), files{"d/a": "a", "z": "z"})
		w.sweep()
	})
}

func TestAnEditDuringACommandIsNotOverwritten(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		f := w.fork("task", nil)
		w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) error {
			_, err := w.runIn(m, "sed -i s/one/task/ a")
			w.save("a", edited("three", "user"))
			return err
		}))
		w.conflicts(f, "a")
		equal(w, w.project(), files{"a": edited("three", "user")})
	})
}

func TestAChildWorksWhileItsParentsCommandRuns(t *testing.T) {
	bothWays(t, nil, func(w *world) {
		lead := w.fork("lead", nil)
		w.write(lead, "a", "a")
		child := w.fork("child", lead)
		w.during(lead, func() {
			w.run(child, "cp a b")
			equal(w, w.read(child, "b"), "a")
		})
		equal(w, w.land(child).Files, []string{"b"})
	})
}

func TestAFileDeletedDuringACommandDoesNotComeBack(t *testing.T) {
	bothWays(t, files{"a": lines, "b": lines, "both": "x", "d/c": lines, "earlier": "x"}, func(w *world) {
		w.patience = layer.Tick
		lead := w.fork("lead", nil)
		f, sibling := w.fork("task", lead), w.fork("sibling", lead)
		w.run(sibling, "rm b")
		w.run(f, "true")
		w.user("rm earlier")
		w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) error {
			_, err := w.runIn(m, "sed -i s/one/task/ a d/c; echo x >> b; rm both; echo x > earlier; echo x > d/new")
			w.user("rm -r a both d")
			w.land(sibling)
			return err
		}))
		w.conflicts(f, "a", "b", "both", "d/c")
	})
}

func TestACommandEditsWhatAChildHasMerged(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		lead := w.fork("lead", nil)
		w.run(lead, "cat a")
		child := w.fork("child", lead)
		w.edit(child, "a", "one", "child")
		w.land(child)
		w.run(lead, "sed -i s/child/both/ a")
		w.land(lead)
		equal(w, w.project(), files{"a": edited("one", "both")})
	})
}

func TestARequestCancelledWithoutChangesLeavesNoConflictForTheNext(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	lead := w.fork("lead", nil)
	w.run(lead, "ls")
	_, err := lead.SetAside("aside", "cancelled")
	w.ok(err)
	w.restart()
	w.save("a", edited("one", "user"))
	later()
	lead = w.fork("lead", nil)
	w.run(lead, "sed -i s/two/lead/ a")
	w.land(lead)
	equal(w, w.project(), files{"a": edited("one", "user", "two", "lead")})
}

func TestAnOldForkRemembersOnlyWhatItLastSaw(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	w.read(w.fork("lead", nil), "a")
	for request := range 20 {
		w.restart()
		lead := w.fork("lead", nil)
		for i := range 50 {
			w.ok(lead.Seen("b", actors.Sight{Content: fmt.Append(nil, request, i)}))
		}
	}
	log, err := os.ReadFile(filepath.Join(w.home, "forks", "lead", "seen.log"))
	w.ok(err)
	equal(w, strings.Count(string(log), "\n") < 200, true)
	w.save("a", edited("three", "user"))
	w.restart()
	lead := w.fork("lead", nil)
	w.write(lead, "a", edited("one", "lead"))
	w.land(lead)
	equal(w, w.project(), files{"a": edited("one", "lead", "three", "user")})
}

func TestAgentsOwnCommandsAreNoNewsToIt(t *testing.T) {
	bothWays(t, files{"a": "1\n2\n3\n4\n5\n", "made": "old\n"}, func(w *world) {
		f := w.fork("task", nil)
		w.read(f, "a")
		w.write(f, "a", "one\n2\n3\n4\n5\n")
		w.write(f, "new", "first\n")
		w.read(f, "made")
		w.user("rm made")
		w.run(f, "sed -i s/one/1/ a; rm new; echo again > made")
		w.write(f, "a", "one\n2\n3\n4\nfive\n")
		w.write(f, "new", "second\n")
		w.land(f)
		equal(w, w.project(), files{"a": "one\n2\n3\n4\nfive\n", "new": "second\n", "made": "again\n"})
	})
}

func TestLeftOutFileMustBeReadAgain(t *testing.T) {
	bothWays(t, files{".gitignore": "local\n", "local": "1\n2\n3\n4\n5\n"}, func(w *world) {
		f := w.fork("lead", nil)
		w.run(f, "sed -i s/1/one/ local")
		w.read(f, "local")
		equal(w, w.land(f).LeftOut, []string{"local"})
		equal(w, errors.Is(f.Write(w.Context(), "local", []byte("one\n2\n3\n4\nfive\n")), errUnseen), true)
	})
}

func TestMovingAnIgnoredFileNeedsNoApproval(t *testing.T) {
	bothWays(t, files{".gitignore": "*.db\n", "web/a": "a", "web/local.db": "data"}, func(w *world) {
		w.user("git init -q; git add -A")
		f := w.fork("task", nil)
		w.run(f, "mv web site")
		w.land(f)
		equal(w, w.project()["site/local.db"], "data")
	})
}
