package channel

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// maxSend bounds one call to a service.
const maxSend = 30 * time.Second

var errLeft = errors.New("the chat has left the group")

// expect tells the room which conversations have something for it.
func (r *room) expect(conversations []int64) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.undelivered = conversations
	r.deliverSoon()
}

func (r *room) deliver() error {
	for len(r.now().Outbox) > 0 {
		p := r.now().Outbox[0]
		if err := r.send(p); err != nil {
			return err
		}
		if err := r.change(func(s *state) { s.Outbox = s.Outbox[1:]; delete(s.Sent, p.Key) }); err != nil {
			return err
		}
	}
	r.lock.Lock()
	conversations := r.undelivered
	r.lock.Unlock()
	for _, id := range conversations {
		if err := r.deliverPage(id); err != nil {
			return err
		}
	}
	return nil
}

// deliverPage sends a conversation's next events. If there are more, the next sweep finds them.
func (r *room) deliverPage(id int64) error {
	store := r.Runtime.Store()
	record, err := store.Get(r.ctx, id)
	if err != nil || record.Delivered >= record.Head {
		return err
	}
	events, next, err := r.Runtime.Page(r.ctx, record.Name, record.Delivered)
	for _, e := range events {
		if err == nil {
			err = r.deliverEvent(record, e)
		}
	}
	if err != nil {
		return err
	}
	return store.MarkDelivered(id, next)
}

func (r *room) deliverEvent(record persistence.Conversation, e actors.Event) error {
	key := fmt.Sprintf("%d-%d", record.ID, e.Seq)
	if err := r.track(record, e, key); err != nil {
		return err
	}
	if result, ok := e.Data.(actors.Result); ok && result.Status == agent.Cancelled && record.Origin == persistence.OriginSchedule {
		e.Data = actors.Result{Status: agent.Done, UnmergedForks: result.UnmergedForks} // why it ended has been shown
	}
	p := wordEvent(e, key, record.Group != config.MainGroup)
	if p.Key, p.Group = key, record.Group; p.Text == "" {
		return nil
	}
	if err := r.send(p); err != nil {
		return err
	}
	if result, ok := e.Data.(actors.Result); ok && result.Error != "" {
		r.Runtime.Logger().Warn("a request did not finish", "conversation", record.Name, "error", result.Error)
	}
	if err := r.Runtime.Store().MarkDelivered(record.ID, e.Seq); err != nil || r.now().Sent[key] == 0 {
		return err
	}
	return r.change(func(s *state) { delete(s.Sent, key) })
}

// track follows which questions are open. One is known before it is shown, so that no answer comes too early.
func (r *room) track(record persistence.Conversation, e actors.Event, key string) error {
	closed := func(match func(question) bool) error {
		return r.forget(func(q question) bool { return q.Conversation == record.Name && match(q) })
	}
	switch d := e.Data.(type) {
	case actors.Asked:
		q := question{Key: key, Group: record.Group, Conversation: record.Name, Task: d.Task, ID: d.ID, Request: e.Request, InWords: d.Tool == ""}
		return r.change(func(s *state) { s.ask(q) })
	case actors.Answered:
		return closed(func(q question) bool { return q.ID == d.Question })
	case actors.TaskEnded:
		return closed(func(q question) bool { return q.Task == d.Task })
	case actors.Result:
		return closed(func(q question) bool { return q.Request == e.Request && !d.Resumable })
	}
	return nil
}

// send says the parts of a post that have not gone yet. The caller records that the last one has.
func (r *room) send(p post) error {
	pieces := split(show.Clean(p.Text), r.service.Limit())
	for i := r.now().Sent[p.Key]; i < len(pieces); i++ {
		part := Part{Key: fmt.Sprint(r.at, " ", p.Key, " ", i), Agent: show.Gist(p.Agent, MaxName/2), Text: pieces[i].String()}
		last := i == len(pieces)-1
		if last {
			part.Buttons = p.Buttons
		}
		err := r.sendPart(p.Group, part)
		if Status(err) == http.StatusBadRequest { // if this gets through, the text was at fault, and must not block the chat for good
			err = r.sendPart(p.Group, Part{Key: part.Key + " refused", Text: "This chat's service has refused a message, or a part of one."})
			if err == nil && p.Buttons != nil { // nobody should approve what they could not read, so the rest is dropped
				return nil
			}
		}
		if errors.Is(err, errLeft) {
			r.Tell("nothing more of the group %s's goes to %s, which has left it", p.Group, r.at.Chat)
			return nil
		}
		if err == nil && !last {
			err = r.change(func(s *state) { s.Sent[p.Key] = i + 1 })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendPart waits out rate limits.
func (r *room) sendPart(groupName string, part Part) error {
	for {
		if err := r.pace.Wait(r.ctx); err != nil {
			return err
		}
		g, listed, err := group.OfChat(r.ctx, r.Runtime, r.at.Chat)
		if err == nil && (!listed || g.Name != groupName) {
			err = errLeft
		}
		if err == nil {
			err = actors.StillOurs(r.ctx)
		}
		if err != nil {
			return err
		}
		ctx, done := lingering(r.ctx, maxSend)
		err = r.service.Send(ctx, Address{g.Now(r.at.Chat), r.at.Thread}, part)
		if done(); RetryAfter(err) == 0 || !supervision.Sleep(r.ctx, RetryAfter(err)) {
			return err
		}
	}
}
