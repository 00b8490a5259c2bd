package actors

import (
	"context"

	"github.com/aetheel/aetheel/supervision"
)

// The pool shares a conversation's slots among its subagents, first come first served. A task has a slot while it
// has work in hand, and its clock runs for just as long. The conversation's lock guards it.
type pool struct {
	free  int
	queue []ticket
}

type ticket struct {
	stint  *stint
	seated chan struct{}
}

// A stint is one incarnation of an agent: from a start or restart until it crashes or finishes. Effects carry the
// stint that started them, and can record nothing once it has ended.
type stint struct {
	ctx    context.Context
	cancel context.CancelFunc
	clock  *supervision.Clock
	// exempt agents, the lead and the runtime's chores, need no slot.
	exempt bool
	// users counts the effects that need the slot. They share one.
	users  int
	holds  bool
	seated chan struct{}
	// onSeat is called when it first has a slot, so that a task that queues has no worker yet. Then it is nil.
	onSeat func()
}

func (s *stint) seat() {
	close(s.seated)
	if s.onSeat != nil {
		s.onSeat()
		s.onSeat = nil
	}
}

func (s *stint) live() bool { return s != nil && s.ctx.Err() == nil }

// join returns a channel that is closed once the stint has its slot. Each join is followed by a leave.
func (p *pool) join(s *stint) <-chan struct{} {
	s.users++
	if s.users == 1 && s.live() {
		s.seated = make(chan struct{})
		s.clock.Run(s.exempt)
		if s.exempt {
			s.seat()
		} else {
			p.queue = append(p.queue, ticket{s, s.seated})
			p.serve()
		}
	}
	return s.seated
}

func (p *pool) leave(s *stint) {
	s.users--
	if s.users == 0 && s.live() {
		p.vacate(s)
	}
}

// end cancels a stint's effects and frees its slot.
func (p *pool) end(s *stint) {
	if s.live() {
		s.cancel()
		p.vacate(s)
	}
}

func (p *pool) vacate(s *stint) {
	s.clock.Run(false)
	s.seated = nil
	if s.holds {
		s.holds = false
		p.free++
		p.serve()
	}
}

func (p *pool) serve() {
	for ; p.free > 0 && len(p.queue) > 0; p.queue = p.queue[1:] {
		if next := p.queue[0]; next.stint.seated == next.seated { // otherwise it has left the queue
			p.free--
			next.stint.holds = true
			next.stint.clock.Run(true)
			next.stint.seat()
		}
	}
}
