package schedule

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a server whose scheduler looks at the shelf when told to, by a clock that can be put forward.
type world struct {
	*testing.T
	*scheduler
	ctx    context.Context
	model  *aetheeltest.Server
	cfg    *config.Config
	server *actors.Server
	ahead  atomic.Int64
	asked  atomic.Int64
}

func newWorld(t *testing.T, configure ...func(*config.Config)) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	w := &world{T: t, ctx: ctx, model: aetheeltest.NewServer()}
	t.Cleanup(func() { cancel(); w.model.Close() })
	w.model.On("report", aetheeltest.Say("All is well."))
	w.cfg = w.model.Config(t.TempDir(), t.TempDir())
	for _, f := range configure {
		f(w.cfg)
	}
	w.start()
	return w
}

// start is a new process on the same home. Its user approves everything.
func (w *world) start() {
	s := &scheduler{now: func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }}
	approve := func(context.Context, actors.Question) (actors.Response, error) {
		w.asked.Add(1)
		return actors.Response{Verdict: actors.Once}, nil
	}
	s.rt = must(aetheel.Start(w.ctx, w.cfg, aetheel.WithUser(approve), aetheel.WithTool(Tool(func() *aetheel.Runtime { return s.rt }))))
	w.scheduler, w.server = s, s.rt.Serve(nil)
	w.Cleanup(func() { s.rt.Close(); s.runs.Wait() })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) add(rt *aetheel.Runtime, address string) Job {
	return must(Add(w.ctx, rt, address, Plan{Prompt: "report", Cron: "@every 1h", Zone: "UTC"}))
}

func (w *world) group(name, chat string) *aetheel.Runtime {
	return must(must(group.Add(w.ctx, w.rt, name, chat, "")).Runtime(w.rt))
}

// look lets time pass and starts what is then due. pass also waits for it to end.
func (w *world) look(d time.Duration) {
	w.ahead.Add(int64(d))
	w.check(w.startDue(w.ctx))
}

func (w *world) pass(d time.Duration) { w.look(d); w.runs.Wait() }

func (w *world) job(j Job) Job { return must(find(w.ctx, w.rt, j.ID)) }

func (w *world) conversations() []persistence.Conversation {
	return must(w.rt.Store().Conversations(w.ctx, persistence.Selection{}))
}

func (w *world) ran(conversations, calls int) {
	w.Helper()
	if all, made := w.conversations(), len(w.model.Requests("report")); len(all) != conversations || made != calls {
		w.Fatalf("%d runs and %d model calls, want %d and %d", len(all), made, conversations, calls)
	}
}

func (w *world) notices() (texts []string) {
	for _, c := range w.conversations() {
		events, _, err := w.rt.Page(w.ctx, c.Name, 0)
		w.check(err)
		for _, e := range events {
			if m, ok := e.Data.(actors.Message); ok {
				texts = append(texts, c.Address+" "+m.Text)
			}
		}
	}
	return texts
}

func (w *world) nothingIsResumable() {
	w.Helper()
	if i := slices.IndexFunc(w.conversations(), persistence.Conversation.Open); i >= 0 {
		w.Errorf("%s is still open", w.conversations()[i].Name)
	}
}

func TestMissedRunsFireOnce(t *testing.T) {
	w := newWorld(t)
	j := w.add(w.rt, "")
	w.pass(59 * time.Minute)
	w.ran(0, 0)
	w.pass(72 * time.Hour)
	w.pass(0)
	w.ran(1, 1)
	c, after := w.conversations()[0], w.job(j)
	if c.Origin != persistence.OriginSchedule || c.Project != w.cfg.Project || after.Last != (Run{c.Name, "done", ""}) || after.Next.Sub(j.Next) != 72*time.Hour {
		t.Errorf("the run is %+v, and the job %+v", c, after)
	}
	w.pass(2 * time.Minute)
	w.ran(2, 2)
}

func TestRunsNeverOverlap(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.model.On("report", aetheeltest.Reply{Text: "At last.", After: release})
	w.add(w.rt, "")
	w.look(time.Hour)
	w.check(w.model.Await(w.ctx, "report", 1))
	for range 5 {
		w.look(time.Hour)
	}
	close(release)
	w.runs.Wait()
	w.ran(1, 1)
	w.pass(0)
	w.pass(0)
	if w.ran(2, 2); w.model.Peak() != 1 {
		t.Errorf("%d runs at once", w.model.Peak())
	}
}

func TestARunOutlivesItsServer(t *testing.T) {
	w := newWorld(t)
	w.model.On("report", aetheeltest.Hang)
	j := w.add(w.rt, "")
	w.look(time.Hour)
	w.check(w.model.Await(w.ctx, "report", 1))
	w.check(w.rt.Close())
	w.model.On("report", aetheeltest.Say("Done."))
	w.start()
	w.pass(0)
	if w.ran(1, 2); w.job(j).Last.Status != "done" {
		t.Errorf("%+v", w.job(j))
	}
}

