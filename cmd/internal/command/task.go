package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

func taskCommands() []Command {
	return []Command{
		{Name: "tasks", Args: "[ID]", Summary: "Show a conversation's tasks, or one task in full", Reports: true, Reach: Members, Run: listTasks},
		{Name: "cancel", Args: "[ID]", Summary: "Cancel a task, or all of a conversation's work", Reach: Members, Run: cancel},
		{
			Name: "conversations", Summary: "List this project's conversations", Reports: true, Reach: Members, Run: listConversations,
			Flags: []Flag{{Name: "all", Usage: "those of every project", Switch: true}},
		},
		{Name: "branch", Args: "NAME", Summary: "Copy a conversation, to go on with another model or agent", Reach: Admins, Run: branch, Flags: []Flag{
			{Name: "model", Usage: "the model that leads the branch"},
			{Name: "agent", Usage: "the agent that leads the branch"},
		}},
		{Name: "branch merge", Args: "NAME", Summary: "Add a summary of a branch to its source", Starts: true, Reach: Admins, Run: func(ctx context.Context, c *Call) (Output, error) {
			ticket, err := c.Runtime.MergeBranch(ctx, c.Args[0])
			return Output{Ticket: &ticket}, err
		}},
	}
}

func listTasks(ctx context.Context, c *Call) (Output, error) {
	id := cmp.Or(c.Args[0], c.Conversation)
	s, err := c.inspect(ctx, id)
	if err != nil {
		return Output{}, err
	}
	lines := []string{fmt.Sprintf("Conversation %s (%s): %s", s.Conversation.Name, s.Conversation.State, show.Count(len(s.Tasks), "task"))}
	if s.Lead.Model != "" {
		lines = append(lines, fmt.Sprintf("Lead: %s (%s)", s.Lead.Model, s.Lead.ModelSource))
	}
	if len(s.Tasks) > 0 && s.Tasks[0].ID == id {
		t := s.Tasks[0]
		lines = []string{fmt.Sprintf("Conversation: %s\nModel: %s (%s)\nFork: %s\nSpent: %s\nTask: %s", s.Conversation.Name, t.Model, t.ModelSource, t.Fork, show.Cost(t.Usage), t.Text)}
		if t.Error != "" {
			lines = append(lines, "Error: "+t.Error)
		}
		if t.Result != "" {
			lines = append(lines, "Result: "+t.Result)
		}
		lines = append(lines, "")
	}
	lines = append(lines, show.Tree{}.Lines(s.Tasks)...)
	return Output{Report: append([]actors.TaskInfo{}, s.Tasks...), Text: strings.Join(lines, "\n")}, nil
}

func cancel(ctx context.Context, c *Call) (Output, error) {
	id := cmp.Or(c.Args[0], c.Conversation)
	if c.confined() {
		if _, err := c.inspect(ctx, id); err != nil {
			return Output{}, err
		}
	}
	cancelled, err := c.Runtime.Cancel(ctx, id)
	if cancelled == "" {
		return says("There is nothing to cancel."), err
	}
	return says("Cancelled %s.", cancelled), err
}

func listConversations(ctx context.Context, c *Call) (Output, error) {
	conversations, err := c.Runtime.Conversations(ctx, c.has("all"))
	conversations = slices.DeleteFunc(conversations, c.hidden)
	heading := []string{"CONVERSATION", "STATE", "UPDATED", "BEGAN WITH"}
	if c.has("all") {
		heading = append(heading, "PROJECT")
	}
	var rows [][]string
	for _, v := range conversations {
		state := v.State
		if v.Undelivered {
			state += ", undelivered"
		}
		rows = append(rows, []string{v.Name, state, v.Updated.Format("2006-01-02 15:04"), show.Gist(v.Title, 50), v.Project}[:len(heading)])
	}
	return Output{Report: conversations, Text: c.columns("There is no conversation here yet.", heading, rows)}, err
}

func branch(ctx context.Context, c *Call) (Output, error) {
	name := c.Args[0]
	err := c.Runtime.Branch(ctx, actors.Branch{Source: c.Conversation, Name: name, Model: c.Flags["model"], Agent: c.Flags["agent"], Address: c.Address})
	return says("Made the branch %[1]s. Talk to it with: aetheel chat -c %[1]s. Bring it back with: branch merge %[1]s", name), err
}
