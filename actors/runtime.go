// Package actors runs conversations as trees of supervised actors.
//
//	consciousness                 one per conversation; the lead's supervisor
//	├── worker                    runs the lead's kind
//	└── supervisor                one per task
//	    ├── worker                runs the task's kind; a panic takes only this
//	    └── supervisor ...
//
// All that matters is an event in the conversation's journal. The ledger folds every event into who runs and who
// waits; each worker folds its own into an [agent.State]. Restart after a panic, resume after a kill and the return
// of an idle conversation to memory are all the same replay.
//
// The package knows no provider, tool or screen. What it needs of them is in the port_*.go files.
package actors

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// Parts are what a runtime is assembled from.
type Parts struct {
	Models Models
	// Providers serve the models of the providers that they are named for, in Models' place.
	Providers map[string]Models
	// Engines are custom kinds, by lower-case name.
	Engines map[string]Engine
	// User is nil if there is nobody to ask.
	User User
	// Taken, unless nil, reports whether the home has forks that are named for a conversation with that ID.
	Taken func(conversation int64) bool
	// Equip is called once for each project and group that the runtime works in.
	Equip func(*config.Config) (Equipment, error)
}

// Equipment is what agents work with in one project.
type Equipment struct {
	Forks   Forks
	Permits Permits
	Tools   []Tool
	Sources []ToolSource
	// Status, unless nil, tells a model of the project's layout, branch and uncommitted changes.
	Status func(context.Context) string
}

// ErrClosed means that the runtime has been closed. What it was doing can be resumed.
var ErrClosed = errors.New("the runtime is closed")

// A Runtime runs conversations. It is safe for concurrent use, and several may share a home.
type Runtime struct {
	*hub
	cfg       *config.Config
	equipment Equipment
}

// The hub is what a runtime shares with its views from other projects and groups.
type hub struct {
	models  Models
	engines map[string]Engine
	user    User
	taken   func(int64) bool
	equip   func(*config.Config) (Equipment, error)

	root  *Runtime
	store *persistence.Store
	log   hclog.Logger
	node  string
	// system is made when first needed, as it costs more than most commands do.
	system func() *actor.ActorSystem
	crew   *crew
	guard  *supervision.Guard
	server atomic.Pointer[Server]
	// These hold what servers have reported, by model: its window, and the most that a call has cost.
	windows, dearest sync.Map
	// thrift is held by the one call that is asking for room in the daily budget.
	thrift chan struct{}

	ctx      context.Context
	shutdown context.CancelCauseFunc
	workers  sync.WaitGroup
	closing  sync.Once

	viewing sync.Mutex
	views   map[[2]string]*Runtime // by project and group

	mu         sync.Mutex
	residents  map[int64]*resident
	named      map[string]int64 // the residents' ids
	watchers   map[string][]*watcher
	failures   map[string]error // what broke a conversation, until it is loaded again
	complaints map[Role]error
	polling    bool
}

// A resident is a conversation's place in memory.
type resident struct {
	c            *conversation // nil if it failed to load
	loaded, gone chan struct{}
}

// New starts a runtime. Nothing runs until a conversation is sent a message or resumed.
func New(cfg *config.Config, store *persistence.Store, log hclog.Logger, p Parts) (*Runtime, error) {
	equipment, err := p.Equip(cfg)
	if err != nil {
		return nil, &UsageError{err}
	}
	host, _ := os.Hostname()
	h := &hub{
		models: providers{p.Models, p.Providers}, engines: map[string]Engine{}, user: p.User, equip: p.Equip, taken: p.Taken, store: store, log: log,
		node:      fmt.Sprintf("%.12s-%s", host, token()),
		system:    sync.OnceValue(func() *actor.ActorSystem { return NewSystem(log) }),
		guard:     supervision.NewGuard(cfg.Supervision.Breaker, log),
		thrift:    make(chan struct{}, 1),
		residents: map[int64]*resident{}, named: map[string]int64{}, watchers: map[string][]*watcher{},
		failures: map[string]error{}, complaints: map[Role]error{},
	}
	maps.Copy(h.engines, p.Engines)
	h.engines[nativeEngine], h.engines[teamEngine] = Engine{Kind: agent.LLM{}, Leads: true}, Engine{Kind: team.Kind{}}
	h.ctx, h.shutdown = context.WithCancelCause(context.Background())
	h.crew = &crew{ctx: h.ctx, jobs: make(chan func())}
	h.root = &Runtime{h, cfg, equipment}
	h.views = map[[2]string]*Runtime{{cfg.Project, cfg.Group}: h.root}
	return h.root, nil
}

// In returns the runtime as it is seen from another project, or from a chat group. With no project, a group works
// in its own folder. A group other than main finds only its own conversations and tasks.
func (r *Runtime) In(project, group string) (*Runtime, error) {
	r.viewing.Lock()
	defer r.viewing.Unlock()
	if view := r.views[[2]string{project, group}]; view != nil {
		return view, nil
	}
	cfg, err := r.root.cfg.For(project, group)
	if err != nil {
		return nil, &UsageError{err}
	}
	view := r.views[[2]string{cfg.Project, group}]
	if view == nil {
		view = &Runtime{hub: r.hub, cfg: cfg}
		if view.equipment, err = r.equip(cfg); err != nil {
			return nil, &UsageError{err}
		}
	}
	r.views[[2]string{project, group}], r.views[[2]string{cfg.Project, group}] = view, view
	return view, nil
}