// A crash before the job is moved on leaves it on the shelf as it was.
func (w *world) forget(j Job) { w.check(shelf(w.rt).Put(j.ID, j)) }

func TestAFinishedRunIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	j := w.add(w.rt, "")
	w.pass(time.Hour)
	w.forget(j)
	w.pass(0)
	if w.ran(1, 1); w.job(j).Next.Sub(j.Next) != time.Hour {
		t.Errorf("%+v", w.job(j))
	}
}

func TestTwoServersFireOnceAndOneTakesOver(t *testing.T) {
	w := newWorld(t)
	overdue := func() {
		j := must(Plan{Prompt: "report", Cron: "@yearly", Zone: "UTC"}.job(time.Now().AddDate(-2, 0, 0)))
		j.ID, j.Project = "j"+string(rune('a'+len(w.model.All()))), w.cfg.Project
		w.forget(j)
	}
	if Unserved(w.rt) == nil {
		t.Error("no warning without a server")
	}
	first := w.server
	Serve(first, w.rt)
	overdue()
	w.check(w.model.Await(w.ctx, "report", 1))
	w.start()
	if Serve(w.server, w.rt); Unserved(w.rt) != nil {
		t.Error("a warning with a server")
	}
	w.check(first.Drain(w.ctx))
	overdue()
	w.check(w.model.Await(w.ctx, "report", 2))
	w.check(w.server.Drain(w.ctx))
	w.ran(2, 2)
}

func TestRepeatedFailurePausesWithOneNotice(t *testing.T) {
	w := newWorld(t)
	failing := func() { w.model.On("report", aetheeltest.Fail(400, "no such model")) }
	j := w.add(w.group("main", "telegram:1"), "telegram:1:7")
	failing()
	w.pass(time.Hour)
	w.model.On("report", aetheeltest.Say("Better."))
	w.pass(time.Hour)
	failing()
	w.pass(time.Hour)
	w.pass(time.Hour)
	before := w.job(j)
	if before.Paused != "" || w.notices() != nil {
		t.Fatalf("paused too soon: %+v", before)
	}
	w.pass(time.Hour)
	w.forget(before)
	for range 3 {
		w.pass(time.Hour)
	}
	w.ran(5, 5)
	w.nothingIsResumable()
	if n := w.notices(); len(n) != 1 || !strings.HasPrefix(n[0], "telegram:1:7 ") || !strings.Contains(n[0], "no such model") || !strings.Contains(n[0], "cron resume "+j.ID) {
		t.Errorf("the notices are %q", n)
	}

	w.model.On("report", aetheeltest.Say("Better."))
	must(Resume(w.ctx, w.rt, j.ID))
	w.pass(0)
	w.ran(6, 6)
	if _, err := Resume(w.ctx, w.rt, j.ID); !misused(err) {
		t.Errorf("resuming a job that runs: %v", err)
	}
}

func TestScheduledRunsHaveABudget(t *testing.T) {
	w := newWorld(t, func(cfg *config.Config) { cfg.Budget.RequestTokens = 100_000 })
	costly := aetheeltest.Use("Glob", aetheeltest.Args{"pattern": "*"})
	costly.Usage = aetheeltest.Usage{Input: 99_000, Output: 10}
	w.model.On("report", costly)
	j := w.add(w.rt, "")
	for range 5 {
		w.pass(time.Hour)
	}
	w.ran(3, 3)
	w.nothingIsResumable()
	if j = w.job(j); j.Last.Status != "limited" || !strings.Contains(j.Paused, "request_tokens") || len(w.notices()) != 1 {
		t.Errorf("%+v, %q", j, w.notices())
	}
}

func TestARunThatCannotStartIsAFailure(t *testing.T) {
	w := newWorld(t, func(cfg *config.Config) { cfg.Model.Default = "" })
	gone := t.TempDir()
	jobs := []Job{w.add(w.rt, ""), w.add(must(w.rt.In(gone, "")), "")}
	w.check(errors.Join(w.rt.Close(), os.Remove(gone)))
	w.start()
	for range 4 {
		w.pass(time.Hour)
	}
	if !strings.Contains(w.job(jobs[0]).Paused, "model") || !strings.Contains(w.job(jobs[1]).Paused, "project") || len(w.notices()) != 1 {
		t.Errorf("%+v, %q", must(List(w.ctx, w.rt)), w.notices())
	}
	must(w.rt.Inspect(w.ctx, w.conversations()[0].Name))
}

