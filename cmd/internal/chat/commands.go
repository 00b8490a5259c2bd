package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/persistence"
)

// An ownCommand makes sense only in a chat.
type ownCommand struct {
	command.Command
	run func(t *talk, ctx context.Context, arg string) error
}

func ownCommands() []ownCommand {
	return []ownCommand{
		{command.Command{Name: "help", Summary: "Show the commands and the keys"}, (*talk).help},
		{command.Command{Name: "new", Args: "[NAME]", Summary: "Start a new conversation"}, (*talk).fresh},
		{command.Command{Name: "resume", Args: "[CONVERSATION]", Summary: "Open a conversation, and finish its stopped work"}, (*talk).resume},
		{command.Command{Name: "quit", Summary: "Leave; unfinished work stays resumable"}, (*talk).quit},
	}
}

func allCommands() (all []command.Command) {
	for _, c := range ownCommands() {
		all = append(all, c.Command)
	}
	return append(all, command.Table()...)
}

const keysHelp = `
Key | Does
-|-
Enter | Send, also while work is running
Alt-Enter, Ctrl-J | Start a new line; so does a backslash before Enter
Up, Down | Go through the history
Tab | Complete a command, an agent or an id
Ctrl-C | Cancel the latest request, or clear the line
Ctrl-D | Leave
`

func (t *talk) help(context.Context, string) error {
	rows := []string{"Command | Does", "-|-", "@AGENT TASK... | Talk straight to one agent"}
	for _, c := range allCommands() {
		rows = append(rows, "/"+c.Usage()+" | "+c.Summary)
	}
	t.show(entry{kind: said, text: strings.Join(append(rows, keysHelp), "\n")})
	return nil
}

func (t *talk) quit(context.Context, string) error {
	t.done = true
	return nil
}

func (t *talk) fresh(ctx context.Context, name string) error {
	name = cmp.Or(name, newName())
	if _, err := t.session.Runtime.Inspect(ctx, name); err == nil {
		return fmt.Errorf("there is already a conversation named %[1]s: /resume %[1]s opens it", name)
	}
	return t.visit(ctx, name, t.model)
}

// resume takes, if no name is given, this conversation or, before its first message, the project's latest.
func (t *talk) resume(ctx context.Context, name string) error {
	s := t.session
	snapshot, err := s.Runtime.Inspect(ctx, cmp.Or(name, s.Conversation))
	if name == "" && errors.Is(err, persistence.ErrNotFound) {
		snapshot, err = s.Runtime.Inspect(ctx, "")
	}
	if err != nil {
		return err
	}
	found := snapshot.Conversation
	if found.Name != s.Conversation {
		if err := t.switchTo(ctx, snapshot, ""); err != nil {
			return err
		}
	} else if found.State != actors.Stopped {
		t.note("There is no stopped work here. /resume NAME opens another conversation.")
	}
	if found.State != actors.Stopped {
		return nil
	}
	return t.start(ctx, false, func() (actors.Ticket, error) { return s.Runtime.Resume(ctx, found.Name, s.Choices) })
}

// call runs a command of the shared table.
func (t *talk) call(ctx context.Context, c command.Command, args string) error {
	if c.Starts {
		return t.launch(ctx, c, args)
	}
	var branch string
	if run := c.Run; c.Name == "branch" {
		c.Run = func(ctx context.Context, call *command.Call) (command.Output, error) {
			branch = call.Args[0]
			return run(ctx, call)
		}
	}
	out, err := c.CallLine(ctx, t.session, args)
	for _, warning := range out.Warnings {
		t.note("%s", warning)
	}
	switch {
	case errors.Is(err, persistence.ErrNotFound) && strings.Contains(err.Error(), t.session.Conversation):
		return errors.New("nothing has been said in this conversation yet")
	case err != nil:
		return err
	case branch != "":
		t.note("Made the branch %[1]s. /branch merge %[1]s brings it back.", branch)
		return t.visit(ctx, branch, "")
	}
	t.show(entry{kind: output, text: out.Text})
	return nil
}

// launch runs a command that starts a request, and goes where that request is.
func (t *talk) launch(ctx context.Context, c command.Command, args string) error {
	var ticket actors.Ticket
	err := t.start(ctx, c.Name == "branch merge", func() (actors.Ticket, error) {
		out, err := c.CallLine(ctx, t.session, args)
		if err == nil {
			ticket = *out.Ticket
		}
		return ticket, err
	})
	if err != nil || ticket.Conversation == t.session.Conversation {
		return err
	}
	return t.visit(ctx, ticket.Conversation, "")
}

// visit switches to a conversation, which may be new. model leads it from its next message on, unless empty.
func (t *talk) visit(ctx context.Context, name, model string) error {
	snapshot, err := t.session.Runtime.Inspect(ctx, name)
	if errors.Is(err, persistence.ErrNotFound) {
		snapshot.Conversation.Name = name
	} else if err != nil {
		return err
	}
	if err := t.switchTo(ctx, snapshot, model); err != nil {
		return err
	}
	if snapshot.Conversation.State == actors.Stopped {
		t.note("This conversation has stopped work. /resume finishes it, and /cancel drops it.")
	}
	return nil
}

func (t *talk) switchTo(ctx context.Context, to actors.Snapshot, model string) (err error) {
	s, name := t.session, to.Conversation.Name
	var recent []entry
	if to.Conversation.Head > 0 {
		if recent, err = t.recap(ctx, name); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s.Conversation, s.Choices.Model = name, model
	t.status.conversation, t.status.model = name, cmp.Or(model, to.Lead.Model, s.Config().DefaultModel())
	t.update(t.status)
	t.note("Conversation %s. /help lists the commands.", name)
	for _, e := range recent {
		t.show(e)
	}
	if to.Conversation.State == actors.Running && !slices.ContainsFunc(t.open, within(name)) {
		t.note("It is running in another process. It takes messages again once that has finished.")
	}
	return nil
}
