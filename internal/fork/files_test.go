package fork

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

func TestLayersMakeOneFileSystem(t *testing.T) {
	bothWays(t, files{"a": "a", "d/b": "b", "d/e/c": "c", "gone/x": "x"}, func(w *world) {
		lead := w.fork("lead", nil)
		w.run(lead, "rm -r gone d/e; mkdir d/e; echo -n new > d/e/new")
		child := w.fork("child", lead)
		w.write(child, "gone/y", "y")
		want := files{"a": "a", "d/b": "b", "d/e/new": "new", "gone/y": "y"}
		equal(w, w.contents(child), want)
		w.ok(fstest.TestFS(child, "a", "d/b", "d/e/new", "gone/y"))
		equal(w, w.run(child, "find . -type f | sort"), "./a\n./d/b\n./d/e/new\n./gone/y\n")
		w.land(child)
		w.land(lead)
		equal(w, w.project(), want)
	})
}

func TestForksCostNoDiskUntilUsed(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	lead := w.fork("lead", nil)
	reader := w.openSpec(w.spec("reader", lead, config.ReadOnly))
	equal(w, w.read(reader, "a"), "a")
	for _, f := range []actors.Fork{reader, lead} {
		equal(w, w.land(f), actors.Merge{})
		equal(w, w.dissolve(f, "done"), nil)
	}
	w.sweep()
	equal(w, exists(w.home), false)
}

func TestReadOnlyBindsDescendantsAndCommands(t *testing.T) {
	bothWays(t, files{"a": "a"}, func(w *world) {
		reader := w.openSpec(w.spec("reader", nil, config.ReadOnly))
		for _, f := range []actors.Fork{reader, w.fork("child", reader)} {
			equal(w, errors.Is(f.Write(w.Context(), "a", nil), fs.ErrPermission), true)
			w.run(f, "(echo x > a) 2>/dev/null || true")
			equal(w, w.run(f, "cat a"), "a")
			w.land(f)
		}
		equal(w, w.project(), files{"a": "a"})
	})
}

func TestParentIsUntouchedUntilTheMergeWhateverThePath(t *testing.T) {
	bothWays(t, files{"a": "a"}, func(w *world) {
		w.user(`ln -s "$PWD/a" absolute; ln -s .. up; echo -n out > ../outside`)
		f := w.fork("task", nil)
		for _, name := range []string{filepath.Join(w.dir, "a"), "../project/a", "up/project/a", "up/outside", "", "."} {
			if f.Write(w.Context(), name, []byte("leak")) == nil {
				w.Fatalf("wrote %q", name)
			}
		}
		w.write(f, "absolute", "by link")
		equal(w, w.read(f, "a"), "by link")
		if w.overlay {
			w.run(f, "echo by command > "+filepath.Join(w.dir, "a"))
		}
		equal(w, w.project(), files{"a": "a"})
		equal(w, w.user("cat ../outside"), "out")
	})
}

func TestLinksWorkAcrossLayers(t *testing.T) {
	bothWays(t, files{"d/a": "old"}, func(w *world) {
		w.user("ln -s d/new to-new; ln -s loop loop; mkfifo pipe")
		f := w.fork("task", nil)
		w.run(f, "ln -s d to-d")
		w.write(f, "to-d/new", "new")
		equal(w, w.read(f, "to-new"), "new")
		equal(w, w.read(f, "to-d/a"), "old")
		for _, name := range []string{"loop", "pipe", "d/a/b"} {
			if _, err := f.Open(name); err == nil || f.Write(w.Context(), name, nil) == nil {
				w.Fatalf("used %s", name)
			}
		}
		equal(w, w.land(f).Files, []string{"d/new", "to-d"})
	})
}

func TestHiddenFilesStayHiddenAndUnchanged(t *testing.T) {
	secret := files{".env": "key", "d/.env": "key", "d/a": "a", "secrets/b": "key"}
	bothWays(t, secret, func(w *world) {
		w.user("ln -s .env link; ln -s secrets folder")
		f := w.fork("task", nil)
		for _, name := range []string{".env", "d/.env", "secrets/b", "secrets/new", "link", "folder/b", "new/.env"} {
			_, err := f.Open(name)
			equal(w, errors.Is(err, fs.ErrPermission), true)
			equal(w, errors.Is(f.Write(w.Context(), name, nil), fs.ErrPermission), true)
		}
		entries, err := f.ReadDir(".")
		w.ok(err)
		equal(w, len(entries), 1)
		equal(w, w.run(f, "cat .env d/.env link secrets/b 2>/dev/null || true"), "")
		equal(w, w.land(f), actors.Merge{})

		w.run(f, "rm -rf d secrets 2>/dev/null || true; mkdir e; echo x > e/.env; echo -n x > e/x")
		equal(w, w.land(f), actors.Merge{Files: []string{"d/a", "e/x"}, LeftOut: []string{"e/.env"}})
		equal(w, w.project(), files{".env": "key", "d/.env": "key", "secrets/b": "key", "e/x": "x"})
	})
}

func TestHomeInsideTheProjectIsHidden(t *testing.T) {
	bothWays(t, files{"a": "a", "state/token": "key"}, func(w *world) {
		w.home = filepath.Join(w.dir, "state")
		w.restart()
		lead := w.fork("lead", nil)
		w.write(lead, "b", "b")
		child := w.fork("child", lead)
		equal(w, w.contents(child), files{"a": "a", "b": "b"})
		equal(w, w.run(child, "ls; echo c > c"), "a\nb\n")
		equal(w, w.land(child).Files, []string{"c"})
	})
}

