package actors_test

import (
	"context"
	"encoding/json"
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
	"github.com/aetheel/aetheel/actors/stateful"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func (w *world) kind(name string, run func(context.Context, actors.Env, string) (string, error)) {
	if w.parts.Engines == nil {
		w.parts.Engines = map[string]actors.Engine{}
	}
	w.parts.Engines[name] = actors.Func(run)
}

func (w *world) spawn(jobs ...actors.Job) []*actors.Task {
	w.Helper()
	tasks, err := w.SpawnAll(w.ctx, "talk", jobs...)
	w.must(err)
	return tasks
}

func TestTasksCanBeJoinedSideBySide(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.kind("echo", func(_ context.Context, _ actors.Env, task string) (string, error) {
		if task == "0" {
			<-gate
		}
		return task, nil
	})
	var jobs []actors.Job
	for i := range 100 {
		jobs = append(jobs, actors.Job{Agent: "echo", Text: fmt.Sprint(i)})
	}
	var last, others sync.WaitGroup
	for i, task := range w.boot().spawn(jobs...) {
		map[bool]*sync.WaitGroup{true: &last, false: &others}[i == 0].Go(func() {
			if report, err := task.Join(w.ctx); report.Text != fmt.Sprint(i) {
				t.Errorf("task %d: %q, %v", i, report.Text, err)
			}
		})
	}
	others.Wait()
	close(gate)
	last.Wait()
}

func TestActorGetsOnUnderSteadyMail(t *testing.T) {
	w, tasks := newWorld(t), make(chan *actors.Task, 1)
	task := sync.OnceValue(func() *actors.Task { return <-tasks })
	w.tool("Look", true, func(context.Context, actors.Env) (string, error) { return "seen", nil })
	w.parts.Engines = map[string]actors.Engine{"counter": {Kind: stateful.Handler[int](func(self *stateful.Self[int], m stateful.Message) error {
		switch m.Genre {
		case stateful.Result:
			self.Finish(m.Text)
		case agent.Letter:
			if self.State < 50 && m.Text != fmt.Sprint(self.State) {
				return fmt.Errorf("message %d is %s", self.State, m.Text)
			}
			fallthrough
		default: // each message is overtaken by the next
			if self.State++; self.State == 50 {
				self.Use("Look", struct{}{})
			}
			_ = task().Tell(w.ctx, fmt.Sprint(self.State))
		}
		return nil
	})}}
	tasks <- w.boot().spawn(actors.Job{Agent: "counter", Text: "count"})[0]
	if report, err := task().Join(w.ctx); report.Text != "seen" {
		t.Errorf("%q, %v", report.Text, err)
	}
}

func TestHostsDelegationSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.kind("boss", func(ctx context.Context, env actors.Env, _ string) (string, error) {
		return env.Host.Call(ctx, "only", "Delegate", json.RawMessage(`{"task":"child"}`))
	})
	w.model.On("child", script.Hang)
	job := actors.Job{Agent: "boss", Text: "go"}
	w.boot().spawn(job)
	w.await("child", 1)
	w.stop()
	w.model.On("child", script.Say("found"))
	report, err := w.boot().spawn(job)[0].Join(w.ctx)
	if err != nil || !strings.Contains(report.Text, "found") {
		t.Errorf("%q, %v", report.Text, err)
	}
	w.statuses("done done")
}

func TestHostServesAKeyOnceWhenItComesTwiceAtOnce(t *testing.T) {
	w := newWorld(t)
	var ran atomic.Int32
	asked, both := atomic.Int32{}, make(chan struct{})
	w.tool("Pay", false, func(context.Context, actors.Env) (string, error) { ran.Add(1); return "paid", nil })
	w.tools[0].Risk = func(actors.Env) string { // lets the calls overlap, unless the second waits for the first
		if asked.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
		case <-time.After(time.Second):
		}
		return ""
	}
	w.kind("twice", func(ctx context.Context, env actors.Env, _ string) (string, error) {
		var calls sync.WaitGroup
		for range 2 {
			calls.Go(func() { _, _ = env.Host.Call(ctx, "one-key", "Pay", json.RawMessage(`{}`)) })
		}
		calls.Wait()
		return "ok", nil
	})
	_, err := w.boot().spawn(actors.Job{Agent: "twice", Text: "go"})[0].Join(w.ctx)
	if w.must(err); ran.Load() != 1 {
		t.Errorf("the tool ran %d times", ran.Load())
	}
}