// Config returns the runtime's settings, which must not be changed.
func (r *Runtime) Config() *config.Config { return r.cfg }

// Store returns the journal's store, which also keeps usage and shared records.
func (r *Runtime) Store() *persistence.Store { return r.store }

// Node names this process, as in [Event].
func (r *Runtime) Node() string { return r.node }

func token() string { return strings.ToLower(rand.Text()[:8]) }

// Close stops all work, leaves it resumable, and returns once it has stopped.
func (r *Runtime) Close() {
	r.closing.Do(func() {
		r.mu.Lock()
		r.shutdown(ErrClosed)
		r.mu.Unlock()
		r.workers.Wait()
	})
}

// with calls f while the conversation is in memory, and loads it if need be.
func (r *Runtime) with(ctx context.Context, record persistence.Conversation, f func(*conversation) error) error {
	for {
		c, err := r.pin(ctx, record)
		if err != nil {
			return fmt.Errorf("conversation %s: %w", record.Name, err)
		}
		err = f(c)
		_ = c.do(func() { c.pins-- })
		if !errors.Is(err, errUnloaded) { // otherwise it halted before f could add anything
			return err
		}
	}
}

func (r *Runtime) pin(ctx context.Context, record persistence.Conversation) (*conversation, error) {
	for {
		r.mu.Lock()
		if err := context.Cause(r.ctx); err != nil {
			r.mu.Unlock()
			return nil, err
		}
		res, present := r.residents[record.ID]
		if server := r.server.Load(); !present && server != nil && server.ctx.Err() != nil {
			r.mu.Unlock()
			return nil, ErrClosed
		}
		if !present {
			res = &resident{loaded: make(chan struct{}), gone: make(chan struct{})}
			r.residents[record.ID], r.named[record.Name] = res, record.ID
			delete(r.failures, record.Name)
			r.workers.Add(1)
			if !r.polling {
				r.polling = true
				r.workers.Go(r.readLetters)
			}
		}
		r.mu.Unlock()
		if !present {
			return r.admit(ctx, record, res)
		}
		if <-res.loaded; res.c != nil && res.c.locked(func() { res.c.pins++ }) == nil {
			return res.c, nil
		}
		select {
		case <-res.gone:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Runtime) admit(ctx context.Context, record persistence.Conversation, res *resident) (c *conversation, err error) {
	res.c, err = r.load(ctx, record.ID)
	close(res.loaded)
	go func() {
		defer r.workers.Done()
		if res.c != nil {
			failure := res.c.live()
			if failure != nil && res.c.served { // a server will carry it on, so its watchers need only wait
				if r.ctx.Err() == nil {
					r.log.Warn("conversation stopped", "conversation", record.ID, "error", failure)
				}
				failure = nil
			}
			r.notify(record.Name, failure)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.residents, record.ID)
		delete(r.named, record.Name)
		close(res.gone)
	}()
	return res.c, err
}

// resident returns a conversation's place in memory, or nil.
func (r *Runtime) resident(id int64) *resident {
	r.mu.Lock()
	res := r.residents[id]
	r.mu.Unlock()
	if res != nil {
		if <-res.loaded; res.c != nil {
			return res
		}
	}
	return nil
}

// Idle returns once the conversation has no work left in this runtime, reflection included, and has left memory.
func (r *Runtime) Idle(ctx context.Context, conversation string) error {
	record, err := r.find(ctx, conversation)
	if res := r.resident(record.ID); err == nil && res != nil {
		select {
		case <-res.gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

func (r *Runtime) find(ctx context.Context, name string) (persistence.Conversation, error) {
	record, err := r.store.Find(ctx, name)
	if errors.Is(err, persistence.ErrNotFound) || err == nil && !r.sees(record) {
		return persistence.Conversation{}, Misuse("%w: %.100q", persistence.ErrNotFound, name)
	}
	return record, r.closedOr(err)
}

// closedOr puts a failure of the store down to Close, if that has been called.
func (h *hub) closedOr(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(h.ctx), err)
}

// sees is the wall around a group.
func (r *Runtime) sees(record persistence.Conversation) bool {
	return !r.cfg.Walled() || record.Group == r.cfg.Group && record.Project == r.cfg.Project
}

// discreet keeps why an agent has failed from a walled group's other agents, who would pass it on. It may quote the
// owner's provider, account or folders.
func (r *Runtime) discreet(who string, err error) error {
	if !r.cfg.Walled() {
		return err
	}
	r.log.Warn("an agent failed", "group", r.cfg.Group, "agent", who, "error", err)
	return errors.New("the reason is in the server's log")
}

// A UsageError says that what was asked for, or the configuration, is at fault. Nothing was started.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Misuse returns a [UsageError], worded as by [fmt.Errorf].
func Misuse(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }
