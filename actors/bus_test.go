package actors_test

import (
	"context"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
)

func send(to, text string) script.Reply { return use("SendMessage", args{"to": to, "message": text}) }
func ask(to, text string) script.Reply  { return use("Ask", args{"to": to, "message": text}) }

// crew has the lead start one task per name, "<name>", each given to the agent of that name.
func (w *world) crew(names ...string) {
	var all script.Reply
	for _, name := range names {
		w.agent(name, "")
		all = together(all, assign(name, "<"+name+">"))
	}
	w.model.On("job", all, script.Echo)
}

func TestAskedAgentAnswersAndThenFinishesItsOwnTask(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 1
	w.crew("asker", "expert")
	w.model.On("<asker>", ask("Expert", "which port?"), script.Echo)
	w.model.On("<expert>", script.Say("8443"), script.Say("the expert's own report"))
	w.has(w.run("job"), "answers]\n8443", "the expert's own report")
}

func TestAskingAChannelGathersAnswers(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 1
	w.crew("asker", "left", "right", "deaf")
	w.agent("left", "channels: [#design]")
	w.agent("deaf", "channels: [ops]")
	w.model.On("<asker>", together(use("Broadcast", args{"message": "hello all"}), ask("#design", "blue?")), script.Echo)
	for _, name := range []string{"left", "right", "deaf"} {
		w.model.On("<"+name+">", script.Say(name+"-says"))
	}
	w.run("job")
	w.has(w.last("<asker>").Last, "left-says", "right-says")
	w.lacks(w.last("<deaf>").Heard, "blue?")
	w.has(w.last("<deaf>").Heard, "hello all")
	w.has(w.last("job").Heard, "hello all")
}

func TestWaitThatWouldCloseACycleFails(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 1
	w.crew("one", "two", "three")
	w.model.On("<one>", ask("two", "?"), script.Say("ok"))
	w.model.On("<two>", ask("three", "?"), script.Say("ok"))
	w.model.On("<three>", together(ask("one", "?"), ask("lead", "?")), script.Say("ok"))
	w.run("job")
	if heard := w.last("<three>").Heard; strings.Count(heard, "would be a cycle") != 2 {
		t.Error(heard)
	}
	w.statuses("done done done")
}

func TestQuestionExpires(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.AskTimeout = 0.05
	w.agent("sleeper", "")
	w.model.On("job", use("Delegate", args{"agent": "sleeper", "task": "sleep", "background": true}), ask("sleeper", "?"), use("Cancel", nil), script.Echo)
	w.model.On("sleep", script.Hang)
	w.has(w.run("job"), "expired", "cancelled")
}

func TestCircleOfMessagesEndsAtTheHopLimit(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxHops = 7
	next := map[string]string{"a": "b", "b": "c", "c": "a"}
	relay := kindFunc(func(s *agent.State) (decisions []agent.Decision) {
		if n := len(s.Calls); n > 0 && s.Calls[n-1].Failed {
			return []agent.Decision{agent.Finish{Status: agent.Done, Text: s.Calls[n-1].Text}}
		}
		for _, m := range s.Inbox {
			if m.Text == "pass it on" {
				decisions = []agent.Decision{agent.Save{}, agent.Use{Name: "SendMessage", Args: `{"to":"` + next[s.Agent] + `","message":"pass it on"}`}}
			}
		}
		return decisions
	})
	var start script.Reply
	for name := range next {
		w.engine(name, actors.Engine{Kind: relay}, "")
		start = together(start, use("Delegate", args{"agent": name, "task": "relay", "background": true}))
	}
	w.model.On("job", together(start, send("a", "pass it on")), script.Func(func(r script.Request) script.Reply {
		if strings.Contains(r.Last, "max_hops") {
			return use("Cancel", nil)
		}
		return script.Say("ok")
	}))
	w.run("job")
	letters := 0
	for _, e := range journal[agent.Heard](w) {
		if e.event.Genre == agent.Letter {
			if letters++; e.event.Hops != letters {
				t.Errorf("message %d carries %d hops", letters, e.event.Hops)
			}
		}
	}
	if letters != 7 {
		t.Errorf("%d messages were passed", letters)
	}
}

func TestAgentSpeaksToTheUser(t *testing.T) {
	w := newWorld(t)
	w.parts.User = func(_ context.Context, q actors.Question) (actors.Response, error) {
		return actors.Response{Verdict: actors.Once, Text: "green, " + q.Agent}, nil
	}
	w.crew("designer")
	w.model.On("<designer>", send("user", "look at this"), ask("user", "which colour?"), send("nobody", "hi"), script.Echo)
	w.has(w.run("job"), "green, designer", `"nobody" is not running`)
	if m := awaitEvent[actors.Message](w, 1); m.Agent != "designer" || m.Text != "look at this" {
		t.Errorf("the user got %+v", m)
	}
}

func TestSurfacedResultEndsTheParentsOtherWaits(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("job", together(use("Delegate", args{"task": "alarm", "integration": "surface", "background": true}), script.Delegate("slow")), parrot)
	w.model.On("alarm", script.Say("fire"))
	w.model.On("slow", after(gate, script.Say("slow-result")))
	ticket := w.send("job")
	w.has(awaitEvent[agent.Say](w, 1).Text, "fire")
	close(gate)
	w.has(w.answer(ticket), "slow-result")
}

func TestLateMessageIsReadAndTheReportKept(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.agent("writer", "")
	w.model.On("job", use("Delegate", args{"agent": "writer", "task": "write", "background": true}), script.Func(func(script.Request) script.Reply {
		_ = w.model.Await(w.ctx, "write", 1)
		return use("Broadcast", args{"message": "thanks"})
	}), use("Join", nil), script.Echo)
	w.model.On("write", after(gate, script.Say("the full report")), script.Say("you are welcome"))
	ticket := w.send("job")
	w.await("job", 3)
	close(gate)
	w.has(w.answer(ticket), "the full report\n\nyou are welcome")
}

func TestStepThatALateMessageCausesCannotFailTheTask(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("job", use("Delegate", args{"agent": "coding", "task": "write", "background": true}), script.Func(func(script.Request) script.Reply {
		_ = w.model.Await(w.ctx, "write", 2)
		return send("coding", "by the way")
	}), use("Join", nil), script.Echo)
	w.model.On("write", writeFile("a.txt", "a"), after(gate, script.Say("the full report")), script.Fail(400, "no"))
	ticket := w.send("job")
	w.await("job", 3)
	close(gate)
	w.has(w.answer(ticket), "done] Merged: a.txt.\nthe full report")
}

func TestAnswerArrivesAfterItsWaitWasInterrupted(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.agent("expert", "")
	w.model.On("job", together(use("Delegate", args{"agent": "expert", "task": "work", "background": true}), ask("expert", "port?")), parrot)
	w.model.On("work", after(gate, script.Say("8443")), script.Say("the report"))
	ticket := w.send("job")
	w.await("work", 1)
	w.run("any news?")
	close(gate)
	w.has(w.answer(ticket), "answers]\n8443")
}

func TestDirectTaskAnswersThoughTheLeadSpeaksLast(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("[Message from", after(gate, script.Say("lead-ack")))
	w.model.On("dig", send("lead", "fyi"), script.Say("the finding"))
	ticket := w.send("@research dig")
	awaitEvent[actors.TaskEnded](w, 1)
	close(gate)
	w.has(w.answer(ticket), "the finding")
}
