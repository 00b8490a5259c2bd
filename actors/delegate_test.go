package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestStuckChildHoldsUpNobody(t *testing.T) {
	w := newWorld(t)
	w.tool("Stick", true, func(ctx context.Context, _ actors.Env) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	w.model.On("job", script.Delegate("stuck", "fine"), parrot)
	w.model.On("stuck", use("Stick", nil))
	w.model.On("fine", script.Say("fine-result"))
	job := w.send("job")
	awaitEvent[actors.TaskEnded](w, 1)
	w.has(w.run("are you there?"), "are you there?", "fine-result")
	w.statuses("running done")

	_, err := w.Cancel(w.ctx, "t1-1")
	w.must(err)
	w.has(w.answer(job), "t1-1 (general): cancelled")
}

func TestDeadlineEndsATaskWithWhatItHad(t *testing.T) {
	w := newWorld(t)
	w.agent("hasty", "timeout_seconds: 2")
	w.model.On("job", assign("hasty", "dig"), use("Delegate", args{"task": "go on", "continue": "t1-1"}), script.Echo)
	w.model.On("dig", script.Reply{Text: "half-way finding", Calls: use("Glob", args{"pattern": "*"}).Calls}, script.Func(func(r script.Request) script.Reply {
		if strings.Contains(r.Last, "go on") {
			return script.Say("the rest")
		}
		return script.Hang
	}))
	result := w.wait(w.send("job"))
	w.has(result.Text, "timed_out", "timeout_seconds", "half-way finding", "the rest")
	w.statuses("timed_out done")
	if !slices.Equal(result.FailedTasks, []string{"t1-1"}) {
		t.Errorf("failed tasks: %v", result.FailedTasks)
	}
}

func TestSilentStreamIsATimeout(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.IdleTimeout = 1
	w.model.On("job", script.Delegate("quiet"), script.Echo)
	w.model.On("quiet", script.Hang)
	w.has(w.run("job"), "timed_out", "idle_timeout_seconds")
	w.statuses("timed_out")
}

func TestToolThatIgnoresItsDeadlineIsLeftBehind(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	defer close(release)
	w.tool("Deaf", false, func(context.Context, actors.Env) (string, error) { <-release; return "late", nil })
	w.tools[0].Timeout = time.Millisecond
	w.model.On("", use("Deaf", nil), script.Echo)
	w.has(w.run("job"), "timed out", "unknown")
}

// However a cancellation falls among spawns, nothing lives on or asks the model anything new.
func TestCancelRacesWithSpawning(t *testing.T) {
	for calls := 1; calls <= 24; calls += 3 {
		t.Run(fmt.Sprint("after ", calls), func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Subagents.MaxConcurrent = 50
			w.model.On("", together(background("a"), background("b"), background("c")), script.Hang)
			ticket := w.send("job")
			w.await("", calls)
			w.must(w.Withdraw(w.ctx, ticket))
			thoughts, started := len(journal[agent.Think](w)), len(journal[actors.TaskStarted](w))
			w.wait(ticket)
			w.idle()
			if ended := len(journal[actors.TaskEnded](w)); ended != started || len(journal[agent.Think](w)) != thoughts || len(w.model.All()) > thoughts {
				t.Errorf("%d of %d tasks ended; %d calls were made, and %d begun before the cancellation", ended, started, len(w.model.All()), thoughts)
			}
		})
	}
}

func TestResultWakesAnIdleOrReplacedParent(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		w, gate := newWorld(t), make(chan struct{})
		w.model.On("job", background("slow"), script.Say("started"), parrot)
		w.model.On("slow", after(gate, script.Say("late-finding")))
		ticket := w.send("job")
		awaitEvent[agent.Say](w, 1)
		if replaced {
			ticket = w.boot().resume()
		}
		close(gate)
		w.has(w.answer(ticket), "late-finding")
		w.calls("job", 3)
	}
}

func TestIdleConversationLeavesMemory(t *testing.T) {
	w := newWorld(t)
	w.model.On("", parrot)
	w.run("first words")
	w.idle()
	if _, resident := w.Peek("talk"); resident {
		t.Error("it is still in memory")
	}
	w.has(w.run("second words"), "first words")
}

func TestEndlessSpawningMeetsTheDefaultLimits(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Delegate("a", "b", "c", "d", "e", "f", "g"), script.Say("enough"))
	w.run("job")
	if n := len(journal[actors.TaskStarted](w)); n != 200 {
		t.Errorf("%d tasks started", n)
	}
	var refusals strings.Builder
	for _, e := range journal[agent.Returned](w) {
		refusals.WriteString(e.event.Text)
	}
	w.has(refusals.String(), "subagents.max_tasks", "subagents.max_depth")
}

