package aetheel_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

func must[T any](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// modelless settings are enough for kinds written in Go.
func modelless(t testing.TB) *config.Config {
	cfg := config.Default()
	cfg.Home, cfg.Project = t.TempDir(), t.TempDir()
	return cfg
}

func plain(name string, run func(context.Context, string) (string, error)) aetheel.Option {
	return aetheel.WithEngine(name, aetheel.Func(func(ctx context.Context, _ aetheel.Env, task string) (string, error) { return run(ctx, task) }))
}

var echo = plain("echo", func(_ context.Context, task string) (string, error) { return task, nil })

func jobs(name string, texts ...string) (all []aetheel.Job) {
	for _, text := range texts {
		all = append(all, aetheel.Job{Agent: name, Text: text})
	}
	return all
}

func TestEachWayToEndHarmsOnlyItsTask(t *testing.T) {
	cfg, release := modelless(t), make(chan struct{})
	defer close(release)
	cfg.Subagents.MaxConcurrent = 9
	cfg.Subagents.Types = map[string]config.Type{"hasty": {Engine: "odd", Timeout: 0.05}, "frozen": {Engine: "stuck", Timeout: 0.05}}
	rt := start(t, cfg, plain("odd", func(ctx context.Context, task string) (string, error) {
		switch task {
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		case "deaf":
			<-release
		case "wait":
			<-ctx.Done()
		}
		return task, nil
	}), aetheel.WithEngine("stuck", aetheel.Actor(func(*aetheel.Self[int], aetheel.Message) error { <-release; return nil })))
	all := append(jobs("odd", "fine", "panic", "exit", "wait"), aetheel.Job{Agent: "hasty", Text: "deaf"}, aetheel.Job{Agent: "frozen", Text: "x"})
	tasks := must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "", all...))
	if err := tasks[3].Cancel(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, want := range []error{nil, aetheel.ErrFailed, aetheel.ErrFailed, aetheel.ErrCancelled, aetheel.ErrTimedOut, aetheel.ErrTimedOut} {
		if _, err := tasks[i].Join(t.Context()); !errors.Is(err, want) {
			t.Errorf("%s ended with %v, want %v", all[i].Text, err, want)
		}
	}
	if err := tasks[0].Tell(t.Context(), "late"); err == nil {
		t.Error("a task that had ended took a message")
	}
}

