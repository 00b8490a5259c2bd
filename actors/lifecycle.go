package actors

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/supervision"
)

// life is the part of a task that exists only while its conversation is in memory.
type life struct {
	supervisor, worker *actor.PID
	unborn             []*task // children that have no supervisor yet
	conceived          bool    // it has been among its parent's unborn
	woken              bool    // the worker will look at pending without a hint
	stint              *stint
	effects            int // in flight, of any stint
	clock              *supervision.Clock
	overtime           atomic.Bool                       // its time is up, and it has a little more for its report
	running            map[*context.CancelCauseFunc]bool // the tools that overtime stops
	concluding         bool
	aborted            bool               // it was cancelled, so its conclusion must not wait for anyone
	abort              context.CancelFunc // ends the conclusion's waits

	// mind belongs to the worker. After a crash it is nil, and is rebuilt from the events up to replayTo.
	mind     *mind
	replayTo int64

	draft    draft
	forking  sync.Mutex
	fork     Fork
	cleanups []func() // guarded like fork
}

// spawn records a new task under parent and sets it going. seed is the history that it starts from.
func (c *conversation) spawn(parent *task, r *request, p *profile, e TaskStarted, seed *agent.Seeded) (*task, error) {
	if limit := c.cfg.Subagents.MaxTasks; r.tasks >= limit && e.Role.limited() {
		return nil, fmt.Errorf("this request has started its limit of %d tasks (subagents.max_tasks): finish with what you have", limit)
	}
	e.Task = fmt.Sprintf("t%d-%d", c.log.ID, len(c.order)+1)
	e.Agent, e.Model, e.ModelSource, e.Fork, e.Profile = p.Agent, p.runsOn(), p.ModelSource, p.Fork, c.define(p)
	if !parent.isLead() {
		e.Parent = parent.Task
	}
	c.addFor(r.id, e.Task, e)
	t := c.tasks[e.Task]
	if seed != nil && len(seed.History) > 0 {
		c.add(t, *seed)
	}
	c.adopt(t)
	c.begin(t)
	return t, nil
}

// adopt gives a task its clock.
func (c *conversation) adopt(t *task) {
	t.clock = supervision.NewClock(t.profile.Timeout.Duration(), t.ran, func() {
		_ = c.do(func() { c.expire(t) })
	})
	if t.finish != nil { // a crash cut its conclusion short
		c.nudge(t)
	}
}

// begin opens a new stint and queues it for a slot.
func (c *conversation) begin(t *task) {
	if !c.running || t.ended != nil || t.finish != nil || t.stint.live() || t.Role == Guest {
		return
	}
	t.stint = &stint{clock: t.clock, exempt: t.isLead() || t.Role.chore(), onSeat: func() { c.nudge(t) }}
	t.stint.ctx, t.stint.cancel = context.WithCancel(c.ctx)
	c.pool.join(t.stint) // the worker leaves for it, once it has started
}

// finish closes a task to further steps, and cancels all below it in the same commit. The first to call it decides
// how the task ends. Its supervisor then concludes it.
func (c *conversation) finish(t *task, e agent.Finish) {
	if t.ended != nil || t.finish != nil {
		return
	}
	if t.complete != "" && (e.Status == agent.Failed || e.Status == agent.TimedOut) {
		e = agent.Finish{Status: agent.Done, Text: t.complete}
	}
	if e.Text == "" && e.Status != agent.Done && !t.isLead() {
		e.Text = t.said
	}
	c.add(t, e)
	c.pool.end(t.stint)
	c.nudge(t)
	if !t.isLead() {
		c.cancelChildren(t, "its parent ended")
	}
}

func (c *conversation) cancel(t *task, why string) {
	t.aborted = true
	if t.abort != nil {
		t.abort()
	}
	if t.finish != nil && !t.isLead() {
		c.cancelChildren(t, why) // its summary
	}
	c.finish(t, agent.Finish{Status: agent.Cancelled, Error: why})
}

func (c *conversation) cancelChildren(t *task, why string) {
	for _, child := range t.children {
		if child.ended == nil {
			c.cancel(child, why)
		}
	}
}

// withdraw cancels a request: its tasks, and the lead's turn if that serves it.
func (c *conversation) withdraw(r *request) {
	const why = "cancelled by the user"
	// The lead's fork may hold the work of children that have ended, which is set aside as its turn is concluded.
	involved := r.inTurn || c.lead.wrote && !c.owing()
	c.addFor(r.id, leadID, agent.Withdrawn{})
	if r.prompt != "" {
		c.brief(r, "The user has cancelled a request. Do not go on with it unless they ask again: "+agent.Excerpt(r.prompt, 200))
	}
	for _, t := range c.lead.children {
		if t.ended == nil && t.request == r {
			c.cancel(t, why)
		}
	}
	if involved {
		c.cancel(c.lead, why)
	}
}

// crashed applies the restart policy to a task whose worker has panicked.
func (c *conversation) crashed(t *task, s *stint, reason crash) {
	c.rt.log.Error("agent crashed", "task", t.Task, "agent", t.Agent, "stack", reason.stack)
	t.mind, t.pending, t.replayTo = nil, nil, c.seq
	if !s.live() {
		return
	}
	c.add(t, TaskRestarted{Task: t.Task, Error: reason.Error()})
	policy := supervision.Restarts{Max: t.profile.MaxRestarts, Window: c.cfg.Supervision.Window.Duration()}
	delay, restart := policy.Decide(t.crashes)
	// However slowly they come, crashes must not keep a task alive for ever.
	if !restart || len(t.crashes) > 10*policy.Max {
		c.finish(t, agent.Finish{Status: agent.Failed, Error: fmt.Sprintf("%v; gave up after %d restarts (supervision.max_restarts)", reason, len(t.crashes)-1)})
		return
	}
	c.pool.end(s)
	time.AfterFunc(delay, func() { _ = c.do(func() { c.begin(t) }) })
}
