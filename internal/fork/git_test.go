package fork

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

func TestGitWorksInEveryForkAndDisturbsNothing(t *testing.T) {
	const state = "git status --porcelain; git symbolic-ref HEAD; git rev-parse HEAD; git stash list; git ls-files -s"
	for layout, enter := range map[string]string{"plain": ".", "subfolder": "sub/deep", "worktree": "../linked", "both": "../linked/sub/deep"} {
		t.Run(layout, func(t *testing.T) {
			bothWays(t, files{"a": "old\n", "sub/deep/a": "old\n", "other": "x\n"}, func(w *world) {
				w.commitAll()
				w.user("git worktree add -q ../linked")
				w.dir = filepath.Join(w.dir, enter)
				w.user("echo staged > staged; git add staged")
				before := w.user(state)
				lead := w.fork("lead", nil)
				w.write(lead, "a", "new\n")
				for _, strategy := range []config.Strategy{config.ReadOnly, config.CopyOnWrite, config.FullCopy, config.NamedBranch} {
					f := w.openSpec(w.spec(string(strategy), lead, strategy))
					out := w.run(f, "git log --format=%s; git diff --name-only | wc -l | xargs; git diff | tail -2; git diff --cached --relative --name-only")
					equal(w, out, "first\n1\n-old\n+new\nstaged\n")
					if strategy != config.ReadOnly {
						w.run(f, "git status; git stash -q; git stash pop -q; echo x > "+string(strategy))
						equal(w, w.land(f).Files, []string{string(strategy)})
						w.run(f, "echo y > "+string(strategy)+"; git add .; git commit -qm mine")
						equal(w, w.run(f, "git log -1 --format=%s"), "mine\n")
						w.contains(w.try(f).NeedsApproval, "HEAD")
					}
				}
				equal(w, w.user(state), before)
			})
		})
	}
}

func TestNamedBranchHoldsTheTasksWorkAlone(t *testing.T) {
	bothWays(t, files{"a": lines, "gone": "x", "mine": "committed", ".gitignore": "*.log\n"}, func(w *world) {
		w.commitAll()
		w.user("git branch aetheel/task; printf '#!/bin/sh\ntouch hooked' > .git/hooks/reference-transaction; chmod +x .git/hooks/*")
		w.save("a", edited("three", "user"))
		w.save("mine", "uncommitted")
		f := w.openSpec(w.spec("task", nil, config.NamedBranch))
		w.edit(f, "a", "one", "task")
		w.write(f, "x.log", "log")
		w.run(f, `rm gone; echo -n run > 'a "b'; chmod +x 'a "b'; ln -s a link`)
		equal(w, w.land(f).Branch, "aetheel/task-2")
		equal(w, w.user("git show aetheel/task-2:a"), edited("one", "task"))
		equal(w, w.user("git diff --summary main aetheel/task-2"),
			" create mode 100755 \"a \\\"b\"\n delete mode 100644 gone\n create mode 120000 link\n")
		equal(w, w.user("git rev-list --count aetheel/task-2; git rev-list --count aetheel/task; git diff --cached"), "2\n1\n")
		equal(w, w.project(), files{
			"a": edited("one", "task", "three", "user"), `a "b`: "run", "mine": "uncommitted", ".gitignore": "*.log\n", "x.log": "log",
		})
	})
}

func TestABranchThatTheUserCheckedOutIsNotMoved(t *testing.T) {
	w := newWorld(t, files{"a": "a"})
	w.commitAll()
	f := w.openSpec(w.spec("task", nil, config.NamedBranch))
	w.user("git checkout -q aetheel/task")
	w.write(f, "b", "b")
	equal(w, w.land(f).Branch, "aetheel/task-2")
	equal(w, w.user("git status --porcelain; git show aetheel/task-2:b"), "?? b\nb")
}

func TestNamedBranchInARepositoryWithNoCommits(t *testing.T) {
	w := newWorld(t, nil)
	w.user("git init -q")
	f := w.openSpec(w.spec("task", nil, config.NamedBranch))
	w.write(f, "a", "a")
	equal(w, w.user("git show "+w.land(f).Branch+":a"), "a")
}

