package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// Peers are the nodes of a cluster, this one included.
type Peers interface {
	// Deliver hands an order to [Server.Obey] on the node that owns a conversation or, if none does, on the one that
	// should. It tries again, elsewhere if need be, until one gives a receipt or ctx ends.
	Deliver(ctx context.Context, conversation int64, order []byte) (receipt []byte, err error)
	// Kinds returns the [Runtime.Kinds] of each node that takes conversations.
	Kinds() [][]string
}

// Kinds names the engines that this program has, in order.
func (r *Runtime) Kinds() []string { return slices.Sorted(maps.Keys(r.engines)) }

// ErrUnfit means that a conversation has a kind of agent that this program lacks.
var ErrUnfit = errors.New("is not part of this program")

// Movable reports whether an order failed for a reason that another node need not have.
func Movable(err error) bool {
	return errors.Is(err, ErrClosed) || errors.Is(err, ErrUnfit) || errors.Is(err, persistence.ErrSuperseded) ||
		errors.Is(err, persistence.ErrUnavailable)
}

// A Server is a runtime that stays up. It carries on unasked with the work that any server has left unfinished, and
// its questions wait for [Runtime.Answer].
type Server struct {
	rt        *Runtime
	peers     Peers
	observers atomic.Pointer[[]func(Event)]

	// ctx ends when the server begins to drain.
	ctx      context.Context
	drain    context.CancelFunc
	services sync.WaitGroup
}

// Serve makes the runtime a server. peers is nil outside a cluster. Call it once, before any other use.
func (r *Runtime) Serve(peers Peers) *Server {
	s := &Server{rt: r, peers: peers}
	s.ctx, s.drain = context.WithCancel(r.ctx)
	s.observers.Store(new([]func(Event)))
	r.server.Store(s)
	s.Supervise("resumer", s.resume)
	return s
}

// Observe has f called with each event that this process records, once it is on disk. f runs on the journal's
// writer, so it must not block.
func (s *Server) Observe(f func(Event)) {
	s.rt.mu.Lock()
	defer s.rt.mu.Unlock()
	s.observers.Store(new(append(slices.Clip(*s.observers.Load()), f)))
}

// Notify wakes the watchers of a conversation to which another node has added.
func (s *Server) Notify(conversation string) { s.rt.notify(conversation, nil) }

// Load counts the conversations in this process's memory.
func (s *Server) Load() int {
	s.rt.mu.Lock()
	defer s.rt.mu.Unlock()
	return len(s.rt.residents)
}

// Obey carries out what [Peers.Deliver] was given. An error means that the order should be delivered again: it is
// [Movable], or the store could not be read. Any other failure is in the receipt.
func (s *Server) Obey(ctx context.Context, conversation int64, sealed []byte) ([]byte, error) {
	record, err := s.rt.store.Get(ctx, conversation)
	if err != nil {
		return nil, err
	}
	var o order
	var out receipt
	if err = json.Unmarshal(sealed, &o); err == nil {
		err = s.suits(record, o)
	}
	if err == nil {
		out, err = s.rt.execute(ctx, record, o)
	}
	if Movable(err) {
		return nil, err
	}
	return seal(out, err), nil
}

// suits returns [ErrUnfit] if another node should claim a conversation. That is one with all the kinds that the order
// names, if this one lacks any. Failing that, a lead may delegate to any definition, so it is one with a kind that a
// definition names and all of this one's. No two nodes can thus leave a conversation to each other.
func (s *Server) suits(record persistence.Conversation, o order) error {
	own := s.rt.Kinds()
	others := slices.DeleteFunc(s.peers.Kinds(), func(kinds []string) bool { return hasAll(own, kinds) })
	if len(others) == 0 || record.Open() || s.rt.resident(record.ID) != nil { // open work has needs of its own
		return nil
	}
	view, err := s.rt.In(record.Project, record.Group)
	if err != nil {
		return err
	}
	library := view.cfg.Library()
	needs := [][]string{o.kinds(library), append(slices.Clip(own), kindOf(view.cfg.Engines.Lead))}
	for _, d := range library.Definitions {
		needs = append(needs, append(slices.Clip(own), kindOf(d.Engine)))
	}
	for _, need := range needs {
		if !hasAll(own, need) && slices.ContainsFunc(others, func(kinds []string) bool { return hasAll(kinds, need) }) {
			return fmt.Errorf("a kind of agent that another node has %w", ErrUnfit)
		}
	}
	return nil
}

func hasAll(kinds, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(kind string) bool { return !slices.Contains(kinds, kind) })
}

// Peek is [Runtime.Peek] for a conversation on any node.
func (s *Server) Peek(ctx context.Context, conversation string) (Snapshot, bool) {
	if snapshot, ok := s.rt.Peek(conversation); ok || s.peers == nil {
		return snapshot, ok
	}
	if record, err := s.rt.find(ctx, conversation); err == nil && record.Due {
		if out, _ := s.rt.dispatch(ctx, record, order{Peek: true}); out.Snapshot != nil {
			return *out.Snapshot, true
		}
	}
	return Snapshot{}, false
}

