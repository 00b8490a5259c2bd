package claude_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestCancelLeavesNoProcessAndTheLeadGoesOn(t *testing.T) {
	w := newWorld(t)
	w.set(`engines.lead = "claude"`)
	w.claude.on("LINGER", subagent("general", "BELOW"), say("fresh answer"))
	w.claude.on("BELOW", bash(lingering))
	ticket := w.send(aetheel.Prompt{Text: "LINGER"})
	w.awaitLingering()
	if _, err := w.rt.Cancel(t.Context(), "talk"); err != nil {
		t.Fatal(err)
	}
	if result := w.wait(ticket); result.Status != agent.Cancelled || w.processes() != "" || events[actors.TaskEnded](w)[0].Status != agent.Cancelled {
		t.Errorf("%+v, and these are left: %s", w.events, w.processes())
	}
	w.claude.on("LINGER", say("fresh answer"))
	w.has(w.run("something else"), "fresh answer")
	w.has(w.claude.last("LINGER").Heard, "has cancelled a request", "something else")
}

func TestCancelledSubagentTakesNoFurtherStep(t *testing.T) {
	w := newWorld(t)
	cancelled := make(chan struct{})
	w.claude.on("ABOVE", func(asked) aetheeltest.Reply { // in the background
		return aetheeltest.Use("Agent", aetheeltest.Args{"subagent_type": "general", "description": "d", "prompt": "BELOW"})
	}, say("waiting"), say("it has gone"))
	w.claude.on("BELOW", func(asked) aetheeltest.Reply {
		reply := aetheeltest.Use("Bash", aetheeltest.Args{"command": "touch late.txt"})
		reply.After = cancelled
		return reply
	})
	ticket := w.send(aetheel.Prompt{Text: "@coder ABOVE"})
	w.until("both have called the model", func() bool {
		live, _ := w.rt.Inspect(t.Context(), "talk")
		return len(live.Tasks) == 2 && len(w.claude.took("BELOW")) == 1 && len(w.claude.took("ABOVE")) == 2
	})
	_, err := w.rt.Cancel(t.Context(), "t1-2")
	close(cancelled)
	w.has(w.wait(ticket).Text, "it has gone")
	if _, missing := os.Stat(filepath.Join(w.project, "late.txt")); err != nil || missing == nil || len(w.claude.took("BELOW")) != 1 {
		t.Errorf("%v, %v, %d calls", err, missing, len(w.claude.took("BELOW")))
	}
}

func TestDeadlineLeavesNoProcess(t *testing.T) {
	w := newWorld(t)
	w.define("coder", "engine: claude\ntimeout_seconds: 2")
	w.claude.on("LINGER", bash(lingering))
	if result := w.wait(w.send(aetheel.Prompt{Text: "@coder LINGER"})); result.Status != agent.TimedOut || w.processes() != "" {
		t.Errorf("%+v, and these are left: %s", result, w.processes())
	}
}

func TestBackgroundCommandDoesNotHoldTheTask(t *testing.T) {
	w := newWorld(t)
	w.claude.on("SERVE", func(asked) aetheeltest.Reply {
		return aetheeltest.Use("Bash", aetheeltest.Args{"command": lingering, "run_in_background": true})
	}, say("started"))
	if answer := w.run("@coder SERVE"); answer != "started" || w.processes() != "" {
		t.Errorf("%q, and these are left: %s", answer, w.processes())
	}
}

func TestWithNoSandboxItsCommandsEndWithIt(t *testing.T) {
	w := newWorld(t)
	w.set("sandbox.kind = \"none\"\ntools.allow = [\"Bash\"]")
	w.claude.on("LINGER", bash(`sleep 7000 & echo "it's" 'so'; exit 3`), bash("sleep $((7000+1))"))
	ticket := w.send(aetheel.Prompt{Text: "@coder LINGER"})
	w.awaitLingering()
	w.has(w.claude.last("LINGER").Last, "it's so", "code 3")
	if _, err := w.rt.Cancel(t.Context(), "talk"); err != nil {
		t.Fatal(err)
	}
	w.wait(ticket)
	w.until("no process is left", func() bool { return w.processes() == "" })
}

func TestKilledBinaryLeavesNoProcessAndResumesTheConversation(t *testing.T) {
	binary, err := testenv.Build(t.TempDir(), testenv.Aetheel)
	if err != nil {
		t.Fatal(err)
	}
	t.Run("on an overlay", func(t *testing.T) { killAndResume(newWorld(t), binary, lingering) })
	t.Run("in a copy", func(t *testing.T) {
		w := newWorld(t)
		w.set("sandbox.kind = \"none\"\ntools.allow = [\"Bash\"]")
		killAndResume(w, binary, "sleep $((7000+1))")
	})
}

func killAndResume(w *world, binary, linger string) {
	w.config()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(w.Context(), binary, args...)
		cmd.Dir = w.project
		for name, value := range w.env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return cmd
	}
	w.native.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coder", "task": "LONG job"}), aetheeltest.Echo)
	change := bash("echo once >> log.txt; echo remembered")
	w.claude.on("LONG", change, bash(linger))
	run := command("run", "go")
	if err := run.Start(); err != nil {
		w.Fatal(err)
	}
	w.awaitLingering()
	w.until("the CLI has recorded the first result", func() bool { // it writes a few times a second
		records, _ := filepath.Glob(filepath.Join(w.home, "claude", "*", "projects", "*", "*.jsonl"))
		text, _ := os.ReadFile(strings.Join(records, ""))
		return strings.Contains(string(text), `"content":"remembered"`)
	})
	_, _ = run.Process.Kill(), run.Wait()
	w.until("no process is left", func() bool { return w.processes() == "" })

	w.claude.on("LONG", func(asked) aetheeltest.Reply { return aetheeltest.Say("finished") })
	out, err := command("resume").CombinedOutput()
	w.has(string(out), "finished")
	heard := w.claude.last("LONG").Heard
	w.has(heard, "remembered", "cut off", "unknown")
	if err != nil || w.read("log.txt") != "once\n" || strings.Count(heard, "LONG job") != 1 {
		w.Errorf("%v, log %q, heard %s", err, w.read("log.txt"), heard)
	}
}