func TestFullCopyDoesNotFollowItsParent(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		f := w.openSpec(w.spec("copy", nil, config.FullCopy))
		w.save("a", edited("three", "user"))
		child := w.fork("child", f)
		equal(w, w.run(child, "cat a; sed -i s/one/copy/ a"), lines)
		w.land(child)
		equal(w, w.dissolve(f, "done"), []string{"a"})
		_, err := w.Merge(w.Context(), w.dir, "copy", actors.MergeOptions{})
		w.ok(err)
		equal(w, w.project(), files{"a": edited("one", "copy", "three", "user")})
	})
}

func TestIgnoredFilesAndGitAreLeftOut(t *testing.T) {
	for _, enter := range []string{".", "sub"} {
		bothWays(t, files{".gitignore": "build/\n*.log\n", "sub/a": "a"}, func(w *world) {
			w.commitAll()
			w.dir = filepath.Join(w.dir, enter)
			w.user("echo old > tracked.log; git add -f tracked.log")
			lead := w.fork("lead", nil)
			f := w.fork("task", lead)
			w.write(f, "wanted.log", "x")
			w.run(f, `mkdir -p build/deep new/.GIT; echo x | tee build/deep/x x.log tracked.log new/a.o new/.GIT/x new/:a
				echo '*.o' > new/.gitignore; mkdir -p .git/hooks; echo x > .git/hooks/pre-commit`)
			merged := []string{"new/.gitignore", "new/:a", "tracked.log", "wanted.log"}
			equal(w, w.land(f), actors.Merge{Files: merged, LeftOut: []string{"build", "new/.GIT", "new/a.o", "x.log"}})
			equal(w, w.land(lead), actors.Merge{Files: merged})
			equal(w, exists(filepath.Join(w.dir, ".git/hooks/pre-commit")), false)
		})
	}
}

func TestRiskyChangesNeedApprovalOnce(t *testing.T) {
	for command, reason := range map[string]string{
		"echo x > aetheel.toml":                                 "aetheel.toml",
		"mkdir .Aetheel; echo x > .Aetheel/x":                   ".Aetheel/x",
		"mkdir -p .claude/agents; echo x > .claude/agents/a.md": ".claude/agents/a.md",
		"ln -s d .claude":                                       ".claude",
		"git stash -q":                                          "stash",
		"git checkout -qb other; echo x > a":                    "HEAD",
		"git reset -q --hard":                                   "uncommitted changes: a",
		"git checkout -q .":                                     "uncommitted changes: a",
		"echo more >> a":                                        "",
		"rm untracked":                                          "untracked",
		"rm x.log":                                              "x.log",
		"rm -r d; mkdir .claude; echo x > .claude/notes":        "",
	} {
		t.Run(reason, func(t *testing.T) {
			bothWays(t, files{"a": "a", "d/b": "b", ".gitignore": "*.log", "x.log": "x"}, func(w *world) {
				w.commitAll()
				w.user("echo edit > a; echo x > untracked")
				before := w.project()
				lead := w.fork("lead", nil)
				f := w.fork("task", lead)
				w.run(f, command)
				if reason == "" {
					w.land(f)
					w.land(lead)
					return
				}
				w.contains(w.try(f).NeedsApproval, reason)
				equal(w, w.contents(lead), before)
				want := w.contents(f)
				_, err := f.Merge(w.Context(), actors.MergeOptions{Approved: true})
				w.ok(err)
				w.restart()
				w.land(w.fork("lead", nil))
				equal(w, w.project(), want)
			})
		})
	}
}

func TestAnApprovalCoversOnlyTheVersionApproved(t *testing.T) {
	w := newWorld(t, nil)
	lead := w.fork("lead", nil)
	f := w.fork("task", lead)
	w.write(f, "aetheel.toml", "approved")
	_, err := f.Merge(w.Context(), actors.MergeOptions{Approved: true})
	w.ok(err)
	w.edit(lead, "aetheel.toml", "approved", "something else")
	w.contains(w.try(lead).NeedsApproval, "aetheel.toml")
}

