package fork

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel/actors"
)

func typed(name, text string) string { return fmt.Sprintf("printf '%s' > %s", text, name) }

func TestARewriteFromMemoryKeepsWhatItDidNotKnow(t *testing.T) {
	for name, c := range map[string]struct {
		user, command, want string
		putBack, aside      bool
	}{
		"added line":        {user: "echo user >> a", command: typed("a", edited("one", "1")), want: edited("one", "1") + "user\n", putBack: true},
		"removed line":      {user: "sed -i /three/d a", command: typed("a", edited("one", "1")), want: edited("one", "1", "three\n", ""), putBack: true},
		"indentation":       {user: "sed -i 's/three/  &/' a", command: typed("a", edited("one", "1")), want: edited("one", "1", "three", "  three"), putBack: true},
		"blank line":        {user: "echo >> a", command: typed("a", edited("one", "1")), want: edited("one", "1") + "\n", putBack: true},
		"just as read":      {user: "echo user >> a", command: typed("a", lines), want: lines + "user\n", putBack: true},
		"clash":             {user: "sed -i s/one/user/ a", command: typed("a", edited("one", "1")), want: edited("one", "user"), aside: true},
		"moved away":        {user: "mv a b", command: typed("a", edited("one", "1")), aside: true},
		"edited":            {user: "echo user >> a", command: "sed -i s/three/3/ a", want: edited("three", "3") + "user\n"},
		"their line edited": {user: "echo 'need library // indirect' >> a", command: "sed -i 's, //.*,,' a", want: lines + "need library\n"},
		"a like line":       {user: "echo data >> a", command: typed("a", lines+"testdata\n"), want: lines + "data\n", aside: true},
		"made again":        {user: "cp a b; rm a", command: "cp b a", want: lines},
		"an old copy":       {user: "cp a b; echo user >> a", command: "cp b a", want: lines + "user\n", putBack: true},
		"deleted":           {user: "echo user >> a", command: typed("b", lines) + "; rm a", want: lines + "user\n", putBack: true},
		"sorted":            {user: "echo also >> a", command: "sort -o a a", want: ".\n..\n...\n....\nalso\none\nthree\ntwo\n"},
		"reformatted":       {user: `echo "f('x',y)" >> a`, command: `sed -i 's/^f.*/f(\n  "x",\n  y,\n);/' a`, want: lines + "f(\n  \"x\",\n  y,\n);\n"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, files{"a": lines}, func(w *world) {
				w.read(w.fork("lead", nil), "a")
				w.restart()
				w.user(c.user)
				lead := w.fork("lead", nil)
				w.run(lead, c.command)
				news := w.aftermath(lead)
				equal(w, []bool{news.PutBack != nil, news.Aside != nil}, []bool{c.putBack, c.aside})
				w.land(lead)
				equal(w, w.project()["a"], c.want)
				if c.aside {
					kept, err := w.Kept(w.dir, news.Aside[0].Fork)
					w.ok(err)
					w.contains(c.command, "'"+w.contents(kept)["a"]+"'")
				}
			})
		})
	}
}

func TestARewriteKeepsAChildsWorkUntilThatIsRead(t *testing.T) {
	bothWays(t, nil, func(w *world) {
		lead := w.fork("lead", nil)
		w.run(lead, typed("a", lines))
		child := w.fork("child", lead)
		w.edit(child, "a", "three", "child")
		w.land(child)
		for _, word := range []string{"first", "second"} {
			w.run(lead, typed("a", edited("one", word)))
			equal(w, w.aftermath(lead).PutBack, []string{"a"})
		}
		equal(w, w.read(lead, "a"), edited("one", "second", "three", "child"))
		w.run(lead, typed("a", lines))
		w.land(lead)
		equal(w, w.project(), files{"a": lines})
	})
}

