package channel

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/supervision"
)

// A room is one chat or thread. It acts on messages in their order, and says things in theirs.
type room struct {
	*Desk
	at Address
	// arrived, due and busy wake its workers. heard ends the wait after a failure to send.
	arrived, due, busy, heard chan struct{}

	lock        sync.Mutex
	state       state // replaced, never changed
	undelivered []int64
}

func (d *Desk) room(at Address) (*room, error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	if r := d.rooms[at]; r != nil {
		return r, nil
	}
	s, _, err := d.shelf.Get(d.ctx, at.String())
	if err != nil {
		return nil, err
	}
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	r := &room{Desk: d, at: at, state: s, arrived: signal(), due: signal(), busy: signal(), heard: signal()}
	d.rooms[at] = r
	d.spawn(func() { r.work(r.arrived, nil, r.handleInbox) })
	d.spawn(func() { r.work(r.due, r.heard, r.deliver) })
	d.spawn(r.showTyping)
	return r, nil
}

// work does a job now and at each signal. One that fails is never given up: it waits ever longer, or until hope.
func (r *room) work(signal, hope chan struct{}, job func() error) {
	for delay := time.Duration(0); r.ctx.Err() == nil; {
		next, timer := signal, (<-chan time.Time)(nil)
		if err := job(); err == nil {
			delay = 0
		} else {
			if delay == 0 && r.ctx.Err() == nil {
				r.Runtime.Logger().Warn("a chat is held up, and will be tried again", "chat", r.at.String(), "error", err)
			}
			delay = min(max(2*delay, minDelay), maxDelay)
			next, timer = hope, time.After(delay)
		}
		select {
		case <-next:
		case <-timer:
		case <-r.ctx.Done():
		}
	}
}

func (r *room) now() state {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.state
}

// change returns once the new state is on disk. It works while the server drains, but not once another has taken over.
func (r *room) change(f func(*state)) error {
	r.lock.Lock()
	defer r.lock.Unlock()
	s := r.state
	s.Seen, s.Inbox, s.Outbox, s.Questions = slices.Clone(s.Seen), slices.Clone(s.Inbox), slices.Clone(s.Outbox), slices.Clone(s.Questions)
	s.Sent = map[string]int{}
	maps.Copy(s.Sent, r.state.Sent)
	f(&s)
	if err := actors.Ours(r.ctx, r.shelf).Put(r.at.String(), s); err != nil {
		return err
	}
	if r.state = s; len(s.Outbox) > 0 {
		wake(r.due)
	}
	return nil
}

// forget drops the questions that match.
func (r *room) forget(match func(question) bool) error {
	if !slices.ContainsFunc(r.now().Questions, match) {
		return nil
	}
	return r.change(func(s *state) { s.Questions = slices.DeleteFunc(s.Questions, match) })
}

// question finds the oldest that matches. Those of a group that the chat has left do not count.
func (r *room) question(g group.Group, match func(question) bool) (question, bool) {
	for _, q := range r.now().Questions {
		if q.Group == g.Name && match(q) {
			return q, true
		}
	}
	return question{}, false
}

// conversation names the one that messages go to.
func (r *room) conversation(g group.Group) string {
	if current := r.now().Current; strings.HasPrefix(current, r.sibling(g, "")) {
		return current
	}
	return g.Conversation(r.at.String())
}

// sibling names a further conversation of this room's. All names in a store are one space, so it is kept apart.
func (r *room) sibling(g group.Group, name string) string {
	return g.Conversation(r.at.String()) + "/" + name
}

// typingEvery is a little less than the shortest time for which a service shows it.
const typingEvery = 4 * time.Second

func (r *room) showTyping() {
	for {
		select {
		case <-r.busy:
		case <-r.ctx.Done():
			return
		}
		g, listed, _ := group.OfChat(r.ctx, r.Runtime, r.at.Chat)
		_, waiting := r.question(g, func(q question) bool { return q.Command == "" })
		if !listed || waiting || actors.StillOurs(r.ctx) != nil || !r.pace.Allow() {
			continue
		}
		delay := typingEvery
		if err := r.service.Typing(r.ctx, Address{g.Now(r.at.Chat), r.at.Thread}); err != nil {
			delay = max(maxDelay, RetryAfter(err))
		}
		supervision.Sleep(r.ctx, delay)
		select {
		case <-r.busy: // stale by now
		default:
		}
	}
}