func TestBadJobsStartNothing(t *testing.T) {
	rt := start(t, modelless(t), echo)
	for _, bad := range []aetheel.Job{{Agent: "ecco", Text: "x"}, {Agent: "echo"}, {Text: "needs a model"}, {Agent: "echo", Text: "x", Schema: []byte("{")}} {
		_, err := rt.SpawnAll(t.Context(), "batch", aetheel.Job{Agent: "echo", Text: "good"}, bad)
		if _, misuse := errors.AsType[*actors.UsageError](err); !misuse {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
	if all := must[[]actors.ConversationInfo](t)(rt.Conversations(t.Context(), true)); len(all) > 0 {
		t.Errorf("something was started: %+v", all)
	}
}

func TestJoinEndsWithItsContextOrTheRuntime(t *testing.T) {
	rt := start(t, modelless(t), plain("wait", func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", nil }))
	task := must[*aetheel.Task](t)(rt.Spawn(t.Context(), aetheel.Job{Agent: "wait", Text: "x"}))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := task.Join(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("with its context ended: %v", err)
	}
	rt.Runtime.Close()
	if _, err := task.Join(t.Context()); !errors.Is(err, aetheel.ErrClosed) {
		t.Errorf("with the runtime closed: %v", err)
	}
}

func TestSchemaIsEnforced(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	rt := start(t, cfg, echo)
	type verdict struct {
		Score int `json:"score"`
	}
	model.On("learns", aetheeltest.Say(`{"score": "high"}`), aetheeltest.Say("Here:\n```json\n{\"score\": 7}\n```"))
	model.On("stubborn", aetheeltest.Say(`{}`))
	if got, err := aetheel.Ask[verdict](t.Context(), rt, aetheel.Job{Text: "learns"}); got.Score != 7 || err != nil {
		t.Errorf("%+v, %v", got, err)
	}
	if asked := model.Requests("learns"); !strings.Contains(asked[0].System, `"score"`) || !strings.Contains(asked[1].Last, "refused") {
		t.Errorf("the model was not shown the schema and its fault: %q", asked[1].Last)
	}
	for _, job := range []aetheel.Job{{Text: "stubborn"}, {Agent: "echo", Text: "[]"}} {
		if _, err := aetheel.Ask[verdict](t.Context(), rt, job); !errors.Is(err, aetheel.ErrFailed) || !strings.Contains(err.Error(), "schema") {
			t.Errorf("%s: %v", job.Text, err)
		}
	}
	if n := len(model.Requests("stubborn")); n != 3 {
		t.Errorf("a model that never matches was called %d times", n)
	}
}

func TestSpentBudgetStopsJobsUntilItIsRaised(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	model.On("", aetheeltest.Say("ok"))
	cfg.Budget.RequestTokens = 10
	for _, want := range []error{aetheel.ErrLimited, nil} {
		rt := start(t, cfg)
		tasks := must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "batch", jobs("", "a", "b")...))
		if _, err := aetheel.JoinAll(t.Context(), tasks); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		rt.Runtime.Close()
		cfg.Budget.RequestTokens = 0
	}
	if n := len(model.All()); n != 2 {
		t.Errorf("%d calls", n)
	}
}

func TestToolArgumentsAreChecked(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	type city struct {
		Name string `json:"name"`
		Days int    `json:"days,omitempty"`
	}
	tool := aetheel.NewTool("Look", "", func(_ context.Context, _ aetheel.Env, c city) (city, error) { return c, nil })
	model.On("", aetheeltest.Reply{Calls: []aetheeltest.Call{
		{Name: "Look", Args: aetheeltest.Args{"days": 1}}, {Name: "Look", Args: aetheeltest.Args{"name": "Rome", "days": "a few"}}, {Name: "Look", Args: aetheeltest.Args{"name": "Oslo"}},
	}}, aetheeltest.Echo)
	result := must[aetheel.Result](t)(start(t, cfg, aetheel.WithTool(tool)).Run(t.Context(), aetheel.Prompt{Text: "go"}))
	if strings.Count(result.Text, "Look was not run") != 2 || !strings.HasSuffix(result.Text, `{"name":"Oslo"}`) {
		t.Error(result.Text)
	}
}

func TestToolTakesTheNullThatItsSchemaOffers(t *testing.T) {
	tool := aetheel.NewTool("List", "", func(context.Context, aetheel.Env, struct{ Limit *int }) (string, error) { return "ok", nil })
	if _, err := tool.Run(t.Context(), aetheel.Env{}, []byte(`{"Limit":null}`)); err != nil {
		t.Errorf("%v, under %s", err, tool.Schema)
	}
}

func TestWhatJSONSpellsAsTextIsAskedForAsText(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	type host struct {
		ID      int64        `json:"id,string"`
		Up      *bool        `json:"up,string"`
		Aliases []netip.Addr `json:"aliases"`
		Seen    time.Time    `json:"seen"`
		Port    int
	}
	const result = `{"id":"9007199254740993","up":null,"aliases":["10.0.0.1"],"seen":"2020-01-02%s","Port":22}`
	model.On("", aetheeltest.Say(fmt.Sprintf(result, "")), aetheeltest.Say(fmt.Sprintf(result, "T03:04:05Z")))
	got := must[host](t)(aetheel.Ask[host](t.Context(), start(t, cfg), aetheel.Job{Text: "look"}))
	if got.ID != 9007199254740993 || got.Up != nil || got.Aliases[0].String() != "10.0.0.1" || got.Seen.Year() != 2020 || got.Port != 22 {
		t.Errorf("%+v", got)
	}
}

func TestAGroupsAgentsAreNotToldOfTheOwnersSetup(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	cfg.Subagents.Types = map[string]config.Type{"broken": {Prompt: "You work.", Model: "acme/large"}}
	model.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "broken", "task": "work"}), aetheeltest.Echo)
	rt := start(t, cfg)
	for group, told := range map[string]bool{"main": true, "family": false} {
		view := must[*aetheel.Runtime](t)(rt.In("", group))
		result := must[aetheel.Result](t)(view.Run(t.Context(), aetheel.Prompt{Text: "go"}))
		if !strings.Contains(result.Text, "broken cannot run") || strings.Contains(result.Text, "acme") != told {
			t.Errorf("%s was told: %s", group, result.Text)
		}
	}
}

