package actors_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

func (w *world) due() int {
	due, err := w.store.Conversations(w.ctx, persistence.Selection{Due: true})
	w.must(err)
	return len(due)
}

func TestDrainWastesNoCallAndTheNextServerGoesOn(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("lead", script.Delegate("child"), script.Echo)
	w.model.On("child", after(gate, script.Say("found")))
	server := w.boot().Serve(nil)
	ticket := w.send("lead")
	w.await("child", 1)
	over, cancel := context.WithCancel(w.ctx)
	cancel()
	if server.Drain(over) == nil {
		t.Fatal("it drained with a call in flight")
	}
	if _, err := w.Send(w.ctx, actors.Prompt{Text: "lead"}); !errors.Is(err, actors.ErrClosed) {
		t.Errorf("a draining server answered %v", err)
	}
	close(gate)
	w.must(server.Drain(w.ctx))
	w.calls("lead", 1)

	w.boot().Serve(nil)
	w.has(w.answer(ticket), "found")
	w.calls("child", 1)
}

func TestServerLeavesAloneWhatWasStoppedOnPurpose(t *testing.T) {
	w := newWorld(t)
	w.model.On("terminal", script.Hang)
	w.model.On("refused", script.Fail(401, "bad key"))
	w.send("terminal")
	w.await("terminal", 1)
	w.boot().Serve(nil)
	if result, err := w.Runtime.Run(w.ctx, actors.Prompt{Text: "refused"}); !result.Resumable || w.due() > 0 {
		t.Errorf("%d conversations are due, after %+v, %v", w.due(), result, err)
	}
}

func TestQuestionOutlivesItsServerAndIsAnsweredFromAnotherProcess(t *testing.T) {
	w := newWorld(t)
	var ran atomic.Int32
	w.tool("Deploy", false, func(context.Context, actors.Env) (string, error) { ran.Add(1); return "deployed", nil })
	w.cfg.Tools.Approve = []string{"Deploy"}
	w.model.On("", use("Deploy", nil), script.Echo)
	w.boot().Serve(nil)
	ticket := w.send("go")
	question := awaitEvent[actors.Asked](w, 1).ID
	w.boot().Serve(nil)

	other := w.twin()
	if other.Answer(w.ctx, "talk", question, actors.Response{Text: "yes"}) == nil {
		t.Error("words were taken for a verdict")
	}
	w.must(other.Answer(w.ctx, "talk", question, actors.Response{Verdict: actors.Once}))
	if other.Answer(w.ctx, "talk", question, actors.Response{Verdict: actors.No}) == nil {
		t.Error("a question was answered twice")
	}
	if w.has(w.answer(ticket), "deployed"); ran.Load() != 1 || len(journal[actors.Asked](w)) != 1 {
		t.Errorf("it ran %d times, and asked %d", ran.Load(), len(journal[actors.Asked](w)))
	}
}

func TestMessageReachesAServersConversationOnce(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("", after(gate, script.Say("one")), parrot)
	w.boot().Serve(nil)
	w.send("first")
	w.await("", 1)
	other := w.twin()
	var tickets []actors.Ticket
	for _, from := range []*world{other, w, other} {
		ticket, err := from.Send(w.ctx, actors.Prompt{Conversation: "talk", ID: "m2", Text: "second"})
		w.must(err)
		tickets = append(tickets, ticket)
	}
	close(gate)
	if w.answer(tickets[2]) != "first\nsecond" || tickets[0].Repeated || !tickets[1].Repeated || tickets[0].Request != tickets[2].Request {
		t.Errorf("%+v", tickets)
	}
	if n := len(journal[agent.Heard](w)); n != 2 {
		t.Errorf("%d messages were heard", n)
	}
}

func TestServiceRunsOnOneServerAndIsRestarted(t *testing.T) {
	w := newWorld(t)
	servers := []*actors.Server{w.boot().Serve(nil), w.twin().Serve(nil)}
	started := make(chan int)
	var running, runs atomic.Int32
	for i, server := range servers {
		server.Supervise("poller", func(ctx context.Context) error {
			defer running.Add(-1)
			if running.Add(1) > 1 || actors.StillOurs(ctx) != nil {
				t.Error("it runs without the right to")
			}
			if runs.Add(1) == 1 {
				panic("once")
			}
			started <- i
			<-ctx.Done()
			return nil
		})
	}
	first := <-started
	w.must(servers[first].Drain(w.ctx))
	if <-started == first {
		t.Error("it did not move")
	}
}
