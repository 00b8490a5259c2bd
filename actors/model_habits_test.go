package actors_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestRulesSeeACallAsItsToolWill(t *testing.T) {
	w := newWorld(t)
	w.cfg.Tools.Deny = []string{"Agent(coding)", "Edit(kept.txt)"}
	w.cfg.Tools.Approve = []string{"Read(docs/plan.md)"}
	w.write("kept.txt", "one")
	w.write("docs/plan.md", "the plan")
	change := func(path string) script.Reply {
		return use("edit_file", args{"path": path, "oldText": "one", "newText": 2})
	}
	w.model.On("", use("Task", args{"subagent_type": "coding", "prompt": "x"}), change("kept.txt"), change("kept.txt "),
		use("read", args{"file_path": "plan.md"}), script.Echo)
	said := w.run("job")
	w.has(said, "Agent(coding) denies", "needs approval")
	w.lacks(said, "the plan")
	if strings.Count(said, "Edit(kept.txt) denies") != 2 || w.read("kept.txt") != "one" {
		t.Errorf("the file is %q after: %s", w.read("kept.txt"), said)
	}
}

func TestRegisteredToolGoesBeforeAnAlias(t *testing.T) {
	w := newWorld(t)
	w.cfg.ToolNames, w.cfg.Tools.Deny = config.ToolNames{"Task", "Patch"}, []string{"patch"}
	for _, name := range w.cfg.ToolNames {
		w.tool(name, true, func(context.Context, actors.Env) (string, error) { return name + " ran", nil })
	}
	w.agent("tracker", "tools: [task, Patch]")
	w.model.On("", together(use("TASK", nil), use("Patch", nil)), script.Echo)
	w.has(w.run("@tracker go"), "Task ran", `no tool "Patch"`)
	w.has(fmt.Sprint(w.model.All()[0].Tools), "[SendMessage Ask Task]")
	w.run("and the lead?")
	w.has(fmt.Sprint(w.model.All()[2].Tools), "Edit", "Delegate")
}

func TestUnknownArgumentsAreNamedInEveryKindOfResult(t *testing.T) {
	w := newWorld(t)
	w.model.On("job", use("Glob", args{"pattern": "*", "deep": true}), use("Delegate", args{"task": "part", "hold": true}),
		use("Join", args{"wait": true}), use("Write", args{"file_path": "a", "content": "b", "mode": "append"}), script.Echo)
	w.model.On("part", script.Say("a report"))
	w.has(w.run("job"), `Glob has no argument "deep"`, "a report\n\n[Ignored: Delegate has no argument \"hold\"", `Join has no argument "wait"`,
		`Write was not run, as it has no argument "mode"`)
}

func TestCallWrittenAsTextIsRunOrFails(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Say(`<tool_call>{"name":"Write","arguments":{"file_path":"a","content":"b"}}`), script.Say("<tool_call>{oops"))
	result := w.wait(w.send("job"))
	w.has(result.Error, "tool calls as text")
	w.has(w.calls("", 4)[2].Heard, "Wrote a", "was not run")
}

func TestSeveralCallsInTurnAreALoop(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Func(func(r script.Request) script.Reply { return use("Glob", args{"pattern": fmt.Sprint(r.Step % 3)}) }))
	w.has(w.wait(w.send("job")).Error, "repeat_limit")
	w.has(w.calls("", 15)[14].Last, "Do something else")
}

// wander calls a tool until it is told that its turn is for its report, and then tries one more.
var wander = script.Func(func(r script.Request) script.Reply {
	if strings.Contains(r.Last, "only for your report") {
		return script.Reply{Text: "what I found", Calls: writeFile("late", "x").Calls}
	}
	return use("Glob", args{"pattern": fmt.Sprint(r.Step)})
})