func TestAJobsForkReachesItsTeam(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	model.On("", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "a.txt", "content": "a"}), aetheeltest.Echo)
	rt := start(t, cfg)
	for _, c := range []struct {
		member string
		fork   config.Strategy
	}{{"coding", config.ReadOnly}, {"general", config.CopyOnWrite}} {
		task := must[*aetheel.Task](t)(rt.Spawn(t.Context(), aetheel.Job{Team: aetheel.Team(team.Parallel, c.member), Text: "write", Fork: c.fork}))
		report := must[aetheel.Report](t)(task.Join(t.Context()))
		if _, err := os.Stat(filepath.Join(cfg.Project, "a.txt")); (err == nil) != (c.fork == config.CopyOnWrite) {
			t.Errorf("%s: %v, after: %s", c.fork, err, report.Text)
		}
	}
}

func TestAKindIsNotMistakenForABuiltInAgent(t *testing.T) {
	_, cfg := aetheeltest.New(t, nil)
	research := plain("research", func(context.Context, string) (string, error) { return "from Go", nil })
	job := aetheel.Job{Agent: "research", Text: "look"}
	if _, err := start(t, cfg, research).Spawn(t.Context(), job); err == nil || !strings.Contains(err.Error(), "[subagents.types.research]") {
		t.Fatal(err)
	}
	cfg.Subagents.Types = map[string]config.Type{"research": {Engine: "research"}}
	task := must[*aetheel.Task](t)(start(t, cfg, research).Spawn(t.Context(), job))
	if report := must[aetheel.Report](t)(task.Join(t.Context())); report.Text != "from Go" {
		t.Error(report.Text)
	}
}

func TestAMessageWithAnIDNeedsNoConversationToRunOnce(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	model.On("", aetheeltest.Say("ok"))
	rt := start(t, cfg)
	for _, id := range []string{"one", "two", "one"} {
		must[aetheel.Result](t)(rt.Run(t.Context(), aetheel.Prompt{ID: id, Text: "go"}))
	}
	if n := len(model.All()); n != 2 {
		t.Errorf("%d calls", n)
	}
}

func TestAClosedRuntimeSaysSo(t *testing.T) {
	rt, ctx := start(t, modelless(t)), t.Context()
	errs := map[string]error{}
	if err := rt.Close(); err != nil {
		t.Fatal(err)
	}
	_, errs["Send"] = rt.Send(ctx, aetheel.Prompt{Text: "go"})
	_, errs["Resume"] = rt.Resume(ctx, "talk", actors.Choices{})
	_, errs["Cancel"] = rt.Cancel(ctx, "t1-1")
	_, errs["Inspect"] = rt.Inspect(ctx, "")
	_, errs["Conversations"] = rt.Conversations(ctx, false)
	for method, err := range errs {
		if !errors.Is(err, aetheel.ErrClosed) {
			t.Errorf("%s: %v", method, err)
		}
	}
}

