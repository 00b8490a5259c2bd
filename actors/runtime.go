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
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"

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
	Models  Models
	Forks   Forks
	Permits Permits
	Tools   []Tool
	Sources []ToolSource
	// Engines are custom kinds, by lower-case name.
	Engines map[string]Engine
	// User is nil if there is nobody to ask.
	User User
}

type parts = Parts

// ErrClosed means that the runtime has been closed. What it was doing can be resumed.
var ErrClosed = errors.New("the runtime is closed")

// A Runtime runs conversations. It is safe for concurrent use, and several may share a home.
type Runtime struct {
	parts
	cfg    *config.Config
	store  *persistence.Store
	log    hclog.Logger
	node   string
	system *actor.ActorSystem
	guard  *supervision.Guard

	ctx      context.Context
	shutdown context.CancelCauseFunc
	workers  sync.WaitGroup
	closing  sync.Once

	mu         sync.Mutex
	residents  map[int64]*resident
	watchers   map[string][]*watcher
	failures   map[string]error // what broke a conversation, until it is loaded again
	complaints map[Role]error
	polling    bool
	day        string
	daily      *supervision.Budget
}

// A resident is a conversation's place in memory.
type resident struct {
	name         string
	c            *conversation // nil if it failed to load
	loaded, gone chan struct{}
}

// New starts a runtime. Nothing runs until a conversation is sent a message or resumed.
func New(cfg *config.Config, store *persistence.Store, log hclog.Logger, p Parts) *Runtime {
	engines := map[string]Engine{}
	maps.Copy(engines, p.Engines)
	engines[nativeEngine], engines[teamEngine] = Engine{Kind: agent.LLM{}}, Engine{Kind: team.Kind{}}
	p.Engines = engines
	host, _ := os.Hostname()
	r := &Runtime{
		parts: p, cfg: cfg, store: store, log: log,
		node:      fmt.Sprintf("%.12s-%s", host, token()),
		system:    newSystem(log),
		guard:     supervision.NewGuard(cfg.Supervision.Breaker, log),
		residents: map[int64]*resident{}, watchers: map[string][]*watcher{}, failures: map[string]error{}, complaints: map[Role]error{},
	}
	r.ctx, r.shutdown = context.WithCancelCause(context.Background())
	return r
}

func token() string { return strings.ToLower(rand.Text()[:8]) }

// Close stops all work, leaves it resumable, and returns once it has stopped.
func (r *Runtime) Close() {
	r.closing.Do(func() {
		r.mu.Lock()
		r.shutdown(ErrClosed)
		r.mu.Unlock()
		r.workers.Wait()
		r.system.Shutdown()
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
		if !present {
			res = &resident{name: record.Name, loaded: make(chan struct{}), gone: make(chan struct{})}
			r.residents[record.ID] = res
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
			r.notify(record.Name, res.c.live())
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.residents, record.ID)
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
	if errors.Is(err, persistence.ErrNotFound) {
		err = &UsageError{fmt.Errorf("%w: %.100q", err, name)}
	}
	return record, err
}

// A UsageError says that what was asked for, or the configuration, is at fault. Nothing was started.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Misuse returns a [UsageError], worded as by [fmt.Errorf].
func Misuse(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }
