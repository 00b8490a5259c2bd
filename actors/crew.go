package actors

import (
	"context"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

// A crew runs functions as the go statement does, but on goroutines that have run others. Mailboxes and effects are
// brief, and growing a new stack for each was a fifth of their cost.
type crew struct {
	ctx  context.Context
	jobs chan func()
	idle atomic.Int32
}

// maxIdle bounds the goroutines that wait for more to do.
const maxIdle = 32

// Schedule implements [actor.Dispatcher].
func (c *crew) Schedule(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

// Throughput implements [actor.Dispatcher], with Proto.Actor's own figure.
func (*crew) Throughput() int { return 300 }

// growStack grows a new goroutine's stack in one step, while there is nothing on it to move.
//
//go:noinline
func growStack(i int) byte {
	var room [10 << 10]byte
	return room[i]
}

func (c *crew) work(job func()) {
	growStack(0)
	for job(); c.idle.Add(1) <= maxIdle; job() {
		select {
		case job = <-c.jobs:
			c.idle.Add(-1)
		case <-c.ctx.Done():
			return
		}
	}
	c.idle.Add(-1)
}

// props make a, and run its mailbox on the crew.
func (c *crew) props(a actor.Actor) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return a }, actor.WithDispatcher(c))
}

// effect runs f beside the actors. The conversation stays in memory until it has returned.
func (c *conversation) effect(f func()) {
	c.effects.Add(1)
	c.rt.crew.Schedule(func() {
		defer c.effects.Done()
		f()
	})
}
