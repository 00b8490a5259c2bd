package actors

import (
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// A supervisor is the lasting half of a subagent. It is the parent of the task's worker and of its children's
// supervisors. It runs no agent code, so a crash takes only the worker, and the children work on.
type supervisor struct {
	c *conversation
	t *task
	// stint is the one that the present worker serves.
	stint    *stint
	stopping bool
}

// A crash is a recovered panic.
type crash struct{ value, stack string }

func (c crash) Error() string { return "panic: " + c.value }

// caught describes a panic. Call it from the deferred function that recovered.
func caught(value any) crash {
	if c, ok := value.(crash); ok {
		return c
	}
	return crash{fmt.Sprintf("%.500v", value), string(debug.Stack())}
}

func (s *supervisor) Receive(ctx actor.Context) {
	defer s.c.contain()
	switch m := ctx.Message().(type) {
	case *actor.Started, hint:
		_ = s.c.locked(func() { s.reconcile(ctx) })
	case *actor.Terminated:
		_ = s.c.locked(func() {
			if m.Who.Equal(s.t.worker) {
				s.t.worker = nil
				s.reconcile(ctx)
			}
		})
	}
}

// contain keeps a fault in the runtime's own code to one conversation, which stays resumable.
func (c *conversation) contain() {
	if value := recover(); value != nil {
		reason := caught(value)
		c.rt.log.Error("conversation crashed", "conversation", c.log.ID, "stack", reason.stack)
		c.stop(reason)
	}
}

// reconcile makes the actors match the ledger.
func (s *supervisor) reconcile(ctx actor.Context) {
	c, t := s.c, s.t
	if s.stopping {
		return
	}
	t.supervisor = ctx.Self()
	for _, child := range t.unborn {
		ctx.Spawn(c.rt.crew.props(&supervisor{c: c, t: child}))
	}
	t.unborn = nil

	if t.worker != nil && s.stint != nil && !s.stint.live() {
		s.stint = nil
		ctx.Stop(t.worker)
	}
	switch {
	case t.ended != nil:
		s.stopping = true
		t.mind = nil
		ctx.Stop(ctx.Self())
	case t.finish != nil:
		if !t.concluding && (t.live == 0 || t.isLead()) {
			c.conclude(t)
		}
	case t.worker == nil && t.stint.live() && t.stint.onSeat == nil:
		if t.mind == nil {
			t.mind = &mind{}
		}
		w := &worker{c: c, t: t, stint: t.stint, mind: t.mind}
		s.stint, t.woken = t.stint, true
		t.worker = ctx.Spawn(c.rt.crew.props(w))
	}
}

// HandleFailure is Proto.Actor's supervisor hook. It always stops the worker, since Proto.Actor's own restart can
// revive an actor that is stopping. A new worker starts from the journal.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	defer s.c.contain()
	parent.StopChildren(child)
	_ = s.c.do(func() { s.c.crashed(s.t, s.stint, caught(reason)) })
}