// The actor fans out to more children than one commit handles, panics once on the way, and uses a tool and the bus.
func TestActorHandlesEachMessageOnce(t *testing.T) {
	const children = 600
	cfg := modelless(t)
	cfg.Subagents.MaxTasks = children
	var panicked atomic.Bool
	adder := aetheel.Actor(func(self *aetheel.Self[struct{ Sum, Faults int }], m aetheel.Message) error {
		n, _ := strconv.Atoi(m.Text)
		switch {
		case m.Genre == agent.Prompt:
			self.Spawn("nobody", "x")
			self.Use("Read", map[string]string{"file_path": "missing"})
			for i := range children {
				self.Spawn("echo", strconv.Itoa(i+1))
			}
		case m.Failed:
			self.State.Faults++
		case n == children/2 && !panicked.Swap(true):
			panic("halfway")
		}
		if self.State.Sum += n; self.Pending() == 0 {
			self.Send("user", "all in")
			self.Finish(fmt.Sprint(self.State))
		}
		return nil
	})
	rt := start(t, cfg, echo, aetheel.WithEngine("adder", adder))
	task := must[*aetheel.Task](t)(rt.Spawn(t.Context(), aetheel.Job{Agent: "adder", Text: "add"}))
	if report, err := task.Join(t.Context()); report.Text != fmt.Sprintf("{%d 2}", children*(children+1)/2) || !panicked.Load() {
		t.Errorf("%+v, %v", report, err)
	}
	if said := must[[]actors.Remark](t)(rt.Transcript(t.Context(), task.Conversation)); len(said) != 1 || said[0].Text != "all in" {
		t.Errorf("the user was told %+v", said)
	}
}

func TestActorAnswersEachQuestionByItself(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	cfg.Subagents.Types = map[string]config.Type{"oracle": {Engine: "doubler"}}
	doubler := aetheel.Actor(func(self *aetheel.Self[int], m aetheel.Message) error {
		if m.Genre == agent.Question {
			self.Reply(m.Text + m.Text)
			if self.State++; self.State == 2 {
				self.Finish("served")
			}
		}
		return nil
	})
	ask := func(text string) aetheeltest.Call {
		return aetheeltest.Call{Name: "Ask", Args: aetheeltest.Args{"to": "oracle", "message": text}}
	}
	spawn := aetheeltest.Call{Name: "Delegate", Args: aetheeltest.Args{"agent": "oracle", "task": "serve", "background": true}}
	model.On("", aetheeltest.Reply{Calls: []aetheeltest.Call{spawn, ask("ab"), ask("xy")}}, aetheeltest.Echo)
	must[aetheel.Result](t)(start(t, cfg, aetheel.WithEngine("doubler", doubler)).Run(t.Context(), aetheel.Prompt{Text: "go"}))
	if got := model.All()[1].Results; !strings.HasSuffix(got[1], "\nabab") || !strings.HasSuffix(got[2], "\nxyxy") {
		t.Errorf("%q", got)
	}
}

type broken struct{}

func (b broken) Open(config.Model, string, []agent.ToolSpec) actors.Chat { return b }

func (broken) Ask(context.Context, []agent.Message, func(string)) (agent.Reply, error) {
	return agent.Reply{}, &supervision.ModelError{Cause: supervision.Quota, Message: "no credit"}
}

