package actors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

func TestWhatIsAcceptedDuringCloseIsOnDisk(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Hang)
	for round := range 30 {
		w.boot()
		name := fmt.Sprint("c", round)
		var accepted atomic.Int32
		var senders sync.WaitGroup
		enough := make(chan struct{})
		for range 8 {
			senders.Go(func() {
				for {
					if _, err := w.Send(w.ctx, actors.Prompt{Conversation: name, Text: "hello"}); err != nil {
						return
					}
					if accepted.Add(1) == 10 {
						close(enough)
					}
				}
			})
		}
		<-enough
		w.Close()
		senders.Wait()
		record, err := w.store.Find(w.ctx, name)
		w.must(err)
		var stored int32
		w.must(w.store.Read(w.ctx, record.ID, persistence.Filter{Types: []string{"requested"}}, func(persistence.Record) error { stored++; return nil }))
		if stored < accepted.Load() {
			t.Fatalf("round %d: %d messages were accepted, and %d are on disk", round, accepted.Load(), stored)
		}
	}
}

func TestJobsThatCloseOvertakesAreNotAccepted(t *testing.T) {
	w := newWorld(t)
	w.kind("echo", func(_ context.Context, _ actors.Env, task string) (string, error) { return task, nil })
	w.boot()
	var err error
	over := make(chan struct{})
	go func() {
		defer close(over)
		_, err = w.SpawnAll(w.ctx, "talk", slices.Repeat([]actors.Job{{Agent: "echo", Text: "x"}}, 5000)...)
	}()
	catch("(*conversation).spawn(", over)
	w.Close()
	<-over
	if n := len(journal[actors.TaskStarted](w)); err == nil && n != 5000 {
		t.Errorf("SpawnAll returned no error, and %d tasks are on disk", n)
	}
}

// catch returns once some goroutine is in the named function, or over is closed.
func catch(function string, over <-chan struct{}) {
	for stacks := make([]byte, 1<<20); !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), function); runtime.Gosched() {
		select {
		case <-over:
			return
		default:
		}
	}
}

func TestServerCarriesOnWorkThatALaterMessageRevived(t *testing.T) {
	w, started := newWorld(t), make(chan struct{})
	w.model.On("lead", background("child"), after(started, script.Fail(403, "not now")))
	w.model.On("child", script.Hang)
	w.boot().Serve(nil)
	first := w.send("lead")
	w.await("child", 1)
	close(started)
	if result := w.wait(first); !result.Resumable {
		t.Fatalf("%+v", result)
	}
	w.idle()
	w.model.On("lead", script.Say("the child is at work"))
	second := w.send("try again")
	second.Earlier = nil
	w.answer(second)
	w.await("child", 2)
	if w.due() != 1 {
		t.Error("the child is running on a server, and no server would carry it on")
	}
}

func TestJoinWaitsForAJobThatALaterOneRevived(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("", after(gate, w.tenCents()))
	w.cfg.Budget.DailyUSD = 0.25
	w.boot()
	w.must(w.store.Spend(persistence.Usage{Day: time.Now().Format(time.DateOnly), Calls: 1, USD: 0.2}))
	first := w.spawn(actors.Job{Text: "first"})[0]
	if _, err := first.Join(w.ctx); !errors.Is(err, actors.ErrLimited) {
		t.Fatal(err)
	}
	w.idle()
	w.must(w.store.Spend(persistence.Usage{Day: time.Now().Format(time.DateOnly), Calls: 1, USD: -1})) // room for both
	w.spawn(actors.Job{Text: "second"})
	w.await("", 2)
	if requested := journal[actors.Requested](w); len(requested) != 3 {
		t.Errorf("the first job is not recorded as going on: %+v", requested)
	}
	close(gate)
	_, err := first.Join(w.ctx)
	w.must(err)
}