func TestLastTurnIsForTheReport(t *testing.T) {
	w := newWorld(t)
	w.agent("brief", "max_turns: 10\nfork_strategy: copy_on_write")
	w.model.On("job", assign("brief", "wander"), script.Echo)
	w.model.On("wander", wander)
	said := w.run("job")
	w.has(said, "what I found", "failed", "stopped after 10 turns")
	w.lacks(said, "late")
	w.has(w.calls("wander", 11)[8].Last, "Turns left, this one included: 2")
}

func TestLeadHasItsOwnTurnLimit(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxTurns, w.cfg.Subagents.LeadMaxTurns = 1, 3
	w.model.On("", wander, wander, wander, wander, parrot)
	if result := w.wait(w.send("job")); result.Status != actors.Limited || !strings.Contains(result.Error, "lead_max_turns") {
		t.Fatalf("it ended as %+v", result)
	}
	w.has(awaitEvent[agent.Say](w, 1).Text, "what I found")
	w.idle()
	w.has(w.answer(w.resume()), "renewed")
	w.lacks(w.read("late"), "x")
}

func TestTaskOutOfTimeStillReports(t *testing.T) {
	w := newWorld(t)
	w.agent("slow", "timeout_seconds: 6")
	w.tool("Wait", true, func(ctx context.Context, _ actors.Env) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	w.model.On("job", assign("slow", "wait"), script.Echo)
	w.model.On("wait", use("Wait", nil), wander)
	w.has(w.run("job"), "what I found", "timed_out", "timeout_seconds")
	w.has(w.last("wait").Results[0], "your time is up")
}

func TestReportBeforeALastCallReachesTheParent(t *testing.T) {
	w := newWorld(t)
	look := use("Glob", args{"pattern": "*"}).Calls
	w.model.On("job", script.Delegate("early", "plain"), script.Echo)
	w.model.On("early", script.Reply{Text: "The fault is in parse.go.", Calls: look}, script.Say("Done."))
	w.model.On("plain", script.Reply{Text: "Let me look around.", Calls: look}, script.Say("Yes."))
	said := w.run("job")
	w.has(said, "The fault is in parse.go.", "Done.", "Yes.")
	w.lacks(said, "Let me look")
}

func TestLongLogIsCutAndHasAHandle(t *testing.T) {
	w := newWorld(t)
	w.tool("Build", true, func(context.Context, actors.Env) (string, error) {
		return strings.Repeat("before\n", 2000) + "needle\n" + strings.Repeat("after\n", 5000), nil
	})
	w.tools[0].Log = true
	w.model.On("", use("Build", nil), script.Func(func(r script.Request) script.Reply {
		w.lacks(r.Last, "needle")
		m := regexp.MustCompile(`Read "(.*)" with offset=(\d+)`).FindStringSubmatch(r.Last)
		return use("Read", args{"file_path": m[1], "offset": m[2], "limit": 700})
	}), script.Echo)
	w.has(w.run("job"), "before\nneedle\nafter")
}

func TestSmallWindowIsShownLessButServedAll(t *testing.T) {
	w := newWorld(t)
	mock := w.cfg.Providers["mock"]
	mock.Models = map[string]config.ModelSettings{"main": {ContextWindow: 8192}}
	w.cfg.Providers["mock"] = mock
	w.write("a.txt", "one\ntwo\n")
	w.model.On("", use("Read", args{"file_path": "a.txt", "limit": 1}), use("Join", nil), script.Echo)
	w.has(w.run("use a subagent"), "Continue with offset=2", "no tasks running")
	first := w.model.All()[0]
	w.has(fmt.Sprint(first.Tools), "[Delegate Read Glob Grep Write Edit]")
	w.has(first.Body, `"enum":["analysis",`)
	w.lacks(first.Body, `"limit"`, `"integration"`)
}

func TestSmallWindowIsShownDelegateOnceTheUserAsks(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 8192}})
	w.model.On("", script.Say("ok"))
	for i, message := range []string{"job", "use a subagent", "go on"} {
		w.run(message)
		if shown := slices.Contains(w.model.All()[i].Tools, "Delegate"); shown != (i > 0) {
			t.Errorf("after %q, Delegate is shown: %t", message, shown)
		}
	}
}
