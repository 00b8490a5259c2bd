package fork

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/gofrs/flock"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/testenv"
)

func (w *world) holdOpen(name string) *os.File {
	file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_RDWR|os.O_APPEND, 0)
	w.ok(err)
	return file
}

func TestAFileInUseIsNotReplaced(t *testing.T) {
	w := newWorld(t, files{"log": lines, "other": lines})
	f := w.fork("task", nil)
	w.run(f, "sed -i s/one/1/ log other")
	program := w.holdOpen("log")
	w.contains(w.try(f).Conflicts[0].Reason, fmt.Sprintf("(process %d)", os.Getpid()))
	equal(w, w.project()["other"], lines)
	_, err := program.WriteString("later\n")
	w.ok(errors.Join(err, program.Close()))
	w.land(f)
	equal(w, w.project()["log"], edited("one", "1")+"later\n")

	lock := flock.New(filepath.Join(w.dir, "log"), flock.SetFlag(os.O_RDONLY))
	w.ok(lock.RLock())
	defer lock.Close()
	undone, err := w.Undo(w.Context(), w.dir)
	w.ok(err)
	equal(w, undone.Conflicts[0].Path, "log")
}

func TestALiveDatabaseIsLeftAlone(t *testing.T) {
	const sqlite = `/usr/bin/python3 -c 'import sqlite3; d = sqlite3.connect("app.db"); print(d.execute("%s").fetchall()); d.commit(); d.close()'`
	testenv.Need(t, "/usr/bin/python3")
	bothWays(t, nil, func(w *world) {
		app, err := sql.Open("sqlite", filepath.Join(w.dir, "app.db"))
		w.ok(err)
		defer app.Close()
		_, err = app.Exec("pragma journal_mode=wal; create table t(x); insert into t values(41)")
		w.ok(err)
		f := w.fork("task", nil)
		w.contains(w.run(f, fmt.Sprintf(sqlite, "select x from t")), "41")
		equal(w, w.aftermath(f), actors.Aftermath{})
		w.run(f, fmt.Sprintf(sqlite, "delete from t")+"; echo x > answer")
		equal(w, w.aftermath(f).Aside[0].Files[0], "app.db")
		equal(w, w.land(f).Files, []string{"answer"})
		_, err = app.Exec("insert into t values(42)")
		w.ok(errors.Join(err, app.Close()))
		w.contains(w.user(fmt.Sprintf(sqlite, "select sum(x) from t")), "83")
	})
}

func TestHalfAMoveNeverLands(t *testing.T) {
	for script, want := range map[string]string{
		"gzip d/data":                  "d/data.gz",
		"tar czf backup.gz d; rm -r d": "backup.gz",
		"mkdir out; gzip < d/data > out/data.z; rm d/data": "out/data.z",
		"mv d/data .env":              "d/data",
		"mkdir secrets; mv d secrets": "d/data",
	} {
		bothWays(t, files{".gitignore": "*.gz\nout/\n", "d/data": lines}, func(w *world) {
			f := w.fork("task", nil)
			w.run(f, script)
			w.land(f)
			equal(w, slices.Sorted(maps.Keys(w.project())), []string{".gitignore", want})
		})
	}
}

func TestAnUnreadableFileMerges(t *testing.T) {
	bothWays(t, nil, func(w *world) {
		f := w.fork("task", nil)
		w.run(f, "echo x > fixture; chmod 000 fixture")
		equal(w, w.list()[0].Files, []string{"fixture"})
		w.land(f)
		equal(w, w.user("stat -c %a fixture; chmod 600 fixture; cat fixture"), "0\nx\n")
	})
}

func TestForksAreListedWhenNothingCanBeWritten(t *testing.T) {
	w := newWorld(t, nil)
	f := w.fork("task", nil)
	w.run(f, "echo x > a")
	w.dissolve(f, "failed")
	trash := filepath.Join(w.home, "trash")
	w.ok(errors.Join(os.RemoveAll(trash), os.WriteFile(trash, nil, 0o600)))
	equal(w, w.list()[0].Files, []string{"a"})
	w.ok(os.Remove(trash))
}