func TestCustomProvidersFailOverAndAreBilled(t *testing.T) {
	cfg := modelless(t)
	cfg.Model.Default, cfg.Model.Fallback = "broken/a", []string{"shout/b"}
	rt := start(t, cfg, aetheel.WithProvider("broken", broken{}), aetheel.WithProvider("shout", shouter{}))
	if result, err := rt.Run(t.Context(), aetheel.Prompt{Text: "hello"}); result.Text != "HELLO" || result.USD == 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

// Each operation spawns and joins that many plain tasks, journalled. It reports the heap that is left afterwards.
func BenchmarkPlainTasks(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rt, all := start(b, modelless(b), echo), make([]aetheel.Job, n)
			for i := range all {
				all[i] = aetheel.Job{Agent: "echo", Text: strconv.Itoa(i)}
			}
			before := liveHeap()
			for b.Loop() {
				tasks := must[[]*aetheel.Task](b)(rt.SpawnAll(b.Context(), "", all...))
				if reports := must[[]aetheel.Report](b)(aetheel.JoinAll(b.Context(), tasks)); reports[n-1].Text != all[n-1].Text {
					b.Fatalf("%+v", reports[n-1])
				}
				if err := rt.Idle(b.Context(), tasks[0].Conversation); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "tasks/s")
			b.ReportMetric(liveHeap()-before, "MiB-left")
			runtime.KeepAlive(all)
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools let go of
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func TestLateMessageDoesNotGetPastTheSchema(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	rt := start(t, cfg)
	type count struct{ N int }
	for text, c := range map[string]struct {
		first, later string
		want         error
	}{"revised": {`{"N":1}`, `{"N":2}`, nil}, "wrong": {`{"wrong":true}`, `{"wrong":true}`, aetheel.ErrFailed}} {
		told := make(chan struct{})
		model.On(text, aetheeltest.Reply{Text: c.first, After: told}, aetheeltest.Say(c.later))
		task := must[*aetheel.Task](t)(rt.Spawn(t.Context(), aetheel.Expect[count](aetheel.Job{Text: text})))
		if err := errors.Join(model.Await(t.Context(), text, 1), task.Tell(t.Context(), "count again")); err != nil {
			t.Fatal(err)
		}
		close(told)
		if report, err := task.Join(t.Context()); !errors.Is(err, c.want) || err == nil && report.Text != c.later {
			t.Errorf("%s: %+v, %v", text, report, err)
		}
	}
}

func TestProgramWithoutTheKindLeavesItsTasksAlone(t *testing.T) {
	cfg := modelless(t)
	rt := start(t, cfg, plain("echo", func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", nil }))
	must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "batch", jobs("echo", "x")...))
	rt.Runtime.Close()
	if _, err := start(t, cfg).Resume(t.Context(), "batch", actors.Choices{}); !errors.Is(err, actors.ErrUnfit) {
		t.Errorf("resuming without the kind gave %v", err)
	}
	rt = start(t, cfg, echo)
	if report, err := must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "batch", jobs("echo", "x")...))[0].Join(t.Context()); report.Text != "x" {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestFinishedJobsReportThoughOthersAreStopped(t *testing.T) {
	model, cfg := aetheeltest.New(t, nil)
	model.On("", aetheeltest.Reply{Text: "ok", Usage: aetheeltest.Usage{Input: 1_000_000, Output: 1}})
	cfg.Budget.RequestTokens, cfg.Subagents.MaxConcurrent = 500_000, 1
	rt := start(t, cfg)
	tasks := must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "", jobs("", "first", "second")...))
	if reports, err := aetheel.JoinAll(t.Context(), []*aetheel.Task{tasks[1], tasks[0]}); !errors.Is(err, aetheel.ErrLimited) || reports[1].Text != "ok" {
		t.Errorf("%+v, %v", reports, err)
	}
}

func TestFuncKeepsItsTextApartFromItsError(t *testing.T) {
	rt := start(t, modelless(t), plain("odd", func(_ context.Context, task string) (string, error) {
		if task == "huge" {
			return strings.Repeat("x", 5<<20), nil
		}
		return "so far", errors.New("broke\ndown")
	}))
	reports, _ := aetheel.JoinAll(t.Context(), must[[]*aetheel.Task](t)(rt.SpawnAll(t.Context(), "", jobs("odd", "half", "huge")...)))
	if reports[0].Text != "so far" || reports[0].Error != "broke down" || !strings.Contains(reports[1].Error, "4 MiB") {
		t.Errorf("%.200v", reports)
	}
}

func TestStateThatJSONWouldLoseIsRefused(t *testing.T) {
	defer func() {
		if said := fmt.Sprint(recover()); !strings.Contains(said, "the field count") {
			t.Error(said)
		}
	}()
	type inner struct{ count int }
	aetheel.Actor(func(self *aetheel.Self[struct{ All []inner }], _ aetheel.Message) error {
		self.State.All[0].count++
		return nil
	})
}
