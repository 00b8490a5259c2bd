package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/aetheel/aetheel/persistence"
)

// grace is how long work that has been told to stop is waited for. A goroutine cannot be killed, so after that it
// is left behind, where its ended stint keeps it from recording anything.
const grace = 3 * time.Second

// The consciousness is the root of a conversation's actors, and the lead's supervisor. It lives while the
// conversation has work.
type consciousness struct {
	supervisor
	stopped chan struct{}
}

func (m *consciousness) Receive(ctx actor.Context) {
	if _, stopped := ctx.Message().(*actor.Stopped); stopped {
		close(m.stopped)
	}
	m.supervisor.Receive(ctx)
}

// load claims a conversation and rebuilds it from its journal. It comes pinned, and not yet running.
func (r *Runtime) load(ctx context.Context, id int64) (*conversation, error) {
	log, err := r.store.Claim(ctx, id)
	if err != nil {
		return nil, err
	}
	ledger, err := r.replay(ctx, log.Conversation, log.Settled)
	if err != nil {
		log.Release()
		return nil, err
	}
	c := &conversation{
		rt: r, cfg: r.cfg, equipment: &r.equipment, log: log, served: log.Due || r.server.Load() != nil,
		ledger: ledger, pins: 1, floor: make(chan struct{}, 1),
		pool: pool{free: r.cfg.Subagents.MaxConcurrent}, defined: map[string]*profile{}, flushed: &commit{done: make(chan struct{}), due: log.Due},
	}
	close(c.flushed.done)
	c.onDisk.Store(log.Head)
	c.ctx, c.stop = context.WithCancelCause(r.ctx)
	c.checkpoint()
	for _, p := range c.profiles {
		c.defined[p.key()] = p
	}
	for _, t := range c.order {
		if t.ended == nil {
			c.adopt(t)
		} else if t.last > log.Settled {
			c.forgetFork(t)
		}
	}
	return c, nil
}

// run sets the conversation's agents going. It is called under the lock.
func (c *conversation) run() {
	if c.running {
		return
	}
	c.running = true
	for _, r := range c.open {
		if r.result != nil && !r.cancelled && !r.Chore { // it had been stopped, and goes on with the rest
			c.resume(r, nil)
		}
	}
	for _, t := range slices.Concat([]*task{c.lead}, c.order) {
		if t.Role == Guest && t.first <= c.log.Head {
			c.cancel(t, "its engine was stopped")
		}
		for call := range t.waits {
			if call < 0 && !c.rt.engines[t.profile.Engine].replays { // the program that waited has gone
				c.abandon(t, call)
			}
		}
		for call := range t.questions {
			if call < mergeCall { // and so has the one that asked
				c.respond(t, call, Response{Verdict: Unattended}, "")
			}
		}
		c.begin(t)
		c.timeQuestions(t)
	}
}

// live spawns the consciousness, and takes the conversation out of memory once it stops. It returns why it
// stopped, unless that was in good order.
func (c *conversation) live() error {
	root := &consciousness{supervisor{c: c, t: c.lead}, make(chan struct{})}
	pid := c.rt.system().Root.Spawn(c.rt.crew.props(root))
	select {
	case <-c.ctx.Done():
	case <-c.log.Lost():
		c.stop(cmp.Or(c.log.Check(), persistence.ErrSuperseded))
	}

	c.mu.Lock() // the last time: from here on, locked refuses
	for _, t := range c.tasks {
		t.clock.Run(false)
		for _, w := range t.waits {
			w.close()
		}
	}
	flushed, unflushed := c.flushed, c.spent
	c.mu.Unlock()

	c.rt.system().Root.Stop(pid)
	c.effects.Wait()
	select {
	case <-root.stopped:
	case <-time.After(grace):
		c.rt.log.Warn("an agent's Decide has not returned", "conversation", c.log.ID)
	}
	err := flushed.wait()
	if err == nil {
		err = c.billOverdue(flushed.due)
	}
	if len(unflushed) > 0 {
		_ = c.rt.store.Spend(unflushed...) // a store that fails has been reported
	}
	for _, t := range c.tasks {
		if t.cleanUp(); t.fork != nil && t.ended == nil {
			t.fork.Close()
		}
	}
	c.log.Release()
	if cause := context.Cause(c.ctx); err == nil && !errors.Is(cause, errUnloaded) {
		return cause
	}
	return err
}