func TestAnUndoThatRestoresNothingKeepsItsRecord(t *testing.T) {
	w := newWorld(t, files{"a": "old"})
	f := w.fork("task", nil)
	w.write(f, "first", "x")
	w.land(f)
	w.edit(f, "a", "old", "new")
	w.land(f)
	w.save("a", "old")
	_, err := w.Undo(w.Context(), w.dir)
	equal(w, err, ErrUndoneAlready)
	w.save("a", "new")
	equal(w, w.undo().Files, []string{"a"})
	w.ok(w.SkipUndo(w.Context(), w.dir))
	_, err = w.Undo(w.Context(), w.dir)
	equal(w, err, ErrNothingToUndo)
	equal(w, w.project(), files{"a": "old", "first": "x"})
}

// megabytes is what a folder takes on disk, with each linked file counted once.
func (w *world) megabytes(dir string) (n int) {
	_, err := fmt.Sscan(w.user("du -sm "+dir), &n)
	w.ok(err)
	return n
}

func TestLargeFilesAreStoredOnceAndKeepTheirHoles(t *testing.T) {
	bothWays(t, nil, func(w *world) {
		w.user("yes | head -c 70000000 > big")
		lead := w.fork("lead", nil)
		f := w.fork("task", lead)
		w.run(f, "echo x >> big; truncate -s 80M holes; echo x >> holes")
		w.land(f)
		w.land(lead)
		w.restart()
		w.sweep()
		equal(w, []bool{w.megabytes(w.home) < 75, w.megabytes(w.dir) < 75}, []bool{true, true})
		w.undo()
		w.sweep()
		equal(w, w.user("wc -c *"), "70000000 big\n")
		equal(w, w.megabytes(w.home) < 5, true)
	})
}

func TestUndoKeepsTheNewestWithinItsCap(t *testing.T) {
	w := newWorld(t, nil)
	w.maxUndo = 5 << 20
	f := w.fork("lead", nil)
	for _, name := range []string{"a", "b", "c"} {
		w.write(f, name, strings.Repeat(name, 2<<20))
		w.land(f)
		later()
	}
	w.undo()
	w.undo()
	_, err := w.Undo(w.Context(), w.dir)
	equal(w, err, ErrNothingToUndo)
}

func TestANamedBranchLeavesSubmodulesWhole(t *testing.T) {
	w := newWorld(t, files{"a": "a", "lib/b": "b"})
	w.user("cd lib; git init -q; git add b; git commit -qm lib")
	w.commitAll()
	f := w.openSpec(w.spec("task", nil, config.NamedBranch))
	w.edit(f, "lib/b", "b", "B")
	equal(w, w.land(f), actors.Merge{Files: []string{"lib/b"}, Uncommitted: []string{"lib/b"}})
	w.edit(f, "a", "a", "A")
	equal(w, w.land(f).Branch, "aetheel/task")
	w.contains(w.user("git ls-tree aetheel/task lib"), "160000 commit")
}

func TestACrashKeepsWhatACommandDidInACopy(t *testing.T) {
	w := newWorld(t, files{"a": lines, "b": "b"})
	w.commitAll()
	f := w.fork("task", nil)
	func() {
		defer func() { equal[any](w, recover(), crash{}) }()
		_ = f.Mount(w.Context(), false, func(m actors.Mount) error {
			_, err := w.runIn(m, "sed -i s/one/1/ a; rm b; printf c > c")
			w.ok(err)
			panic(crash{})
		})
	}()
	w.restart()
	w.sweep()
	w.land(w.fork("task", nil))
	equal(w, w.project(), files{"a": edited("one", "1"), "c": "c"})
}

func TestRevertingAFileInGitLFSNeedsApproval(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + layer.Content(0, []byte("old")).Sum + "\nsize 3\n"
	w := newWorld(t, files{"model": pointer})
	w.commitAll()
	w.save("model", "the user's")
	f := w.fork("task", nil)
	w.run(f, "printf old > model")
	w.contains(w.try(f).NeedsApproval, "throws away uncommitted changes: model")
}