func TestRemovingCancelsTheRun(t *testing.T) {
	w := newWorld(t)
	w.model.On("report", aetheeltest.Hang)
	j := w.add(w.rt, "")
	w.look(time.Hour)
	w.check(w.model.Await(w.ctx, "report", 1))
	w.check(Remove(w.ctx, w.rt, j.ID))
	w.runs.Wait()
	w.pass(time.Hour)
	w.ran(1, 1)
	if w.nothingIsResumable(); len(must(List(w.ctx, w.rt))) != 0 {
		t.Error("the job came back")
	}
}

func TestGroupsAreWalled(t *testing.T) {
	w := newWorld(t)
	family, work := w.group("family", "telegram:1"), w.group("work", "telegram:12")
	owners, theirs := w.add(w.rt, ""), w.add(work, "telegram:12")
	for _, j := range []Job{owners, theirs} {
		_, resuming := Resume(w.ctx, family, j.ID)
		for _, err := range []error{Remove(w.ctx, family, j.ID), resuming} {
			if err == nil || !strings.Contains(err.Error(), "there is no schedule") {
				t.Errorf("reaching over the wall: %v", err)
			}
		}
	}
	daily := Plan{Prompt: "report", Cron: "@daily", Zone: "UTC"}
	if _, err := Add(w.ctx, family, "telegram:12", daily); !misused(err) {
		t.Errorf("replying to another group's chat: %v", err)
	}
	for range maxWalled {
		w.add(family, "telegram:1")
	}
	if _, err := Add(w.ctx, family, "telegram:1", daily); !misused(err) || len(must(List(w.ctx, family))) != maxWalled {
		t.Errorf("past the cap: %v", err)
	}

	w.check(group.Remove(w.ctx, w.rt, "family"))
	if seen := must(List(w.ctx, w.group("family", "telegram:1"))); len(seen) != 0 {
		t.Errorf("the new group sees %d of the old one's jobs", len(seen))
	}
	w.pass(time.Hour)
	w.ran(2, 2)
	if c := must(w.rt.Store().Find(w.ctx, w.job(theirs).Last.Conversation)); c.Group != "work" || c.Address != "telegram:12" || c.Project != work.Config().Project {
		t.Errorf("the group's run is %+v", c)
	}
	for _, j := range must(List(w.ctx, w.group("main", "telegram:2"))) {
		if _, err := Resume(w.ctx, w.rt, j.ID); (j.Group == "family") != (j.Paused == groupGone) || !misused(err) {
			t.Errorf("%+v resumes with %v", j, err)
		}
	}
}

func TestTheToolAsksAndAScheduledRunCannotUseIt(t *testing.T) {
	w := newWorld(t)
	schedule := aetheeltest.Use("Schedule", aetheeltest.Args{"prompt": "report", "at": "30m", "timezone": "Asia/Tokyo"})
	w.model.On("remind me", schedule, aetheeltest.Echo)
	w.model.On("report", schedule, aetheeltest.Echo)
	result := must(w.group("family", "discord:5").Run(w.ctx, actors.Prompt{Text: "remind me", Address: "discord:5:6"}))
	j := must(List(w.ctx, w.rt))[0]
	if !strings.Contains(result.Text, j.When()+" (Asia/Tokyo)") || !strings.Contains(result.Text, "no server") || j.Group != "family" || j.Address != "discord:5:6" {
		t.Errorf("%q made %+v", result.Text, j)
	}
	w.pass(time.Hour)
	w.pass(time.Hour)
	w.ran(2, 2)
	if told, left := w.model.Requests("report")[1].Last, must(List(w.ctx, w.rt)); !strings.Contains(told, "cannot schedule") || len(left) != 0 || w.asked.Load() != 1 {
		t.Errorf("the run was told %q, after %d questions, and left %v", told, w.asked.Load(), left)
	}
}

func TestASingleRunThatFailsIsKept(t *testing.T) {
	w := newWorld(t)
	w.model.On("report", aetheeltest.Fail(400, "no such model"))
	j := must(Add(w.ctx, w.rt, "", Plan{Prompt: "report", At: "1h", Zone: "UTC"}))
	w.pass(time.Hour)
	w.pass(time.Hour)
	w.ran(1, 1)
	w.model.On("report", aetheeltest.Say("Done."))
	must(Resume(w.ctx, w.rt, j.ID))
	w.pass(0)
	if w.ran(2, 2); len(must(List(w.ctx, w.rt))) != 0 || len(w.notices()) != 1 {
		t.Errorf("%v, %q", must(List(w.ctx, w.rt)), w.notices())
	}
}

func TestAFailedRunEndsThoughItsProjectIsAway(t *testing.T) {
	w := newWorld(t)
	w.model.On("report", aetheeltest.Hang)
	dir := t.TempDir()
	w.add(must(w.rt.In(dir, "")), "")
	w.look(time.Hour)
	w.check(w.model.Await(w.ctx, "report", 1))
	w.check(w.rt.Close())
	w.check(os.Remove(dir))
	w.start()
	w.pass(0)
	w.nothingIsResumable()
}
