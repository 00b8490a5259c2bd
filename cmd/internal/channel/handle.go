package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// maxTurn bounds how long one message can hold up the next in its room.
const maxTurn = 2 * time.Minute

// A turn is the handling of one message.
type turn struct {
	*room
	Message
	group   group.Group
	session command.Session
	// reply, asks and moveTo reach the disk together, as the message leaves the inbox.
	reply  post
	asks   question
	moveTo string
}

func (r *room) handleInbox() error {
	for len(r.now().Inbox) > 0 && r.ctx.Err() == nil {
		t := &turn{room: r, Message: r.now().Inbox[0]}
		g, listed, err := group.OfChat(r.ctx, r.Runtime, r.at.Chat)
		if err != nil {
			return err
		}
		if t.group = g; listed {
			ctx, done := lingering(r.ctx, maxTurn)
			err = t.take(ctx)
			done()
		}
		// No later try would cure a missing kind of agent, and the /cancel that does would wait behind this message.
		if err != nil && (r.ctx.Err() != nil || actors.Movable(err) && !errors.Is(err, actors.ErrUnfit)) {
			return err
		} else if err != nil {
			t.reply.Text = t.explain(err)
		}
		t.reply.Key, t.reply.Group = t.ID, g.Name
		if err := r.change(t.finish); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) finish(s *state) {
	s.Inbox, s.Begun, s.Current = s.Inbox[1:], "", cmp.Or(t.moveTo, s.Current)
	if s.say(t.reply); t.asks.Key != "" {
		s.ask(t.asks)
	}
}

func (t *turn) take(ctx context.Context) error {
	view, err := t.group.Runtime(t.Runtime)
	if err != nil {
		return fmt.Errorf("group %s: %v", t.group.Name, err.Error()) // the owner's mistake, not the sender's
	}
	t.session = command.Session{
		Runtime: view, Conversation: t.conversation(t.group), Guest: !t.isAdmin(t.From),
		Origin: t.name, Address: t.at.String(), User: t.askLater, Signature: t.signed(""),
	}
	switch c, rest, isCommand := t.recognize(); {
	case t.now().Begun == t.ID:
		return actors.Misuse("a restart cut off %q: check whether it took effect before you send it again", show.Gist(cmp.Or(t.Text, "a button"), 40))
	case t.Pressed != "":
		return t.press(ctx)
	case isCommand:
		return t.call(ctx, c, rest)
	case !t.Literal && looksLikeCommand(t.Text):
		return actors.Misuse("there is no command %s: see /help", show.Gist(t.Text, 40))
	}
	if answered, err := t.answer(ctx); answered || err != nil {
		return err
	}
	return t.prompt(ctx)
}

// begin comes before any step that a crash must not repeat.
func (t *turn) begin(begun bool) error {
	return t.change(func(s *state) {
		if s.Begun = ""; begun {
			s.Begun = t.ID
		}
	})
}

// sender says who wrote the message. The id is there because anyone can take any name.
func (t *turn) sender() string {
	return fmt.Sprintf("%s (%s user %s)", show.Gist(t.From.Name, 40), t.name, t.From.ID)
}

// signed puts the sender last, where it keeps an "@agent" first and no text of theirs can follow it.
func (t *turn) signed(text string) string {
	if t.Private {
		return text
	}
	return text + "\n\n[Written by " + t.sender() + "]"
}

func (t *turn) prompt(ctx context.Context) error {
	attachment, images, err := t.attached(ctx)
	if err != nil || t.Text == "" && attachment == "" && images == nil {
		return err
	}
	s := &t.session
	ticket, err := s.Runtime.Send(ctx, actors.Prompt{
		Conversation: s.Conversation, ID: t.ID, Origin: s.Origin, Address: s.Address,
		Text: t.signed(cmp.Or(t.Text, "(No words came with what is attached.)")), Attachment: attachment, Images: images,
	})
	if err == nil {
		t.started(ticket)
	}
	return err
}

func (t *turn) started(ticket actors.Ticket) {
	t.typeSoon()
	for _, line := range show.Earlier(ticket) {
		t.reply.Text = "Note: " + line + "."
	}
}

// answer gives the message to the oldest question that waits for words, if there is one.
func (t *turn) answer(ctx context.Context) (bool, error) {
	for t.Text != "" && t.Forwarded == "" && t.Files == nil {
		q, open := t.question(t.group, func(q question) bool { return q.InWords })
		if !open {
			break
		}
		if err := t.begin(true); err != nil {
			return false, err
		}
		if open, err := t.respond(ctx, q, actors.Response{Text: t.signed(t.Text)}); open || err != nil {
			return open, err
		}
		if err := t.begin(false); err != nil {
			return false, err
		}
	}
	return false, nil
}

// respond reports whether the question was still open.
func (t *turn) respond(ctx context.Context, q question, response actors.Response) (open bool, err error) {
	response.By = t.sender()
	err = t.session.Runtime.Answer(ctx, q.Conversation, q.ID, response)
	if _, closed := errors.AsType[*actors.UsageError](err); err != nil && !closed {
		return false, err
	}
	return err == nil, t.forget(q.same)
}

func (q question) same(other question) bool { return q.Key == other.Key }

func (t *turn) press(ctx context.Context) (err error) {
	q, open := t.question(t.group, t.presses)
	verdict := actors.Verdict(strings.TrimPrefix(t.Pressed, q.Key+" "))
	switch {
	case open && q.Command != "":
		return t.decide(ctx, q, verdict)
	case open:
		open, err = t.respond(ctx, q, actors.Response{Verdict: verdict})
	}
	if !open {
		t.reply.Text = notOpen
	}
	return err
}