// A patient store waits for its database through an outage, until it is told to give up.
type patient interface{ GiveUp() }

// Drain stops the services, takes no more conversations, and lets go of each one as soon as it has no model call or
// tool in flight. It returns once all have gone, or ctx ends. Another server, or the next, carries them on.
// The end of ctx means that the process is stopping, so from then on it does not wait for a database that is away.
func (s *Server) Drain(ctx context.Context) error {
	r := s.rt
	if store, ok := r.store.Driver().(patient); ok {
		context.AfterFunc(ctx, store.GiveUp)
	}
	r.mu.Lock()
	s.drain()
	var ids []int64
	for id := range r.residents {
		ids = append(ids, id)
	}
	r.mu.Unlock()
	stopped := make(chan struct{})
	go func() { s.services.Wait(); close(stopped) }()
	leaving := []chan struct{}{stopped}
	for _, id := range ids {
		if res := r.resident(id); res != nil {
			_ = res.c.do(func() { res.c.draining = true })
			leaving = append(leaving, res.gone)
		}
	}
	for _, gone := range leaving {
		select {
		case <-gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// engage counts a model call or a tool as in flight, until it calls done. While the server drains, it waits instead.
// As a cancel holds the lock until it has reached every task, the place that one frees at a provider starts no other.
func (w *worker) engage(ctx context.Context) (done func(), err error) {
	c, engaged := w.c, false
	if _ = w.fenced(c.locked, func() {
		if engaged = !c.draining; engaged {
			c.engaged++
		}
	}); !engaged {
		defer w.t.clock.Hold()()
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	return func() {
		var last bool
		if _ = c.locked(func() { c.engaged--; last = c.draining }); last {
			_ = c.do(func() {})
		}
	}, nil
}

const (
	sweepEvery = 250 * time.Millisecond
	// maxSweepDelay spaces out the tries at a conversation that breaks each time before it can add an event.
	maxSweepDelay = time.Minute
)

// maxStarting bounds the conversations that are being given an owner at once.
const maxStarting = 256

// resume keeps looking for work that is due and has no owner. Work that no node can take holds up no other.
func (s *Server) resume(ctx context.Context) error {
	type try struct {
		head  int64
		delay time.Duration
		next  time.Time
		busy  atomic.Bool
	}
	var tries map[int64]*try
	var starting errgroup.Group
	starting.SetLimit(maxStarting)
	defer func() { _ = starting.Wait() }()
	for {
		due, owned, err := s.due(ctx)
		if err != nil && ctx.Err() == nil {
			s.rt.log.Debug("look for unfinished work", "error", err)
		}
		tried := make(map[int64]*try, len(tries))
		for _, record := range due {
			last := tries[record.ID]
			if last == nil || last.head != record.Head {
				last = &try{head: record.Head, delay: sweepEvery / 2}
			}
			tried[record.ID] = last
			if now := time.Now(); !owned[record.ID] && now.After(last.next) && !last.busy.Swap(true) {
				last.delay = min(2*last.delay, maxSweepDelay)
				last.next = now.Add(last.delay)
				starting.Go(func() error { s.carryOn(ctx, record); last.busy.Store(false); return nil })
			}
		}
		tries = tried
		if !supervision.Sleep(ctx, sweepEvery) {
			return nil
		}
	}
}

// due lists the conversations that a server should be running, and says which of them have an owner.
func (s *Server) due(ctx context.Context) (due []persistence.Conversation, owned map[int64]bool, err error) {
	if due, err = s.rt.store.Conversations(ctx, persistence.Selection{Due: true}); err != nil {
		return nil, nil, err
	}
	var here, elsewhere []int64
	s.rt.mu.Lock()
	for _, c := range due {
		if s.rt.residents[c.ID] != nil {
			here = append(here, c.ID)
		} else {
			elsewhere = append(elsewhere, c.ID)
		}
	}
	s.rt.mu.Unlock()
	if owned, err = s.rt.store.Owned(elsewhere...); err != nil {
		return nil, nil, err
	}
	for _, id := range here {
		owned[id] = true
	}
	return due, owned, nil
}

func (s *Server) carryOn(ctx context.Context, record persistence.Conversation) {
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := s.rt.dispatch(limited, record, order{CarryOn: true}); err != nil && ctx.Err() == nil {
		s.rt.log.Warn("unfinished work could not be resumed", "conversation", record.ID, "error", err)
	}
}

// carryOn runs what a crash or a drain cut short. What a limit or a failure has stopped stays stopped.
func (c *conversation) carryOn() error {
	var unfit error
	err := c.commit(func() {
		if unfit = c.fit(); unfit == nil && c.underWay() {
			c.run()
		}
	})
	return errors.Join(err, unfit)
}

// fit says whether this program has the kinds that the conversation's open tasks need.
func (c *conversation) fit() error {
	if c.running {
		return nil
	}
	for _, t := range c.order {
		if _, ok := c.rt.engines[t.profile.Engine]; !ok && t.working() && t.Role != Guest {
			return Misuse("the engine %q of task %s %w: resume with the program that began it, or cancel the task", t.profile.Engine, t.Task, ErrUnfit)
		}
	}
	return nil
}
