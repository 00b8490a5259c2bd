package channel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/persistence"
)

// maxOutput bounds what a command prints, such as a diff.
const maxOutput = 24 << 10

// own lists the commands that make sense only in a chat.
func (t *turn) own() []command.Command {
	return []command.Command{
		{Name: "help", Summary: "Show this list", Reach: command.Members, Run: t.help},
		{Name: "new", Summary: "Start a fresh conversation here", Reach: command.Members, Run: t.fresh},
		{Name: "resume", Args: "[CONVERSATION]", Summary: "Finish stopped work, or go back to one of this chat's conversations", Reach: command.Members, Run: t.resume},
	}
}

// slashWord returns the name in "/name ...".
func slashWord(text string) (name string, ok bool) {
	for word := range strings.FieldsSeq(text) {
		return strings.CutPrefix(strings.ToLower(word), "/")
	}
	return "", false
}

// looksLikeCommand tells "/name" from a message that begins with a path.
func looksLikeCommand(text string) bool {
	name, slash := slashWord(text)
	return slash && !strings.ContainsAny(name, "/.")
}

func namesCommand(text string) bool {
	name, slash := slashWord(text)
	return slash && slices.ContainsFunc(append(new(turn).own(), command.Table()...), func(c command.Command) bool {
		return strings.Fields(c.Name)[0] == name
	})
}

func (t *turn) recognize() (c command.Command, rest string, ok bool) {
	if t.Literal {
		return c, "", false
	}
	name, slash := slashWord(t.Text)
	for _, c := range t.own() {
		if slash && c.Name == name {
			return c, strings.TrimPrefix(t.Text, strings.Fields(t.Text)[0]), true
		}
	}
	return t.session.Recognize(t.Text)
}

func (t *turn) call(ctx context.Context, c command.Command, rest string) (err error) {
	s := &t.session
	if c.Starts && s.May(c) {
		var images []agent.Image
		if s.Attachment, images, err = t.attached(ctx); err != nil {
			return err
		} else if images != nil {
			return actors.Misuse("%s takes no images: begin the message with @AGENT instead", c.Name)
		}
	}
	if strings.HasPrefix(c.Name, "branch") {
		c.Run = t.branching(c.Run)
	}
	if err := t.begin(true); err != nil {
		return err
	}
	out, err := c.CallLine(ctx, s, rest)
	switch {
	case t.asks.Key != "":
		return nil
	case errors.Is(err, persistence.ErrNotFound) && strings.Contains(err.Error(), `"`+s.Conversation+`"`):
		return actors.Misuse("nothing has been said in this conversation yet")
	case err != nil:
		return err
	}
	if text := strings.Join(append(out.Warnings, out.Text), "\n"); text != "" {
		t.reply.Text = verbatim(agent.Excerpt(text, maxOutput))
	}
	if out.Ticket != nil {
		t.started(*out.Ticket)
	}
	return nil
}

type action = func(context.Context, *command.Call) (command.Output, error)

// branching keeps a branch's name within the room, and takes the chat to the branch and back.
func (t *turn) branching(run action) action {
	return func(ctx context.Context, c *command.Call) (command.Output, error) {
		name := c.Args[0]
		c.Args[0] = t.sibling(t.group, name)
		out, err := run(ctx, c)
		switch {
		case err != nil:
		case out.Ticket == nil:
			t.moveTo, out.Text = c.Args[0], fmt.Sprintf("This chat is now in the branch %[1]s. /branch merge %[1]s brings it back.", name)
		default:
			t.moveTo, out.Text = out.Ticket.Conversation, fmt.Sprintf("This chat has left the branch %s. Its source's lead gets a summary.", name)
		}
		return out, err
	}
}

// askLater is a command's User. A command cannot wait, so it fails now, and runs again once it has been approved.
func (t *turn) askLater(_ context.Context, q actors.Question) (actors.Response, error) {
	if q.Tool == "" {
		return actors.Response{}, actors.Misuse("in a chat, this command takes its answers as flags, such as --description")
	}
	t.asks = question{Key: token(), Group: t.group.Name, Command: t.Text, Reason: q.Reason}
	t.reply = wordQuestion(t.asks.Key, q)
	return actors.Response{Verdict: actors.No}, nil
}

func (t *turn) decide(ctx context.Context, q question, verdict actors.Verdict) error {
	if err := cmp.Or(t.begin(true), t.forget(q.same)); err != nil || verdict != actors.Once {
		t.reply.Text = "Nothing was changed."
		return err
	}
	t.Text = q.Command
	t.session.User = func(ctx context.Context, again actors.Question) (actors.Response, error) {
		if again.Reason != q.Reason {
			return t.askLater(ctx, again)
		}
		return actors.Response{Verdict: actors.Once}, nil
	}
	c, rest, _ := t.recognize()
	return t.call(ctx, c, rest)
}

func token() string { return strings.ToLower(rand.Text()[:8]) }

func (t *turn) help(context.Context, *command.Call) (command.Output, error) {
	lines := []string{"`@AGENT TASK...` Talk straight to one agent"}
	for _, c := range append(t.own(), command.Table()...) {
		if t.session.May(c) {
			lines = append(lines, "`/"+c.Usage()+"` "+c.Summary)
		}
	}
	t.reply.Text = strings.Join(lines, "\n")
	return command.Output{}, nil
}

func (t *turn) fresh(context.Context, *command.Call) (command.Output, error) {
	t.moveTo, t.reply.Text = t.sibling(t.group, token()), "This is a fresh conversation. The group's files and memory stay."
	return command.Output{}, nil
}

func (t *turn) resume(ctx context.Context, c *command.Call) (command.Output, error) {
	name := cmp.Or(c.Args[0], c.Conversation)
	if !strings.HasPrefix(name+"/", t.sibling(t.group, "")) {
		name = t.sibling(t.group, name)
	}
	snapshot, err := c.Runtime.Inspect(ctx, name)
	if err != nil {
		return command.Output{}, err
	}
	if t.moveTo = name; snapshot.Conversation.State != actors.Stopped {
		return command.Output{Text: "This chat is in " + name + ", which has no stopped work."}, nil
	}
	ticket, err := c.Runtime.Resume(ctx, name, actors.Choices{})
	return command.Output{Ticket: &ticket}, err
}
