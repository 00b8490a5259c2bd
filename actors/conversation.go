package actors

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// A conversation is a journal that this process owns, with the state that its actors share.
//
// Its lock orders all events. An event is folded in as it is added, before it is on disk; whatever is decided on top
// of it comes later in the journal, and so cannot outlast it. Only effects and watchers wait for the commit.
// Neither agent code nor I/O ever runs under the lock.
type conversation struct {
	rt        *Runtime
	cfg       *config.Config
	equipment *Equipment
	log       *persistence.Log
	// served conversations are a server's, to carry on with and to ask its users.
	served bool

	ctx     context.Context
	stop    context.CancelCauseFunc
	effects sync.WaitGroup
	// floor is held by the one question that the user is being asked.
	floor chan struct{}

	// surveyed is the latest description of the situation.
	surveyed atomic.Pointer[string]

	// onDisk is the last event that has been committed.
	onDisk atomic.Int64

	mu sync.Mutex
	*ledger
	pool     pool
	defined  map[string]*profile // by content
	batch    []entry             // not yet handed to the writer, like spent
	spent    []persistence.Usage
	overdue  []entry // bills for the calls that its stop has cut off
	flushed  *commit // the last batch handed to the writer
	touched  []*task // have new events
	sleepers []sleeper
	pins     int  // callers that need it to stay in memory
	running  bool // until then its agents stay as the journal left them
	choring  bool
	draining bool
	engaged  int // model calls and tools in flight
}

type commit struct {
	done chan struct{}
	err  error
	due  bool
}

func (c *commit) wait() error {
	<-c.done
	return c.err
}

type sleeper struct {
	until func() bool
	wake  chan struct{}
}

// errUnloaded ends a conversation that has nothing more to do for now.
var errUnloaded = errors.New("the conversation has left memory")

// locked runs f under the lock, unless the conversation has stopped.
func (c *conversation) locked(f func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	f()
	c.sleepers = slices.DeleteFunc(c.sleepers, func(s sleeper) bool {
		done := s.until()
		if done {
			close(s.wake)
		}
		return done
	})
	return nil
}

// do runs f, adds what follows from its events, and commits them all together.
func (c *conversation) do(f func()) error {
	return c.locked(func() {
		f()
		c.react()
		c.flush()
		for _, t := range c.touched {
			c.wake(t)
		}
		c.touched = c.touched[:0]
		if c.pins == 0 && (len(c.open) == 0 || !c.running || c.draining && c.engaged == 0) {
			c.stop(errUnloaded)
		}
	})
}

// add appends an event to t's part of the journal, under t's request.
func (c *conversation) add(t *task, event agent.Event) { c.addFor(t.request.id, t.Task, event) }

func (c *conversation) addFor(request int64, actor string, event agent.Event) {
	e := entry{seq: c.seq + 1, request: request, actor: actor, node: c.rt.node, time: time.Now(), event: event}
	c.apply(e)
	c.batch = append(c.batch, e)
	c.touched = append(c.touched, c.tasks[actor])
}

// react ends the waits and the requests that are over.
func (c *conversation) react() {
	for ; len(c.ripe) > 0; c.ripe = c.ripe[1:] {
		if w := c.ripe[0]; w.over() {
			c.add(w.owner, w.outcome("Something urgent has come, so the wait has ended. What is due from %s will arrive as a message."))
		}
	}
	for _, r := range c.open {
		if c.over(r) {
			c.addFor(r.id, leadID, r.outcome())
			c.startChores()
		}
	}
}

func (c *conversation) flush() {
	if len(c.batch) == 0 || c.ctx.Err() != nil {
		return
	}
	entries, flushed := c.batch, &commit{done: make(chan struct{}), due: c.served && c.underWay()}
	records := func() ([]persistence.Record, error) { return encode(entries) }
	batch := persistence.Batch{Records: records, Usage: c.spent, Settled: len(c.open) == 0, Due: flushed.due}
	c.log.Append(batch, func(err error) {
		if flushed.err = err; err == nil {
			c.onDisk.Store(entries[len(entries)-1].seq)
		}
		close(flushed.done)
		if err != nil {
			c.stop(err)
		} else if slices.ContainsFunc(entries, entry.public) {
			c.rt.announce(c.log.Name, entries)
		}
	})
	c.batch, c.spent, c.flushed = nil, nil, flushed
}

// commit is do, and returns once everything so far is on disk. That also proves that this process is still the owner.
func (c *conversation) commit(f func()) error {
	var flushed *commit
	var dropped bool // the conversation stopped while f ran
	if err := c.do(func() { f(); c.react(); c.flush(); flushed, dropped = c.flushed, len(c.batch) > 0 }); err != nil || dropped {
		return context.Cause(c.ctx)
	}
	if err := flushed.wait(); err != nil {
		return err
	}
	return c.vital(c.log.Check())
}

// await returns once a condition on the ledger holds.
func (c *conversation) await(ctx context.Context, until func() bool) error {
	s := sleeper{until, make(chan struct{})}
	if err := c.locked(func() { c.sleepers = append(c.sleepers, s) }); err != nil {
		return err
	}
	select {
	case <-s.wake:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// halt stops all work and leaves it resumable. It is called under the lock.
func (c *conversation) halt(culprit *request, status agent.Status, why string, overBudget bool) {
	for _, r := range c.open {
		result := r.outcome()
		result.Text, result.Status, result.Error = "", status, why
		result.Resumable, result.OverBudget = true, overBudget && r == culprit
		c.addFor(r.id, leadID, result)
	}
	c.flush()
	c.stop(errUnloaded)
}

// wake tells a task's worker that it has new events. Actors send each other nothing but such hints.
func (c *conversation) wake(t *task) {
	if t.worker != nil && !t.woken {
		t.woken = true
		c.rt.system().Root.Send(t.worker, hint{})
	}
}

// nudge tells a task's supervisor that there may be something for it to do. The first time, it has the parent's
// spawn one, so a task that queues costs no actor.
func (c *conversation) nudge(t *task) {
	if t.supervisor != nil {
		c.rt.system().Root.Send(t.supervisor, hint{})
	} else if !t.isLead() && !t.conceived {
		t.conceived = true
		if t.parent.unborn = append(t.parent.unborn, t); len(t.parent.unborn) == 1 {
			c.nudge(t.parent)
		}
	}
}

type hint struct{}
