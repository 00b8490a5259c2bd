package channel

import (
	"context"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/config"
)

// everyone, in allow_from, opens the listed chats to all who are in them.
const everyone = "*"

func (c *Channel) isAdmin(p Person) bool { return slices.Contains(c.Admins, config.UserID(p.ID)) }

func (c *Channel) mayTalk(p Person) bool {
	return c.isAdmin(p) || slices.Contains(c.AllowFrom, config.UserID(p.ID)) || slices.Contains(c.AllowFrom, everyone)
}

// Receive returns once a message is on disk, or has been found to be none of Aetheel's business. A repeated one is harmless.
func (d *Desk) Receive(ctx context.Context, m Message) error {
	g, listed, err := group.OfChat(ctx, d.Runtime, m.At.Chat)
	switch {
	case err != nil:
		return err
	case !listed:
		d.ignoring("a chat that is in no group; to add it: aetheel group add NAME %s", m.At.Chat)
		return nil
	case d.RequireMention && !m.Private && !m.Mentions && (m.Literal || !namesCommand(m.Text)):
		return nil
	case !d.mayTalk(m.From):
		d.ignoring("the user %s in %s; to let them talk, add that id to admins or allow_from under [channels.%s]", m.From.ID, m.At.Chat, d.name)
		return nil
	}
	r, err := d.enter(Address{g.First(m.At.Chat), m.At.Thread})
	if err != nil {
		return err
	}
	defer r.leave()
	return r.accept(g, m)
}

// Press is Receive for a button. Unless refusal is empty, the press has done nothing, and only its sender need be told.
func (d *Desk) Press(ctx context.Context, m Message) (refusal string, err error) {
	g, listed, err := group.OfChat(ctx, d.Runtime, m.At.Chat)
	if err != nil || !listed || !d.isAdmin(m.From) {
		return "Only an admin can answer this.", err
	}
	r, err := d.enter(Address{g.First(m.At.Chat), m.At.Thread})
	if err != nil {
		return "", err
	}
	defer r.leave()
	if _, open := r.question(g, m.presses); !open {
		return notOpen, nil
	}
	return "", r.accept(g, m)
}

const notOpen = "This question is no longer open."

func (m Message) presses(q question) bool { return strings.HasPrefix(m.Pressed, q.Key+" ") }

func (r *room) accept(g group.Group, m Message) error {
	defer r.handleSoon() // one that has been seen may have been stored by a commit that seemed to fail
	if slices.Contains(r.now().Seen, m.ID) {
		return nil
	}
	defer wake(r.heard)
	return r.change(func(s *state) {
		if s.Seen = keepLast(append(s.Seen, m.ID)); len(s.Inbox) < maxWaiting {
			s.Inbox = append(s.Inbox, m)
		} else {
			s.say(post{Key: m.ID, Group: g.Name, Text: "Too many messages are waiting here, so the last one was not taken. Send it again later."})
		}
	})
}
