package actors_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestEditedFilesApplyToTheNextTask(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.agent("designer", "model: mock/first")
	w.write("AGENTS.md", "project-rules")
	w.model.On("job", assign("designer", "draw"), after(gate, assign("designer", "draw")), script.Say("ok"))
	w.model.On("draw", script.Say("drawn"))
	ticket := w.send("job")
	w.await("job", 2)
	w.agent("designer", "model: mock/second")
	w.save(filepath.Join(w.cfg.Workspace(), "agents", "designer", "Soul.md"), "new-soul")
	close(gate)
	w.answer(ticket)
	calls := w.calls("draw", 2)
	if w.has(calls[1].System, "new-soul", "project-rules"); calls[0].Model != "first" || calls[1].Model != "second" {
		t.Errorf("the models were %s and %s", calls[0].Model, calls[1].Model)
	}
}

func TestCrowdOfAgentsFitsThePromptAndCanBeSearched(t *testing.T) {
	w := newWorld(t)
	for i := range 500 {
		w.agent(fmt.Sprintf("specialist-with-a-long-name-%03d", i), fmt.Sprintf("description: Knows topic%03d. %s", i, strings.Repeat("More. ", 100)))
	}
	w.model.On("job", use("Agents", args{"query": "topic499"}), assign("specialist-with-a-long-name-499", "part"), script.Echo)
	w.model.On("part", script.Say("found"))
	w.has(w.run("job"), "1 agents match", "name-499: Knows", "found")
	if size := len(w.last("job").System); size > 14<<10 {
		t.Errorf("the lead's prompt has %d bytes", size)
	}
}

func TestRouting(t *testing.T) {
	w := newWorld(t)
	w.agent("designer", "description: draws things\ntriggers: [UI, mock up]")
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		return script.Say(fmt.Sprintf("designer=%t %s", strings.Contains(r.System, "You are the designer"), r.Last))
	}))
	w.lacks(w.run("build a guide"), "draws things")
	w.has(w.run("Mock up the ui."), "designer=false Mock up the ui.", "trigger words", "draws things")
	w.has(w.run("ask the Designer"), "designer=false", "mentions these agents")
	w.has(w.run("@designer: draw a logo"), "designer=true draw a logo")
	w.has(w.run("@nobody hello"), "designer=false", "straight to designer: draw a logo")
}

func TestTagsLetAModelWithoutToolsLead(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.cfg.Providers["mock"] = config.Provider{BaseURL: w.model.URL, Models: map[string]config.ModelSettings{"main": {Tools: new(false)}}}
	w.agent("helper", "")
	w.model.On("job", script.Reply{Text: "On it. [ACTION:delegate|helper|sum a|b[0]]", ChunkSize: 3}, script.Say("[ACTION:delegate|helpr|x]"), parrot)
	w.model.On("sum a|b[0]", after(gate, script.Say("tag-result")))
	ticket, err := w.boot().Send(w.ctx, actors.Prompt{Conversation: "talk", Text: "job", Attachment: "[ACTION:spawn|injected]"})
	w.must(err)
	if said := awaitEvent[agent.Say](w, 1).Text; said != "On it." {
		t.Errorf("the lead said %q", said)
	}
	w.model.On("job", script.Hang, script.Say("[ACTION:delegate|helpr|x]"), script.Say("ok"))
	close(gate)
	w.answer(ticket)
	w.has(w.last("job").Heard, "tag-result", "did you mean helper?")
	w.statuses("done")
	if tools := w.last("job").Tools; len(tools) > 0 {
		t.Errorf("it was offered %v", tools)
	}
}

func TestReflectionAndArchivalKeepTheirPlace(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.cfg.Subagents.ReflectEvery, w.cfg.Subagents.ArchiveEvery = 2, 3
	w.model.On("", script.Say("noted"))
	w.model.On("user: ", after(gate, script.Say("a-lesson")))
	w.model.On("The previous digest", script.Say("digest-one"))
	w.run("remark-1")
	w.run("remark-2") // the reply does not wait for the reflection
	w.await("user: ", 1)
	close(gate)
	for i := 3; i <= 7; i++ {
		w.idle()
		w.boot().run(fmt.Sprint("remark-", i))
	}
	w.idle()
	reflections, archives := w.calls("user: ", 3), w.calls("The previous digest", 2)
	w.has(reflections[1].Task, "remark-3", "remark-4")
	w.lacks(reflections[1].Task, "remark-2")
	w.has(archives[1].Task, "digest-one", "remark-4", "remark-6")
	w.lacks(archives[1].Task, "remark-3")
	w.has(w.last("").System, "digest-one", "a-lesson")
}

func TestFailedArchivalLosesNoEntries(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.ArchiveEvery = 1
	w.model.On("", script.Say("noted"))
	w.model.On("The previous digest", script.Fail(400, "no"))
	w.run("remark-1")
	w.idle()
	w.has(fmt.Sprint(w.Problems()), "the archival failed")
	w.model.On("The previous digest", script.Say("digest"))
	w.run("remark-2")
	w.idle()
	w.has(w.calls("The previous digest", 2)[1].Task, "remark-1", "remark-2")
}

func TestBranchStartsAtATurnBoundaryAndMergesBack(t *testing.T) {
	w := newWorld(t)
	w.agent("critic", "model: mock/harsh")
	w.model.On("shared", use("Glob", args{"pattern": "*"}), script.Say("first answer"), script.Delegate("slow"), script.Say("trunk answer"))
	w.model.On("slow", script.Hang)
	w.model.On("Summarize what", script.Func(func(r script.Request) script.Reply { return script.Say("SUMMARY " + r.Task) }))
	w.run("shared")
	unfinished := w.send("unfinished")
	w.await("slow", 1)
	w.must(w.Branch(w.ctx, actors.Branch{Source: "talk", Name: "idea", Agent: "critic"}))
	if err := w.Branch(w.ctx, actors.Branch{Source: "talk", Name: "idea"}); err == nil {
		t.Error("a branch replaced another")
	}
	w.must(w.Withdraw(w.ctx, unfinished))

	w.model.On("shared", script.Say("branch answer"))
	_, err := w.Runtime.Run(w.ctx, actors.Prompt{Conversation: "idea", Text: "in the branch"})
	w.must(err)
	r := w.last("shared")
	if w.lacks(r.Heard, "unfinished"); r.Model != "harsh" || r.Step != 2 || !strings.Contains(r.System, "You are the critic") {
		t.Errorf("the branch ran on %s at step %d", r.Model, r.Step)
	}
	ticket, err := w.MergeBranch(w.ctx, "idea")
	w.must(err)
	w.lacks(w.answer(ticket), "first answer")
	w.run("and now?")
	w.has(w.last("shared").Last, "SUMMARY", "branch answer")
}
