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

// A room is one chat or thread. It acts on messages in their order, and says things in theirs. It is in memory only
// while someone is in it: a visitor, or one of its duties.
type room struct {
	*Desk
	at Address
	// heard ends the wait after a failure to send.
	heard chan struct{}

	users                        int // guarded by the door, as the duties are
	handling, delivering, typing duty

	lock        sync.Mutex
	state       state // replaced, never changed
	undelivered []int64
}

// enter must be followed by leave.
func (d *Desk) enter(at Address) (*room, error) {
	d.door.Lock()
	defer d.door.Unlock()
	r := d.rooms[at]
	if r == nil {
		s, _, err := d.shelf.Get(d.ctx, at.String())
		if err != nil {
			return nil, err
		}
		r = &room{Desk: d, at: at, state: s, heard: make(chan struct{}, 1)}
		d.rooms[at] = r
	}
	r.users++
	return r, nil
}

func (r *room) leave() {
	r.door.Lock()
	defer r.door.Unlock()
	if r.users--; r.users == 0 {
		delete(r.rooms, r.at)
	}
}

func (r *room) handleSoon() {
	r.rouse(&r.handling, func() { insist(r.ctx, nil, r.handleInbox, r.heldUp) })
}

func (r *room) deliverSoon() {
	r.rouse(&r.delivering, func() { insist(r.ctx, r.heard, r.deliver, r.heldUp) })
}

func (r *room) typeSoon() { r.rouse(&r.typing, r.showTyping) }

func (r *room) heldUp(err error) {
	r.Runtime.Logger().Warn("a chat is held up, and will be tried again", "chat", r.at.String(), "error", err)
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
		r.deliverSoon()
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
	g, listed, _ := group.OfChat(r.ctx, r.Runtime, r.at.Chat)
	_, waiting := r.question(g, func(q question) bool { return q.Command == "" })
	if !listed || waiting || actors.StillOurs(r.ctx) != nil || !r.pace.Allow() {
		return
	}
	delay := typingEvery
	if err := r.service.Typing(r.ctx, Address{g.Now(r.at.Chat), r.at.Thread}); err != nil {
		delay = max(maxDelay, RetryAfter(err))
	}
	supervision.Sleep(r.ctx, delay)
	r.door.Lock()
	defer r.door.Unlock()
	r.typing.wanted = false // stale by now
}
