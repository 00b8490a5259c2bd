package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// A worker is the restartable half of an agent. It folds the agent's events, asks its kind what to add, and starts
// an effect for whatever the state shows to be open. It never blocks its mailbox.
type worker struct {
	c     *conversation
	t     *task
	stint *stint
	*mind

	kit        *kit
	preparing  bool
	rounds     int   // of decisions, in this turn
	behind     bool  // more mail had come when its last decisions were recorded
	objections int   // to its result
	thinking   int64 // the Think whose effect has been started
	next       int   // the first call that has not been started
	calling    int   // effects that run calls
	exclusive  bool  // one of them must run alone
}

// A mind is what the lead keeps from turn to turn, and what a crash destroys.
type mind struct {
	state *agent.State
	// chat holds the history as it was last sent.
	chat    Chat
	chatKey chatKey
	// refused holds the windows of the models that have refused the history, in tokens as they are estimated here.
	refused sync.Map
	// hopeless is the size at which a compaction failed. The next is paid for only once the history has grown.
	hopeless int
}

// effectEnded tells a worker that one of its effects has returned. then runs on the worker.
type effectEnded struct{ then func() }

func (w *worker) Receive(ctx actor.Context) {
	defer func() {
		if value := recover(); value != nil {
			panic(caught(value)) // Proto.Actor would drop the stack
		}
	}()
	switch m := ctx.Message().(type) {
	case *actor.Started:
		w.prepare()
		w.rest()
	case hint:
		w.turn(ctx)
	case effectEnded:
		m.then()
		w.turn(ctx)
		w.rest() // only now, so that the slot passes from one step to the next
	}
}

// start runs work on a goroutine of its own, once the task has a slot, and then runs then on the worker.
// An error from work fails the task, and a panic is the worker's.
func (w *worker) start(work func(context.Context) error, then func()) {
	c, t, ctx := w.c, w.t, w.stint.ctx
	_ = c.locked(func() {
		if !w.stint.live() {
			return
		}
		seated, self := c.pool.join(w.stint), t.worker
		t.effects++
		c.effect(func() {
			defer func() {
				if value := recover(); value != nil {
					reason := caught(value)
					then = func() { panic(reason) }
				}
				_ = c.locked(func() { t.effects-- })
				if ctx.Err() == nil {
					c.rt.system().Root.Send(self, effectEnded{then})
				}
			}()
			select {
			case <-seated:
			case <-ctx.Done():
				return
			}
			if err := work(ctx); err != nil {
				w.fail(agent.Failed, err)
			}
		})
	})
}

// fail ends the task for a reason of the runtime's, and not of its agent's.
func (w *worker) fail(status agent.Status, err error) {
	if !w.t.isLead() && w.stint.live() { // no model reads why the lead failed
		err = w.c.rt.discreet(w.t.Task, err)
	}
	_ = w.do(func() { w.c.finish(w.t, agent.Finish{Status: status, Error: err.Error()}) })
}

// rest gives up one claim on the slot. An agent that then waits for nothing in particular is on the clock.
func (w *worker) rest() {
	_ = w.c.locked(func() {
		w.c.pool.leave(w.stint)
		w.timeIdleness()
	})
}

func (w *worker) timeIdleness() {
	if w.stint.live() && w.stint.users == 0 {
		w.t.clock.Run(w.t.live == 0 && len(w.t.waits) == 0)
	}
}

// do is conversation.do, unless the stint has ended.
func (w *worker) do(f func()) error { return w.fenced(w.c.do, f) }

// commit is conversation.commit, unless the stint has ended.
func (w *worker) commit(f func()) error { return w.fenced(w.c.commit, f) }

// record adds an effect's outcome. The worker's next turn commits it together with what the kind decides next.
func (w *worker) record(outcome agent.Event) error {
	return w.fenced(w.c.locked, func() { w.c.add(w.t, outcome) })
}

func (w *worker) fenced(run func(func()) error, f func()) error {
	var ended error
	err := run(func() {
		if ended = w.stint.ctx.Err(); ended == nil {
			f()
		}
	})
	return errors.Join(err, ended)
}