func TestARepositoryThatIgnoresTheProjectDoesNotCount(t *testing.T) {
	bothWays(t, files{".gitignore": "*\n!.gitignore\n", "sub/a": "a"}, func(w *world) {
		w.commitAll()
		w.dir = filepath.Join(w.dir, "sub")
		f := w.fork("task", nil)
		w.run(f, "mv a b")
		equal(w, w.land(f), actors.Merge{Files: []string{"a", "b"}})
	})
}

func TestOnlyACommandThatRevertsTheUsersWorkNeedsApproval(t *testing.T) {
	for _, c := range []struct {
		name, user, command string
		asks                bool
	}{
		{"to the index", "echo staged > a; git add a; echo more >> a", "git checkout -q a", true},
		{"a staged edit", "echo staged > a; git add a", "git reset -q --hard", true},
		{"a staged new file", "echo new > n; git add n", "git reset -q --hard", true},
		{"a deletion", "rm a", "git checkout -q a", true},
		{"with other line ends", "echo more >> a", "git -c core.autocrlf=true checkout -q a", true},
		{"its own edit", "", "echo x >> a; git checkout -q a; echo x > n", false},
		{"line ends alone", "", `printf 'old\r\n' > a`, false},
	} {
		for _, enter := range []string{".", "sub"} {
			t.Run(c.name, func(t *testing.T) {
				w := newWorld(t, files{"a": "old\n", "sub/a": "old\n"})
				w.commitAll()
				w.dir = filepath.Join(w.dir, enter)
				w.user(c.user)
				later()
				f := w.fork("task", nil)
				w.run(f, c.command)
				equal(w, strings.Contains(w.try(f).NeedsApproval, "uncommitted changes"), c.asks)
			})
		}
	}
	w := newWorld(t, files{"a": "old", "b": "old"})
	w.commitAll()
	w.save("a", "user")
	lead := w.fork("lead", nil)
	w.write(lead, "b", "lead")
	f := w.fork("task", lead)
	w.edit(f, "a", "user", "old")
	w.run(f, "git checkout -q b")
	w.land(f)
	w.land(lead)
	equal(w, w.project(), files{"a": "old", "b": "old"})
}

func TestIgnoredFilesMoveButAreNotRebuilt(t *testing.T) {
	start := files{
		".gitignore": "*.db\ndist/\nout/*\n", "web/a.js": "code", "web/local.db": "precious", "web/empty.db": "",
		"dist/app-1.js": "app", "dist/old/x": "x", "dist/index.html": "app-1", "out/old": "old",
	}
	for command, want := range map[string]actors.Merge{
		"mv web front; echo more >> front/local.db": {Files: strings.Fields("front/a.js front/empty.db front/local.db web/a.js web/empty.db web/local.db")},
		"mv web/local.db other.db":                  {Files: []string{"other.db", "web/local.db"}},
		"mv dist/app-1.js dist/app-2.js":            {Files: []string{"dist/app-1.js", "dist/app-2.js"}},
		"mv web/a.js b.js; cp b.js dist/b.js":       {Files: []string{"b.js", "web/a.js"}, LeftOut: []string{"dist/b.js"}},
		"rm out/*; echo new > out/new":              {LeftOut: []string{"out/new", "out/old"}},
		"rm -r dist; mkdir dist; printf app > dist/app-2.js; echo app-2 > dist/index.html; echo x > web/a.js": {Files: []string{"web/a.js"}},
	} {
		bothWays(t, start, func(w *world) {
			w.commitAll()
			lead := w.fork("lead", nil)
			f := w.fork("task", lead)
			w.run(f, command)
			shown := w.contents(f)
			got, err := f.Merge(w.Context(), actors.MergeOptions{Approved: strings.HasPrefix(command, "mv")})
			w.ok(err)
			if equal(w, got.Files, want.Files); want.LeftOut != nil {
				equal(w, got.LeftOut, want.LeftOut)
			}
			w.land(lead)
			after := maps.Clone(start)
			for _, name := range want.Files {
				delete(after, name)
				if text, ok := shown[name]; ok {
					after[name] = text
				}
			}
			equal(w, w.project(), after)
		})
	}
}

