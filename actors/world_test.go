package actors_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/model"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/files"
	"github.com/aetheel/aetheel/internal/tools/permit"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a runtime on real parts, with a scripted model. Its one conversation is named "talk".
type world struct {
	*testing.T
	*actors.Runtime
	ctx   context.Context
	model *script.Server
	cfg   *config.Config
	parts actors.Parts
	tools []actors.Tool
	// around wraps each commit.
	around func(commit func() error) error

	store *persistence.Store
	forks *fork.Store
	log   safeText
	stop  func()
}

type safeText struct {
	sync.Mutex
	text strings.Builder
}

func (s *safeText) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func newWorld(t *testing.T) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // only so that a fault cannot hang the tests
	w := &world{T: t, ctx: ctx, model: script.NewServer(), stop: func() {}}
	w.cfg = w.model.Config(t.TempDir(), t.TempDir())
	t.Cleanup(func() {
		cancel()
		w.stop()
		w.model.Close()
		for _, fault := range w.model.Faults() {
			t.Error("the model saw a fault:", fault)
		}
	})
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// boot starts a runtime, in place of the one before.
func (w *world) boot() *world {
	w.Helper()
	w.stop()
	w.must(w.cfg.Prepare())
	store, err := sqlite.Open(w.ctx, w.cfg.Home)
	w.must(err)
	store.AroundCommit = w.around
	models, parts := model.New(w.cfg), w.parts
	var forks []*fork.Store
	parts.Models, parts.Equip = models, func(cfg *config.Config) (actors.Equipment, error) {
		policy, err := permit.New(cfg)
		w.must(err)
		forks = append(forks, fork.New(cfg.Home, policy.Hidden))
		return actors.Equipment{Forks: forks[len(forks)-1], Permits: policy, Tools: slices.Concat(w.tools, files.Tools(sandbox.New(cfg, policy)))}, nil
	}
	rt, err := actors.New(w.cfg, store, hclog.New(&hclog.LoggerOptions{Output: &w.log, Level: hclog.Trace}), parts)
	w.must(err)
	w.Runtime, w.store, w.forks = rt, store, forks[0]
	w.stop = sync.OnceFunc(func() {
		rt.Close()
		models.Close()
		for _, f := range forks {
			f.Close()
		}
		store.Close()
	})
	return w
}

func (w *world) send(text string) actors.Ticket {
	w.Helper()
	if w.Runtime == nil {
		w.boot()
	}
	ticket, err := w.Send(w.ctx, actors.Prompt{Conversation: "talk", Text: text})
	w.must(err)
	return ticket
}

func (w *world) wait(ticket actors.Ticket) actors.Result {
	w.Helper()
	result, err := w.Wait(w.ctx, ticket, nil)
	w.must(err)
	return result
}

// run returns the answer to a request that must succeed.
func (w *world) run(text string) string {
	w.Helper()
	return w.answer(w.send(text))
}

func (w *world) answer(ticket actors.Ticket) string {
	w.Helper()
	result := w.wait(ticket)
	if result.Status != agent.Done {
		w.Fatalf("the request ended as %+v", result)
	}
	return result.Text
}

func (w *world) resume() actors.Ticket {
	w.Helper()
	ticket, err := w.Resume(w.ctx, "talk", actors.Choices{})
	w.must(err)
	return ticket
}

func (w *world) idle() {
	w.Helper()
	w.must(w.Idle(w.ctx, "talk"))
}

func (w *world) await(match string, n int) {
	w.Helper()
	w.must(w.model.Await(w.ctx, match, n))
}

// awaitEvent returns the nth public event of type E.
func awaitEvent[E agent.Event](w *world, n int) E {
	w.Helper()
	for e, err := range w.Events(w.ctx, "talk", 0) {
		w.must(err)
		if data, ok := e.Data.(E); ok {
			if n--; n == 0 {
				return data
			}
		}
	}
	panic("Events ends only with an error")
}

// recorded is an event in the journal.
type recorded[E agent.Event] struct {
	actor string
	event E
}

func journal[E agent.Event](w *world) (all []recorded[E]) {
	w.Helper()
	var zero E
	conversation, _ := w.store.Find(w.ctx, "talk")
	w.must(w.store.Read(w.ctx, conversation.ID, persistence.Filter{Types: []string{zero.Type()}}, func(r persistence.Record) error {
		all = append(all, recorded[E]{actor: r.Actor})
		return json.Unmarshal(r.Payload, &all[len(all)-1].event)
	}))
	return all
}

// statuses checks how the tasks ended, in the order that they started.
func (w *world) statuses(want string) {
	w.Helper()
	snapshot, err := w.Inspect(w.ctx, "talk")
	w.must(err)
	var got []string
	for _, t := range snapshot.Tasks {
		got = append(got, t.State)
	}
	if strings.Join(got, " ") != want {
		w.Errorf("the tasks are %q, want %q", got, want)
	}
}

func (w *world) calls(match string, want int) []script.Request {
	w.Helper()
	requests := w.model.Requests(match)
	if len(requests) != want {
		w.Fatalf("%q made %d model calls, want %d", match, len(requests), want)
	}
	return requests
}

func (w *world) last(match string) script.Request {
	w.Helper()
	requests := w.model.Requests(match)
	if len(requests) == 0 {
		w.Fatalf("%q made no model call", match)
	}
	return requests[len(requests)-1]
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("missing %q in:\n%.3000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("unexpected %q in:\n%.3000s", part, text)
		}
	}
}

func (w *world) save(path, text string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.must(os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) write(name, text string) { w.save(filepath.Join(w.cfg.Project, name), text) }

// read returns nothing for a missing file.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.cfg.Project, name))
	return string(data)
}

func (w *world) agent(name, frontmatter string) {
	w.save(filepath.Join(w.cfg.Workspace(), "agents", name, "AGENT.md"), fmt.Sprintf("---\n%s\n---\nYou are the %s.\n", frontmatter, name))
}

// tool adds a tool that takes no arguments.
func (w *world) tool(name string, repeatable bool, run func(context.Context, actors.Env) (string, error)) {
	w.tools = append(w.tools, actors.Tool{
		ToolSpec: agent.ToolSpec{Name: name, Schema: json.RawMessage(`{"type":"object"}`)}, Repeatable: repeatable,
		Run: func(ctx context.Context, env actors.Env, _ json.RawMessage) (string, error) { return run(ctx, env) },
	})
}

type args = script.Args

func use(tool string, a args) script.Reply { return script.Use(tool, a) }

func background(task string) script.Reply {
	return use("Delegate", args{"task": task, "background": true})
}

func assign(agent, task string) script.Reply {
	return use("Delegate", args{"agent": agent, "task": task})
}

func writeFile(name, text string) script.Reply {
	return use("Write", args{"file_path": name, "content": text})
}

// together makes the calls of several replies in one.
func together(replies ...script.Reply) (all script.Reply) {
	for _, reply := range replies {
		all.Calls = append(all.Calls, reply.Calls...)
	}
	return all
}

// after holds a reply until gate is closed.
func after(gate <-chan struct{}, reply script.Reply) script.Reply {
	reply.After = gate
	return reply
}

// parrot says all that the agent has been told.
var parrot = script.Func(func(r script.Request) script.Reply { return script.Say(r.Heard) })