func TestSpendIsChargedToTheRequestAndCapped(t *testing.T) {
	w := newWorld(t)
	costly := func(r script.Reply) script.Reply { r.Usage = script.Usage{Input: 1_000_000, Output: 1}; return r }
	w.model.On("", costly(script.Delegate("a", "b")), costly(script.Say("enough")))
	w.cfg.Subagents.MaxConcurrent, w.cfg.Subagents.MaxDepth = 1, 2
	result := w.wait(w.send("job"))
	w.has(result.Error, "budget.request_tokens")
	if result.Status != actors.Limited || !result.Resumable || result.Input != 5_000_000 {
		t.Errorf("the result is %+v", result)
	}
	w.cfg.Budget.RequestTokens = 0
	if result = w.wait(w.boot().resume()); result.Status != agent.Done || result.Input != 14_000_000 {
		t.Errorf("the result is %+v", result)
	}
	w.calls("", 14) // two for each of 7 agents: nobody polls, and nothing is repeated
}

func TestDailyBudgetOutlivesTheProcess(t *testing.T) {
	w := newWorld(t)
	w.cfg.Providers["mock"] = config.Provider{BaseURL: w.model.URL, Models: map[string]config.ModelSettings{"main": {InputUSD: new(1.0)}}}
	w.cfg.Budget.DailyUSD = 1
	w.model.On("", script.Reply{Text: "done", Usage: script.Usage{Input: 1_000_000, Output: 1}})
	w.run("one")
	w.has(w.wait(w.boot().send("two")).Error, "budget.daily_usd")
}

func TestNewMessageCancelsWorkThatIsOverBudget(t *testing.T) {
	w := newWorld(t)
	w.cfg.Budget.RequestTokens = 100_000
	w.model.On("job", script.Reply{Calls: script.Delegate("part").Calls, Usage: script.Usage{Input: 99_000, Output: 1}}, parrot)
	w.wait(w.send("job"))
	w.has(w.run("never mind"), "never mind")
	w.statuses("cancelled")
}

func TestLoopGuardAndTurnLimit(t *testing.T) {
	w := newWorld(t)
	w.agent("brief", "max_turns: 3")
	w.model.On("job", together(script.Delegate("loop"), assign("brief", "wander")), script.Echo)
	w.model.On("loop", use("Glob", args{"pattern": "*"}))
	w.model.On("wander", script.Func(func(r script.Request) script.Reply { return use("Glob", args{"pattern": fmt.Sprint(r.Step)}) }))
	w.has(w.run("job"), "supervision.repeat_limit", "max_turns")
	w.calls("loop", 5)
	w.calls("wander", 4) // the last is for its report
}

func TestRepeatedTagTripsTheLoopGuard(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Say("[ACTION:delegate|nobody|x]"))
	w.has(w.wait(w.send("job")).Error, "repeat_limit")
	w.calls("", 5)
}

func TestLeadInALoopStopsTheRequest(t *testing.T) {
	w := newWorld(t)
	w.model.On("", use("Glob", args{"pattern": "*"}))
	if result := w.wait(w.send("job")); result.Status != actors.Limited {
		t.Errorf("the result is %+v", result)
	}
	w.model.On("", script.Say("out of it"))
	w.has(w.answer(w.resume()), "out of it")
}

func TestThreeLevelsAndTwoJoinsOnOneSlot(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 1
	w.model.On("job", script.Delegate("child", "child"), script.Echo)
	w.model.On("child", together(background("middle"), background("middle"), use("Join", nil), use("Join", nil)), script.Echo)
	w.model.On("middle", script.Delegate("leaf"), script.Echo)
	w.model.On("leaf", script.Reply{Text: "from-the-leaf", Delay: 5 * time.Millisecond})
	if answer := w.run("job"); strings.Count(answer, "from-the-leaf") != 4 || w.model.Peak() != 1 {
		t.Errorf("%d calls at once, and the answer is %s", w.model.Peak(), answer)
	}
}

func TestWaitingStopsTheClock(t *testing.T) {
	w := newWorld(t)
	w.agent("hasty", "timeout_seconds: 2")
	w.agent("slower", "timeout_seconds: 3")
	w.model.On("job", assign("hasty", "parent"), script.Echo)
	w.model.On("parent", assign("slower", "stuck"), script.Say("outlived it"))
	w.model.On("stuck", script.Hang)
	w.has(w.run("job"), "outlived it")
	w.statuses("done timed_out")
}

func TestSubagentWaitsForItsBackgroundChildren(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("job", script.Delegate("parent"), script.Echo)
	w.model.On("parent", background("slow"), script.Say("too early"), parrot)
	w.model.On("slow", after(gate, script.Say("late-finding")))
	ticket := w.send("job")
	w.await("parent", 2)
	close(gate)
	w.has(w.answer(ticket), "late-finding")
}

