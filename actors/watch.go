package actors

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// An Event is an entry of the journal that people may want to see.
type Event struct {
	Type         string    `json:"type"`
	Time         time.Time `json:"time"`
	Conversation string    `json:"conversation"`
	// Node names the process that recorded it.
	Node    string `json:"node"`
	Seq     int64  `json:"seq"`
	Request int64  `json:"request"`
	// Data is a [TaskStarted], [TaskRestarted], [Retrying], [TaskEnded], [Message], [Asked], [Answered] or
	// [Result], or an [agent.Say] for a reply of the lead's.
	Data agent.Event `json:"-"`
}

// MarshalJSON puts Data's fields beside the others.
func (e Event) MarshalJSON() ([]byte, error) {
	type header Event
	head, err := json.Marshal(header(e))
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(e.Data)
	if err != nil {
		return nil, err
	}
	return slices.Concat(head[:len(head)-1], []byte(","), data[1:]), nil
}

var publicTypes = []string{
	TaskStarted{}.Type(), TaskRestarted{}.Type(), Retrying{}.Type(), TaskEnded{}.Type(), Message{}.Type(),
	Asked{}.Type(), Answered{}.Type(), Result{}.Type(), agent.Say{}.Type(),
}

func (e entry) public() bool {
	_, said := e.event.(agent.Say)
	return slices.Contains(publicTypes, e.event.Type()) && (!said || e.actor == leadID)
}

// A watcher reads the journal at its own pace, so a slow one holds up nobody.
type watcher struct {
	wake    chan struct{}
	failure error
}

func (r *Runtime) notify(conversation string, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure != nil {
		r.failures[conversation] = failure // for a watcher that is about to start
	}
	for _, w := range r.watchers[conversation] {
		if failure != nil {
			w.failure = failure
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Runtime) watch(conversation string) (w *watcher, stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w = &watcher{wake: make(chan struct{}, 1), failure: r.failures[conversation]}
	r.watchers[conversation] = append(r.watchers[conversation], w)
	return w, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.watchers[conversation] = slices.DeleteFunc(r.watchers[conversation], func(o *watcher) bool { return o == w }); len(r.watchers[conversation]) == 0 {
			delete(r.watchers, conversation)
		}
	}
}

// Events yields a conversation's events after the one numbered after, and then new ones as they reach the disk.
// It ends only with an error: ctx's, or what broke the conversation.
func (r *Runtime) Events(ctx context.Context, conversation string, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		w, stop := r.watch(conversation)
		defer stop()
		record, err := r.find(ctx, conversation)
		chores := map[string]bool{}
		for err == nil {
			r.mu.Lock()
			failure := w.failure
			r.mu.Unlock()
			var entries []entry
			err = r.read(ctx, record.ID, persistence.Filter{After: after, Types: publicTypes}, func(e entry) { entries = append(entries, e) })
			for _, e := range entries {
				if started, ok := e.event.(TaskStarted); ok && started.Role.chore() {
					chores[e.actor] = true
				}
				after = e.seq
				if e.public() && !chores[e.actor] && !yield(Event{e.event.Type(), e.time, conversation, e.node, e.seq, e.request, e.event}, nil) {
					return
				}
			}
			if err == nil {
				err = w.sleep(ctx, r.ctx, failure)
			}
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		yield(Event{}, err)
	}
}

// sleep waits for news. Another process's commits come with none, so it also wakes by itself.
func (w *watcher) sleep(ctx, runtime context.Context, failure error) error {
	if failure != nil {
		return failure
	}
	select {
	case <-w.wake:
	case <-time.After(time.Second):
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-runtime.Done():
		return context.Cause(runtime)
	}
	return nil
}

// Wait returns a request's result, once its whole tree has ended, and so have the earlier requests that went on with
// it. onEvent, unless nil, is given their events. Ending ctx ends the wait and not the work.
func (r *Runtime) Wait(ctx context.Context, ticket Ticket, onEvent func(Event)) (Result, error) {
	var own Result
	open := append(slices.Clone(ticket.Earlier), ticket.Request)
	for e, err := range r.Events(ctx, ticket.Conversation, ticket.After) {
		if err != nil {
			return Result{}, err
		}
		if !slices.Contains(open, e.Request) {
			continue
		}
		if onEvent != nil {
			onEvent(e)
		}
		if result, ok := e.Data.(Result); ok {
			if e.Request == ticket.Request {
				own = result
			}
			if open = slices.DeleteFunc(open, func(id int64) bool { return id == e.Request }); len(open) == 0 {
				break
			}
		}
	}
	return own, nil
}

// Run sends a message and waits for its result.
func (r *Runtime) Run(ctx context.Context, p Prompt) (Result, error) {
	ticket, err := r.Send(ctx, p)
	if err != nil {
		return Result{}, err
	}
	return r.Wait(ctx, ticket, nil)
}