func TestACommandThatWasRacedCanRunAgain(t *testing.T) {
	for race, want := range map[string]string{
		"echo user >> d/a":             "d\nuser\nagent\n",
		"mv d x; mv e d; mv x e":       "e\nagent\n",
		"mv d x; mv e d; echo > d/new": "e\nagent\n",
		"echo > d/new":                 "d\nagent\n",
	} {
		bothWays(t, files{"d/a": "d\n", "e/a": "e\n"}, func(w *world) {
			const script = "echo agent >> d/a"
			f := w.fork("task", nil)
			f.Commanding(script)
			w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) error {
				_, err := w.runIn(m, script)
				w.user(race)
				return err
			}))
			raced := w.aftermath(f).Aside != nil
			equal(w, raced, race != "echo > d/new")
			if raced {
				w.run(f, script)
				// After a swap, the kept version has lines that the new one lacks.
				equal(w, w.aftermath(f).Redone != nil, race == "echo user >> d/a")
			}
			w.land(f)
			equal(w, w.project()["d/a"], want)
		})
	}
}

func TestEditsRacingWithSavesAllMerge(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	f := w.fork("task", nil)
	for i := range 30 {
		var saved errgroup.Group
		saved.Go(func() error {
			_, err := shell(w.dir, "sed", "-i", fmt.Sprintf("$a user%d", i), "a")
			return err
		})
		w.edit(f, "a", "one", "one!")
		w.ok(saved.Wait())
		w.land(f)
	}
	w.contains(w.project()["a"], "one"+strings.Repeat("!", 30)+"\n")
	equal(w, strings.Count(w.project()["a"], "user"), 30)
}

func TestWhatAnAgentRecallsFollowsAMove(t *testing.T) {
	bothWays(t, files{"a": lines}, func(w *world) {
		f := w.fork("task", nil)
		w.read(f, "a")
		w.user("echo user >> a")
		w.run(f, "mv a b")
		w.run(f, typed("b", edited("one", "1")))
		w.land(f)
		equal(w, w.project(), files{"b": edited("one", "1") + "user\n"})
	})
}

func TestASourceStaysWhenItsTargetIsSetAside(t *testing.T) {
	bothWays(t, files{"whole": "1\n", "part": "2\n"}, func(w *world) {
		f := w.fork("task", nil)
		w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) error {
			_, err := w.runIn(m, "cat part >> whole; rm part")
			w.save("whole", "user\n")
			return err
		}))
		w.aftermath(f)
		w.land(f)
		equal(w, w.project(), files{"whole": "user\n", "part": "2\n"})
	})
}

func TestARetryThatFailsLeavesWhatWasSetAside(t *testing.T) {
	w := newWorld(t, files{"a": lines})
	f := w.fork("task", nil)
	w.read(f, "a")
	w.write(f, "draft", edited("one", "agent"))
	w.save("a", edited("one", "user"))
	var kept []actors.Aside
	for range 2 {
		w.run(f, "cat draft > a || true; rm -f draft")
		kept = append(kept, w.aftermath(f).Aside...)
		w.read(f, "a")
	}
	diff, err := w.Diff(w.Context(), w.dir, kept[0].Fork)
	w.ok(err)
	w.contains(diff, "+agent")
}

func TestAFileThatGrewIsDeletedAtTheSecondTry(t *testing.T) {
	w := newWorld(t, files{"log": lines, "other": lines})
	f := w.fork("task", nil)
	w.read(f, "log")
	w.user("echo more >> log")
	w.run(f, "rm log; gzip other")
	equal(w, w.aftermath(f).PutBack, []string{"log"})
	equal(w, w.land(f).Files, []string{"other", "other.gz"})
	w.run(f, "rm log")
	equal(w, w.aftermath(f).PutBack, []string{"log"})
	w.run(f, "rm log")
	equal(w, w.land(f).Files, []string{"log"})
}

func TestARacedMoveConflictsWithAnother(t *testing.T) {
	for _, during := range []string{"touch a", "mv a yours"} {
		bothWays(t, files{"a": lines}, func(w *world) {
			f := w.fork("task", nil)
			w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) error {
				_, err := w.runIn(m, "mv a mine")
				w.user(during)
				return err
			}))
			w.user("test -e yours || mv a yours")
			w.conflicts(f, "a")
		})
	}
}