func TestModelsFollowOneOrder(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Aliases = map[string]string{"opus": "mock/big"}
	w.cfg.Subagents.Types = map[string]config.Type{"overridden": {Model: "from-toml"}}
	for name, model := range map[string]string{"heir": "inherit", "tier": "sonnet", "aliased": "opus", "overridden": "mock/own", "pinned": "mock/own", "lost": "nowhere/x"} {
		w.agent(name, "model: "+model)
		w.model.On(name, script.Say("ok"))
	}
	w.model.On("job", together(assign("heir", "heir"), assign("tier", "tier"), assign("aliased", "aliased"),
		assign("overridden", "overridden"), assign("pinned", "pinned"), assign("lost", "lost")), script.Echo)
	w.model.On("pinned", assign("heir", "grandchild"), script.Say("ok"))
	w.model.On("grandchild", script.Say("ok"))
	result, err := w.boot().Runtime.Run(w.ctx, actors.Prompt{Conversation: "talk", Text: "job", Choices: actors.Choices{Model: "mock/chosen"}})
	w.must(err)
	for task, want := range map[string]string{"job": "chosen", "heir": "chosen", "tier": "chosen", "aliased": "big", "overridden": "from-toml", "grandchild": "own"} {
		if got := w.last(task).Model; got != want {
			t.Errorf("%s ran on %s, want %s", task, got, want)
		}
	}
	w.calls("lost", 0)
	w.has(result.Text, "lost cannot run", "[providers.nowhere]")
	if e := journal[actors.TaskStarted](w)[0].event; e.Model != "mock/chosen" || e.ModelSource != "inherited" {
		t.Errorf("the first task started as %+v", e)
	}
}

func TestBadCallsGoBackToTheModel(t *testing.T) {
	w := newWorld(t)
	const broken = `data: {"choices":[{"delta":{"tool_calls":[{"id":"x","function":{"name":"Read","arguments":"[1"}}]},"finish_reason":"tool_calls"}]}` + "\n\n"
	w.model.On("", script.Reply{Raw: broken}, together(use("Nope", nil), assign("codng", "x"), use("Delegate", args{"task": " "}),
		use("Delegate", args{"task": "x", "fork": "spoon"}), use("Join", args{"tasks": []string{"t9-9"}}), use("Delegate", args{"task": "x", "continue": "lead"})), script.Echo)
	w.has(w.run("job"), `not valid JSON`, `like {"file_path":"..."}`, `no tool "Nope"`, "did you mean coding?", "task is empty", `fork must be one of ["read_only",`, `no task "t9-9"`, `no task "lead"`)
}

func TestOutputIsCappedAtEveryDepth(t *testing.T) {
	w := newWorld(t)
	w.tool("Flood", true, func(context.Context, actors.Env) (string, error) {
		return strings.Repeat("early\n", 20_000) + "the-middle\n" + strings.Repeat("later\n", 2<<20), nil
	})
	follow := script.Func(func(r script.Request) script.Reply {
		_, rest, _ := strings.Cut(r.Last, `Read "`)
		handle, _, _ := strings.Cut(rest, `"`)
		return use("Read", args{"file_path": handle, "offset": 19_999, "limit": 5})
	})
	w.model.On("job", use("Flood", nil), script.Delegate("child"), script.Say("ok"))
	w.model.On("child", use("Flood", nil), follow, script.Say("ok"))
	w.run("job")
	for _, r := range w.model.All() {
		if len(r.Body) > 100_000 {
			t.Errorf("%s sent %d bytes", r.Task, len(r.Body))
		}
	}
	w.has(w.last("child").Last, "the-middle")
}

func TestManyBackgroundReportsCostFewSteps(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 1
	w.model.On("job", together(slices.Repeat([]script.Reply{background("part")}, 100)...), script.Say("noted"))
	w.model.On("part", script.Say("a-finding"))
	w.run("job")
	if steps, heard := len(w.model.Requests("job")), strings.Count(w.last("job").Heard, "a-finding"); steps > 20 || heard != 100 {
		t.Errorf("the lead heard %d reports in %d steps", heard, steps)
	}
}

func TestResumedRequestIsNoLongerOverBudget(t *testing.T) {
	w := newWorld(t)
	w.cfg.Budget.RequestTokens = 100_000
	w.model.On("job", script.Reply{Calls: script.Delegate("part").Calls, Usage: script.Usage{Input: 99_000, Output: 1}}, script.Say("ok"))
	w.model.On("part", script.Hang)
	w.wait(w.send("job"))
	w.cfg.Budget.RequestTokens = 0
	w.boot().resume()
	w.await("part", 1)
	w.boot().model.On("part", script.Say("finished"))
	w.run("any news?")
	w.statuses("done")
}