func TestIgnoreRulesHoldWithoutARepository(t *testing.T) {
	bothWays(t, files{".gitignore": "__pycache__/\n"}, func(w *world) {
		forks := map[string]actors.Fork{"a": w.fork("a", nil), "b": w.fork("b", nil)}
		for name, f := range forks {
			w.run(f, "mkdir __pycache__ .cache; echo '*' > .cache/.gitignore; echo "+name+" | tee __pycache__/m.pyc .cache/v "+name)
		}
		for name, f := range forks {
			equal(w, w.land(f), actors.Merge{Files: []string{name}, LeftOut: []string{".cache", "__pycache__"}})
		}
	})
}

func TestGitStatusDoesNotFreezeTheIndex(t *testing.T) {
	for _, enter := range []string{".", "sub"} {
		bothWays(t, files{"a": "a", "sub/a": "a", ".env": "key", "sub/.env": "key"}, func(w *world) {
			w.commitAll()
			w.dir = filepath.Join(w.dir, enter)
			const status = "git status -s -- . :!.env :!sub"
			f := w.fork("task", nil)
			w.run(f, "touch a; git status")
			w.user("echo u > u; git add u; git commit -qm user")
			equal(w, w.run(f, status), "")
			w.run(f, "echo n > n; git add n")
			equal(w, w.run(f, status), "A  n\n")
		})
	}
}

func TestGitSeesAnEditThatOnlyTheIndexsTimeGivesAway(t *testing.T) {
	w := newWorld(t, files{"sub/a": "old\n", "other": "x"})
	w.user("touch -t 200001010000 sub/a")
	w.commitAll()
	w.user("touch -r sub/a .git/index; echo new > sub/a; touch -r .git/index sub/a")
	w.dir = filepath.Join(w.dir, "sub")
	equal(w, w.run(w.fork("task", nil), "git -c core.checkStat=minimal -c core.trustCtime=false diff --name-only"), "sub/a\n")
}

func TestGitDoesNotMissHiddenFilesInACopy(t *testing.T) {
	for _, c := range []struct{ enter, setup string }{
		{".", "git init -q"}, {"sub", "git init -q"}, {".", "git init -q --object-format=sha256"}, {".", "git init -q; git config index.version 4"},
	} {
		long := "sub/" + strings.Repeat("n", 200)
		bothWays(t, files{"a": "a", "sub/a": "a", long: "", ".env": "key", "sub/.env": "key", "sub/secrets/b": "key"}, func(w *world) {
			w.user(c.setup + "; git add -A; git commit -qm first")
			w.dir = filepath.Join(w.dir, c.enter)
			strategy := config.CopyOnWrite
			if w.overlay {
				strategy = config.FullCopy
			}
			f := w.openSpec(w.spec("task", nil, strategy))
			equal(w, w.run(f, "git diff; git fsck 2>&1 | grep -i index || true; echo x > a; git status -s"), " M a\n")
			equal(w, w.run(f, "git add -A; git status -s"), "M  a\n")
			equal(w, w.land(f).Files, []string{"a"})
		})
	}
}

func TestDeletingUncommittedWorkNeedsApproval(t *testing.T) {
	bothWays(t, files{".gitignore": "*.gz\n", "notes.txt": "committed\n"}, func(w *world) {
		w.commitAll()
		w.save("notes.txt", "uncommitted\n")
		later()
		f := w.fork("a", nil)
		w.run(f, "gzip notes.txt")
		if result := w.try(f); result.NeedsApproval == "" {
			w.Fatalf("both the file and its archive are gone: %+v", result)
		}
	})
}
