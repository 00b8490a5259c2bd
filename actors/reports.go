package actors

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// reports reads the journal once for all the tasks of a request. Whoever has the turn reads for the others.
type reports struct {
	rt     *Runtime
	record persistence.Conversation
	ticket Ticket
	byTask map[string]*Task

	turn    chan struct{}
	cursor  int64
	stopped error
}

var reportTypes = []string{Requested{}.Type(), agent.Finish{}.Type(), TaskEnded{}.Type(), Result{}.Type()}

// await returns once the task has ended, and has its report.
func (s *reports) await(ctx context.Context, t *Task) error {
	if t.hasEnded() {
		return nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-t.ended:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	w := s.rt.watch(s.record.Name)
	defer w.stop()
	for {
		switch err := s.read(ctx); {
		case t.hasEnded():
			return nil
		case err != nil:
			return cmp.Or(context.Cause(ctx), s.rt.closedOr(err))
		}
		if err := w.sleep(ctx); err != nil {
			return err
		}
	}
}

func (t *Task) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

func (s *reports) read(ctx context.Context) error {
	before := s.cursor
	if err := s.rt.read(ctx, s.record.ID, persistence.Filter{After: s.cursor, Types: reportTypes}, s.note); err != nil || s.cursor > before {
		return cmp.Or(err, s.stopped)
	}
	record, err := s.rt.store.Get(ctx, s.record.ID)
	if err == nil && record.Name != s.record.Name { // it has been pruned
		err = persistence.ErrNotFound
	}
	return cmp.Or(err, s.stopped)
}

func (s *reports) note(e entry) {
	if s.cursor = e.seq; e.request != s.ticket.Request {
		return
	}
	switch event := e.event.(type) {
	case Requested: // it has been resumed
		s.stopped = nil
	case agent.Finish:
		if t := s.byTask[e.actor]; t != nil {
			t.report.Text = event.Text
		}
	case TaskEnded:
		if t := s.byTask[e.actor]; t != nil {
			t.report.TaskEnded = event
			close(t.ended)
		}
	case Result:
		if cause := ErrFailed; event.Resumable && e.seq > s.ticket.After {
			if event.Status == Limited {
				cause = ErrLimited
			}
			s.stopped = fmt.Errorf("%w: %s", cause, event.Error)
		}
	}
}
