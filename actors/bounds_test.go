package actors_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestTaskThatDoesNotFinishLeavesItsChangesInAKeptFork(t *testing.T) {
	for name, c := range map[string]struct {
		limit string
		end   script.Reply
	}{
		"refused":      {"", script.Fail(http.StatusBadRequest, "no")},
		"out of turns": {"max_turns: 2", use("Glob", args{"pattern": "*"})},
		"panic":        {"max_restarts: 0", use("Bomb", nil)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.tool("Bomb", true, func(context.Context, actors.Env) (string, error) { panic("boom") })
			w.agent("writer", "fork_strategy: copy_on_write\n"+c.limit)
			w.model.On("job", assign("writer", "edit"), script.Echo)
			w.model.On("edit", writeFile("a.txt", "half of it\n"), c.end)
			result := w.wait(w.send("job"))
			w.statuses("failed")
			if w.read("a.txt") != "" || !slices.Equal(result.UnmergedForks, []string{"t1-1"}) {
				t.Fatalf("a.txt is %q, and the result %+v", w.read("a.txt"), result)
			}
			diff, err := w.boot().forks.Diff(w.ctx, w.cfg.Project, "t1-1")
			w.must(err)
			w.has(diff, "+half of it")
		})
	}
}

func TestLongReportsFitTheParentHoweverTheyArrive(t *testing.T) {
	const window = 16_000
	parts := together(slices.Repeat([]script.Reply{background("part")}, 7)...)
	for name, call := range map[string]script.Reply{
		"in the background": parts,
		"joined":            together(parts, use("Join", nil)),
		"from a team":       use("Team", args{"pattern": "parallel", "agents": slices.Repeat([]string{"research"}, 7), "task": "part"}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.models(map[string]config.ModelSettings{"main": {ContextWindow: window}})
			w.model.As(scribe, script.Say("notes"))
			w.model.On("part", script.Say(strings.Repeat("detail\n", 3000)))
			var called atomic.Bool // a compaction sets the step back
			w.model.On("", script.Func(func(script.Request) script.Reply {
				if called.Swap(true) {
					return script.Say("seen")
				}
				return call
			}))
			w.run("lead")
			var heard strings.Builder
			for _, r := range w.model.All() {
				if heard.WriteString(r.Heard); len(r.Body) > window*3 {
					t.Errorf("a request of %d bytes", len(r.Body))
				}
			}
			w.has(heard.String(), "detail", `Read "journal:`)
		})
	}
}

func TestCancelledTaskThatAwaitsItsTurnAtTheProviderNeverCallsIt(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.cfg.Providers["mock"] = config.Provider{BaseURL: w.model.URL, MaxRequests: 1}
	w.model.On("job", script.Delegate("part 1", "part 2"), script.Echo)
	w.model.On("part", after(gate, script.Say("a-finding")))
	ticket := w.send("job")
	w.await("part", 1)
	waiting := map[string]string{"part 1": "t1-2", "part 2": "t1-1"}[w.last("part").Task]
	_, err := w.Cancel(w.ctx, waiting)
	w.must(err)
	close(gate)
	w.has(w.answer(ticket), "a-finding", waiting+" (general): cancelled")
	w.calls("part", 1)
}

func TestModelsThatPassAMessageRoundStopAtTheDefaultHopLimit(t *testing.T) {
	w := newWorld(t)
	next := map[string]string{"a": "b", "b": "c", "c": "a"}
	start := script.Reply{}
	for name := range next {
		w.agent(name, "")
		start = together(start, use("Delegate", args{"agent": name, "task": "<" + name + ">", "background": true}))
		// Each has a child that never ends, so it is there to be woken by a message.
		w.model.On("<"+name+">", background("linger"), script.Func(func(r script.Request) script.Reply {
			switch heard := strings.Count(r.Heard, "pass it on"); {
			case strings.Contains(r.Heard, "max_hops") && !strings.Contains(r.Body, "it has stopped"):
				return send("user", "it has stopped")
			case heard > strings.Count(r.Body, "pass it on")-heard:
				return send(next[name], "pass it on")
			}
			return script.Say("waiting")
		}))
	}
	w.cfg.Subagents.MaxConcurrent, w.cfg.Supervision.RepeatLimit = 6, 0
	w.model.On("linger", script.Hang)
	w.model.On("job", together(start, send("a", "pass it on")), script.Say("ok"))
	w.send("job")
	awaitEvent[actors.Message](w, 1)
	letters := slices.DeleteFunc(journal[agent.Heard](w), func(e recorded[agent.Heard]) bool { return e.event.Genre != agent.Letter })
	if len(letters) != config.Default().Subagents.MaxHops {
		t.Errorf("%d messages were passed", len(letters))
	}
}

func TestDenialBindsEveryLevel(t *testing.T) {
	w := newWorld(t)
	w.tool("Deploy", false, func(context.Context, actors.Env) (string, error) { t.Error("it ran"); return "", nil })
	w.cfg.Tools.Deny = []string{"Deploy"}
	for level := range 3 {
		w.model.On(fmt.Sprint("level ", level), together(use("Deploy", nil), script.Delegate(fmt.Sprint("level ", level+1))), script.Echo)
	}
	w.model.On("level 3", use("Deploy", nil), script.Echo)
	w.run("level 0")
	w.statuses("done done done")
}

func TestEachTaskSaysWhyItHasItsModel(t *testing.T) {
	for inherit, unnamed := range map[bool]string{true: "mock/chosen inherited", false: "mock/main default"} {
		w := newWorld(t)
		w.cfg.Subagents.InheritModel = inherit
		w.agent("pinned", "model: mock/own")
		w.agent("heir", "model: inherit")
		w.model.On("job", together(assign("pinned", "part"), assign("heir", "part"), script.Delegate("part")), script.Say("ok"))
		w.model.On("part", script.Say("ok"))
		_, err := w.boot().Runtime.Run(w.ctx, actors.Prompt{Conversation: "talk", Text: "job", Choices: actors.Choices{Model: "mock/chosen"}})
		w.must(err)
		snapshot, err := w.Inspect(w.ctx, "talk")
		w.must(err)
		var got []string
		for _, task := range snapshot.Tasks {
			got = append(got, task.Model+" "+task.ModelSource)
		}
		if want := []string{"mock/own named for the agent", "mock/chosen inherited", unnamed}; !slices.Equal(got, want) {
			t.Errorf("the tasks run on %q, want %q", got, want)
		}
	}
}
