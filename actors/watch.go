package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	// Data is a [Requested], [TaskStarted], [TaskRestarted], [Retrying], [Routed], [Activity], [TaskEnded], [Message],
	// [Asked], [Answered] or [Result], or an [agent.Say] for a reply of the lead's.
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
	if len(data) <= len("{}") {
		return head, nil
	}
	return slices.Concat(head[:len(head)-1], []byte(","), data[1:]), nil
}

var publicTypes = []string{
	Requested{}.Type(), TaskStarted{}.Type(), TaskRestarted{}.Type(), Retrying{}.Type(), Routed{}.Type(), Activity{}.Type(),
	TaskEnded{}.Type(), Message{}.Type(), Asked{}.Type(), Answered{}.Type(), Result{}.Type(), agent.Say{}.Type(),
}

func (e entry) public() bool {
	switch event := e.event.(type) {
	case agent.Say:
		return e.actor == leadID
	case Requested:
		return !event.Chore
	case TaskStarted:
		return !event.Role.chore()
	case TaskEnded:
		return !event.Role.chore()
	}
	return slices.Contains(publicTypes, e.event.Type())
}

func (e entry) shown(conversation string) Event {
	if asked, ok := e.event.(Asked); ok {
		asked.ID, asked.Conversation = e.seq, conversation
		e.event = asked
	}
	return Event{e.event.Type(), e.time, conversation, e.node, e.seq, e.request, e.event}
}

// A watcher reads the journal at its own pace, so a slow one holds up nobody.
type watcher struct {
	*hub
	conversation string
	wake         chan struct{}
	// failure is guarded by the hub's lock. seen is the failure that the watcher has had time to read up to.
	failure, seen error
	// home is where the conversation was in memory at the last poll, if it was.
	home *conversation
}

// announce tells of entries that have reached the disk.
func (h *hub) announce(conversation string, entries []entry) {
	h.notify(conversation, nil)
	if server := h.server.Load(); server != nil {
		for _, observe := range *server.observers.Load() {
			for _, e := range entries {
				if e.public() {
					observe(e.shown(conversation))
				}
			}
		}
	}
}

func (h *hub) notify(conversation string, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if failure != nil {
		h.failures[conversation] = failure // for a watcher that is about to start
	}
	for _, w := range h.watchers[conversation] {
		if failure != nil {
			w.failure = failure
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func (h *hub) watch(conversation string) *watcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := &watcher{hub: h, conversation: conversation, wake: make(chan struct{}, 1), failure: h.failures[conversation]}
	h.watchers[conversation] = append(h.watchers[conversation], w)
	return w
}

func (w *watcher) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers[w.conversation] = slices.DeleteFunc(w.watchers[w.conversation], func(o *watcher) bool { return o == w }); len(w.watchers[w.conversation]) == 0 {
		delete(w.watchers, w.conversation)
	}
}

// sleep waits for news. Another process's commits come with none, so it also wakes by itself. What broke the
// conversation is returned only once the events before it could be read.
func (w *watcher) sleep(ctx context.Context) error {
	if w.seen != nil {
		return w.seen
	}
	w.mu.Lock()
	w.seen = w.failure
	w.mu.Unlock()
	if w.seen != nil {
		return nil
	}
	for {
		select {
		case <-w.wake:
			return nil
		case <-time.After(time.Second):
			if !w.heardAll() {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
}

// heardAll reports whether this process has owned the conversation since the last poll, so that each commit came with news.
func (w *watcher) heardAll() bool {
	w.mu.Lock()
	res := w.residents[w.named[w.conversation]]
	w.mu.Unlock()
	before := w.home
	if w.home = nil; res != nil {
		select {
		case <-res.loaded:
			w.home = res.c
		default:
		}
	}
	return w.home != nil && w.home == before
}

// pageSize bounds the events that a watcher holds at once.
const pageSize = 1024

// Page returns some of the events that follow the one numbered after, and the number to go on from. That is the
// conversation's last once there are no more.
func (r *Runtime) Page(ctx context.Context, conversation string, after int64) (events []Event, next int64, err error) {
	record, err := r.find(ctx, conversation)
	if err != nil {
		return nil, after, err
	}
	events, next, more, err := r.page(ctx, record, after)
	if err == nil && !more {
		next = max(next, record.Head)
	}
	return events, next, err
}

func (r *Runtime) page(ctx context.Context, record persistence.Conversation, after int64) (events []Event, next int64, more bool, err error) {
	next, count := after, 0
	err = r.read(ctx, record.ID, persistence.Filter{After: after, Types: publicTypes, Limit: pageSize}, func(e entry) {
		if next, count = e.seq, count+1; e.public() {
			events = append(events, e.shown(record.Name))
		}
	})
	return events, next, count == pageSize, err
}

// Events yields a conversation's events after the one numbered after, and then new ones as they reach the disk.
// It ends only with an error: ctx's, or what broke the conversation.
func (r *Runtime) Events(ctx context.Context, conversation string, after int64) iter.Seq2[Event, error] {
	return r.events(ctx, conversation, after, false)
}

// Events is [Runtime.Events], but waits for a conversation that does not exist yet.
func (s *Server) Events(ctx context.Context, conversation string, after int64) iter.Seq2[Event, error] {
	return s.rt.events(ctx, conversation, after, true)
}

func (r *Runtime) events(ctx context.Context, conversation string, after int64, patient bool) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		w := r.watch(conversation)
		defer w.stop()
		record, err := r.find(ctx, conversation)
		for patient && errors.Is(err, persistence.ErrNotFound) {
			if err = w.sleep(ctx); err == nil {
				record, err = r.find(ctx, conversation)
			}
		}
		for cursor := after; err == nil; {
			var events []Event
			var more bool
			events, cursor, more, err = r.page(ctx, record, cursor)
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
			}
			if err == nil && !more {
				err = w.sleep(ctx)
			}
		}
		yield(Event{}, cmp.Or(context.Cause(ctx), r.closedOr(err)))
	}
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
		if _, own := e.Data.(Requested); onEvent != nil && !own {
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