func TestCutOffCallCountsForItsRequest(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {InputUSD: new(100.0), OutputUSD: new(100.0)}})
	w.model.On("", script.Reply{Text: strings.Repeat("word ", 1000), ChunkSize: 5, ChunkDelay: 20 * time.Millisecond})
	w.send("go")
	for s, _ := w.Peek("talk"); s.Draft == ""; s, _ = w.Peek("talk") {
		runtime.Gosched()
	}
	w.stop()
	w.model.On("", script.Say("ok"))
	if result := w.wait(w.boot().resume()); result.USD < w.spent()-0.01 {
		t.Errorf("the request counts $%.2f of the $%.2f that it spent", result.USD, w.spent())
	}
}

func TestWorkStoppedJustAfterACheckpointResumesAsItWas(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 30_000}})
	w.tool("Page", true, func(context.Context, actors.Env) (string, error) { return strings.Repeat("word ", 20), nil })
	w.cfg.Supervision.RepeatLimit = 0
	var steps atomic.Int32
	w.model.As(scribe, script.Say("the-notes"))
	w.model.As("You are a subagent", script.Hang)
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		switch {
		case steps.Add(1) < 14:
			return together(slices.Repeat([]script.Reply{use("Page", nil)}, 100)...)
		case r.Last == "delegate":
			return script.Delegate("child")
		}
		return script.Say(r.Last)
	}))
	w.run("Read every page.")
	w.idle()
	w.run("one")
	w.idle()
	w.send("delegate")
	w.await("You are a subagent", 1)
	before := w.last("").Heard
	w.stop()
	w.model.As("You are a subagent", script.Say("the-report"))
	w.has(w.answer(w.boot().resume()), "the-report")
	if w.has(w.last("").Heard, before); len(journal[agent.Checkpoint](w)) != 1 {
		t.Errorf("%d checkpoints", len(journal[agent.Checkpoint](w)))
	}
}

func TestDrainStopsTheClockOfATaskThatItHoldsBack(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	w.cfg.Subagents.Types = map[string]config.Type{"research": {Timeout: 10}}
	w.tool("Look", true, func(context.Context, actors.Env) (string, error) { return "seen", nil })
	w.model.On("slow", script.Hang)
	w.model.On("quick", after(gate, use("Look", nil)), script.Say("done"))
	server := w.boot().Serve(nil)
	tasks := w.spawn(actors.Job{Text: "slow"}, actors.Job{Agent: "research", Text: "quick"})
	w.await("slow", 1)
	w.await("quick", 1)
	over, cancel := context.WithCancel(w.ctx)
	cancel()
	_ = server.Drain(over)
	close(gate)
	brief, cancel := context.WithTimeout(w.ctx, 11*time.Second) // longer than its own time
	defer cancel()
	if _, err := tasks[1].Join(brief); errors.Is(err, actors.ErrTimedOut) {
		t.Error(err)
	}
}

func TestDrainEndsThoughAHostMakesACall(t *testing.T) {
	w, gate, running := newWorld(t), make(chan struct{}), make(chan struct{})
	w.tool("Look", true, func(context.Context, actors.Env) (string, error) { return "seen", nil })
	w.kind("boss", func(ctx context.Context, env actors.Env, _ string) (string, error) {
		close(running)
		<-gate
		return env.Host.Call(ctx, "only", "Look", json.RawMessage(`{}`))
	})
	server := w.boot().Serve(nil)
	w.spawn(actors.Job{Agent: "boss", Text: "go"})
	<-running
	over, cancel := context.WithCancel(w.ctx)
	cancel()
	_ = server.Drain(over)
	close(gate)
	if err := server.Drain(w.ctx); err != nil {
		t.Error("nothing is at work, and the drain ends with:", err)
	}
}

func TestCleanUpCanInspectItsConversation(t *testing.T) {
	w, running, looked := newWorld(t), make(chan struct{}), make(chan struct{})
	w.kind("boss", func(run context.Context, env actors.Env, _ string) (string, error) {
		env.Host.AtEnd(func() { _, _ = w.Inspect(w.ctx, env.Conversation); close(looked) })
		close(running)
		<-run.Done()
		return "", run.Err()
	})
	w.boot().spawn(actors.Job{Agent: "boss", Text: "go"})
	<-running
	w.Close()
	<-looked
}