func TestAnswerToAQuestionIsNotTheTypedResult(t *testing.T) {
	w, asked := newWorld(t), make(chan struct{})
	w.agent("counter", "description: counts")
	w.model.On("count the files", after(asked, script.Say("42")), script.Say("7"))
	w.model.On("ask", use("Ask", args{"to": "counter", "message": "How many folders?"}), script.Echo)
	tasks := w.boot().spawn(actors.Job{Agent: "counter", Text: "count the files", Schema: json.RawMessage(`{"type":"integer"}`)})
	w.await("count the files", 1)
	w.spawn(actors.Job{Text: "ask"})
	for len(journal[agent.Heard](w)) == 0 {
		runtime.Gosched()
	}
	close(asked)
	if report, err := tasks[0].Join(w.ctx); report.Text != "42" {
		t.Errorf("%q, %v", report.Text, err)
	}
}

func TestPanicInAHostsCallShowsNoStackToAWalledGroup(t *testing.T) {
	w := newWorld(t)
	w.tool("Bomb", true, func(context.Context, actors.Env) (string, error) { panic("boom") })
	w.kind("boss", func(ctx context.Context, env actors.Env, _ string) (string, error) {
		return env.Host.Call(ctx, "only", "Bomb", json.RawMessage(`{}`))
	})
	w.cfg.Subagents.Types = map[string]config.Type{"chief": {Engine: "boss", MaxRestarts: new(0)}}
	w.model.On("lead", assign("chief", "child"), script.Echo)
	view, err := w.boot().In("", "family")
	w.must(err)
	result, err := view.Run(w.ctx, actors.Prompt{Text: "lead"})
	w.must(err)
	w.has(result.Text, "boom")
	w.lacks(result.Text, ".go:")
}

func TestHostsCallEndsWithItsOwnContext(t *testing.T) {
	w, began, gate, second := newWorld(t), make(chan struct{}), make(chan struct{}), make(chan struct{})
	w.model.On("child", script.Func(func(script.Request) script.Reply { close(began); return after(gate, script.Say("found")) }))
	w.kind("boss", func(ctx context.Context, env actors.Env, _ string) (string, error) {
		call := func(ctx context.Context) {
			_, _ = env.Host.Call(ctx, "one", "Delegate", json.RawMessage(`{"task":"child"}`))
		}
		var calls sync.WaitGroup
		defer calls.Wait()
		calls.Go(func() { call(ctx) })
		<-began
		over, cancel := context.WithCancel(ctx)
		cancel()
		call(over)
		close(second)
		return "ok", nil
	})
	w.boot().spawn(actors.Job{Agent: "boss", Text: "go"})
	defer close(gate)
	<-second
}

func TestIdleSnapshotHasNoLiveTask(t *testing.T) {
	w := newWorld(t)
	w.kind("echo", func(_ context.Context, _ actors.Env, task string) (string, error) { return task, nil })
	w.boot()
	for round := range 10 {
		name := fmt.Sprint("c", round)
		_, err := w.SpawnAll(w.ctx, name, slices.Repeat([]actors.Job{{Agent: "echo", Text: "x"}}, 20)...)
		w.must(err)
		var s actors.Snapshot
		for s.Conversation.State != actors.Idle {
			s, err = w.Inspect(w.ctx, name)
			w.must(err)
		}
		if i := slices.IndexFunc(s.Tasks, actors.TaskInfo.Live); i >= 0 {
			t.Fatalf("round %d: the conversation is idle, and %s is %s", round, s.Tasks[i].ID, s.Tasks[i].State)
		}
	}
}

// An overtaken kind hears more while it decides, each time.
type overtaken struct {
	agent.Kind
	tell func()
}

func (k overtaken) Decide(s *agent.State) []agent.Decision {
	decisions := k.Kind.Decide(s)
	if len(decisions) > 0 {
		k.tell()
	}
	return decisions
}

func TestActorFinishesUnderSteadyMail(t *testing.T) {
	w, tasks := newWorld(t), make(chan *actors.Task, 1)
	task := sync.OnceValue(func() *actors.Task { return <-tasks })
	finish := stateful.Handler[int](func(self *stateful.Self[int], _ stateful.Message) error { self.Finish("done"); return nil })
	w.parts.Engines = map[string]actors.Engine{"brief": {Kind: overtaken{finish, func() { _ = task().Tell(w.ctx, "more") }}}}
	tasks <- w.boot().spawn(actors.Job{Agent: "brief", Text: "go"})[0]
	if report, err := task().Join(w.ctx); report.Text != "done" {
		t.Errorf("%q, %v", report.Text, err)
	}
}