func TestFileToolsCannotWriteGit(t *testing.T) {
	w := newWorld(t, files{".git/config": ""})
	w.user("ln -s .git link")
	f := w.fork("task", nil)
	for _, name := range []string{".git/config", ".GIT/hooks/x", "sub/.Git/x", "sub/.git", "link/config"} {
		equal(w, errors.Is(f.Write(w.Context(), name, nil), errGit), true)
	}
	w.write(f, ".gitignore", "")
}

func TestWriteKeepsTheMode(t *testing.T) {
	w := newWorld(t, files{"run": "old"})
	w.user("chmod 750 run")
	f := w.fork("task", nil)
	w.edit(f, "run", "old", "new")
	w.land(f)
	info, err := os.Stat(filepath.Join(w.dir, "run"))
	w.ok(err)
	equal(w, info.Mode(), 0o750)
}

// during calls do while a command is mounted on f.
func (w *world) during(f actors.Fork, do func()) {
	w.Helper()
	w.ok(f.Mount(w.Context(), true, func(actors.Mount) error { do(); return nil }))
}

func TestWaitingOnACommandRespectsTheContext(t *testing.T) {
	w := newWorld(t, nil)
	lead := w.fork("lead", nil)
	child, idle := w.fork("child", lead), w.fork("idle", lead)
	w.write(child, "a", "a")
	w.during(lead, func() {
		ctx, cancel := context.WithTimeout(w.Context(), layer.Tick)
		defer cancel()
		_, err := child.Merge(ctx, actors.MergeOptions{})
		equal(w, errors.Is(err, context.DeadlineExceeded), true)
		equal(w, errors.Is(lead.Write(ctx, "b", nil), context.DeadlineExceeded), true)
		w.land(idle)
	})
	w.land(child)
}

func TestAChildsCommandDelaysAMergeOnlySoLong(t *testing.T) {
	w := newWorld(t, nil)
	w.patience = layer.Tick
	lead := w.fork("lead", nil)
	w.write(lead, "a", "a")
	var layer string
	w.ok(w.fork("child", lead).Mount(w.Context(), true, func(actors.Mount) error {
		w.land(lead)
		w.sweep()
		found, err := filepath.Glob(filepath.Join(w.home, "trash", "*", "upper", "a"))
		equal(w, len(found), 1)
		layer = found[0]
		return err
	}))
	w.sweep()
	equal(w, exists(layer), false)
	equal(w, w.project(), files{"a": "a"})
}

func TestBadSpecsAreRefused(t *testing.T) {
	w := newWorld(t, nil)
	for _, id := range []string{"", ".", "..", "a/b", `a\b`, "-x", "a b", "a..b"} {
		_, err := w.Open(w.Context(), w.spec(id, nil, config.CopyOnWrite))
		w.contains(err.Error(), "not a valid fork id")
		w.contains(w.Drop(w.dir, id).Error(), "not a valid fork id")
	}
	_, err := w.Open(w.Context(), w.spec("task", nil, "other"))
	w.contains(err.Error(), "unknown strategy")
	_, err = w.Open(w.Context(), w.spec("task", nil, config.NamedBranch))
	w.contains(err.Error(), "git repository")
	spec := w.spec("task", nil, config.CopyOnWrite)
	spec.Written = true
	_, err = w.Open(w.Context(), spec)
	w.contains(err.Error(), "missing")
	equal(w, errors.Is(w.Drop(w.dir, "task"), ErrNotFound), true)
}

func TestWhiteoutsStayOutOfSightWhenTheirFolderGoes(t *testing.T) {
	bothWays(t, files{"d/a": "a", "d/b": "b"}, func(w *world) {
		f := w.fork("task", nil)
		child := w.fork("child", f)
		w.run(child, "rm d/a; echo > d/new")
		w.land(child)
		w.user("rm -r d")
		equal(w, w.run(f, "ls d; rm -r d"), "new\n")
	})
}

func TestOpenAgreesWithStatOnEveryName(t *testing.T) {
	start := files{"a": "a", "d/b": "b", "gone/c": "c", "anew/e": "e", "linked/b": "old", "secrets/f": "key", "../outside/g": "g"}
	bothWays(t, start, func(w *world) {
		w.user("ln -s ../outside out; ln -s d in; ln -s secrets s; mkfifo pipe")
		lead := w.fork("lead", nil)
		w.run(lead, "rm -r gone anew linked; mkdir anew; ln -s d linked")
		child := w.fork("child", lead)
		w.write(child, "a", "child")
		reader := w.openSpec(w.spec("reader", child, config.ReadOnly))
		for name, want := range (files{
			"a": "child", "d/b": "b", "in/b": "b", "linked/b": "b",
			"gone/c": "", "anew/e": "", "secrets/f": "", "s/f": "", "out/g": "", "../outside/g": "", "d/../a": "", "d//b": "",
		}) {
			text, err := fs.ReadFile(reader, name)
			_, statErr := fs.Stat(reader, name)
			equal(w, name+":"+string(text), name+":"+want)
			equal(w, errors.Unwrap(err), errors.Unwrap(statErr))
		}
	})
}