// prepare gathers what the agent needs and the mailbox must not wait for: its state, its fork and its tools.
func (w *worker) prepare() {
	c, t, state := w.c, w.t, w.state
	var ready *kit
	w.preparing = true
	w.start(func(ctx context.Context) (err error) {
		var p *profile
		var replayTo int64
		// What an earlier stint started must have stopped, or two commands could share the fork.
		if err := c.await(ctx, func() bool { p, replayTo = t.profile, t.replayTo; return t.effects == 1 }); err != nil {
			return err
		}
		if ready, err = c.kit(p); err != nil {
			return err
		}
		if state == nil {
			if state, err = c.recall(t, replayTo); err != nil {
				return err
			}
		}
		return w.openFork(ctx)
	}, func() {
		w.state, w.kit, w.preparing = state, ready, false
		state.CanDelegate, state.Room = ready.tools["Delegate"] != nil, w.resultRoom(ready)
		state.MaxTurns, state.RepeatLimit = ready.MaxTurns, c.cfg.Supervision.RepeatLimit
		if !t.isLead() {
			state.Timeout = ready.Timeout.Duration()
		}
	})
}

// recall folds a task's events, up to the one numbered until, from the journal.
func (c *conversation) recall(t *task, until int64) (*agent.State, error) {
	state := agent.NewState(agent.Brief{ID: t.Task, Agent: t.Agent, Task: t.Text, Args: t.Args, Lead: t.isLead()})
	if until == 0 {
		return state, nil
	}
	if err := c.commit(func() {}); err != nil {
		return nil, err
	}
	return state, c.vital(c.rt.read(c.ctx, c.log.ID, persistence.Filter{After: t.first, Until: until, Actor: t.Task}, func(e entry) {
		state.Apply(e.seq, e.request, e.event)
	}))
}

// turn brings the state up to date and lets the kind decide, until it has nothing to add.
func (w *worker) turn(ctx actor.Context) {
	if w.preparing {
		return
	}
	w.rounds, w.behind = 0, false
	// This first exchange commits nothing, so that an outcome shares a commit with what is decided about it.
	for entries, ok := w.exchange(w.c.locked, nil); ok; {
		for _, e := range entries {
			w.state.Apply(e.seq, e.request, e.event)
		}
		if !w.stint.live() {
			return
		}
		if w.behind { // under steady mail, its effects and its own mailbox must have their turn too
			w.act()
			ctx.Send(ctx.Self(), hint{})
			return
		}
		w.state.Ran = w.t.clock.Used()
		decisions := w.enforce(w.kit.kind.Decide(w.state))
		w.vet(decisions)
		if entries, ok = w.exchange(w.c.do, decisions); ok && len(entries) == 0 {
			w.act()
			return
		}
	}
}

// exchange records decisions, unless events that the kind did not see have voided them, and returns all that is new.
// It reports false if the worker cannot go on as it is.
func (w *worker) exchange(under func(func()) error, decisions []agent.Decision) (entries []entry, ok bool) {
	t := w.t
	err := w.fenced(under, func() {
		if ok = t.profile == w.kit.profile; !ok {
			return
		}
		if len(t.pending) > 0 {
			decisions = despite(t.pending, decisions)
			w.behind = len(decisions) > 0
		}
		if len(decisions) > 0 {
			w.propose(decisions)
			w.rounds++
		}
		entries, t.pending = t.pending, nil
		t.woken = len(entries) > 0
		w.timeIdleness()
	})
	if err == nil && !ok { // a new message has given the lead another profile
		w.prepare()
	}
	return entries, ok
}

// despite returns the decisions that still hold once more events have come, which is none unless those are all
// ordinary messages, and the kind saves how far it has read. They then stay in its inbox, or it has said that it is deaf to them.
func despite(news []entry, decisions []agent.Decision) []agent.Decision {
	var stands bool
	decisions = slices.Clone(decisions)
	for i, decision := range decisions {
		switch d := decision.(type) {
		case agent.Think:
			return nil
		case agent.Finish:
			if stands = d.Deaf; !stands {
				return nil
			}
		case agent.Save:
			d.Before = cmp.Or(d.Before, news[0].seq)
			decisions[i], stands = d, true
		}
	}
	if !stands || slices.ContainsFunc(news, func(e entry) bool { m, mail := e.event.(agent.Heard); return !mail || m.Urgent }) {
		return nil
	}
	return decisions
}

// propose records a kind's decisions.
func (w *worker) propose(decisions []agent.Decision) {
	for _, decision := range decisions {
		switch d := decision.(type) {
		case agent.Think:
			d.Room = w.resultRoom(w.kit)
			w.c.add(w.t, d)
		case agent.Say:
			w.c.say(w.t, d.Text)
		case agent.Finish:
			w.c.finish(w.t, d)
			return
		default:
			w.c.add(w.t, d)
		}
	}
}

// act starts the effects that are open and not yet running.
func (w *worker) act() {
	if s := w.state; s.Thinking != 0 && s.Thinking != w.thinking {
		w.thinking = s.Thinking
		w.think()
	}
	w.runCalls()
}
