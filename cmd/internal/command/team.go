package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

func teamCommands() []Command {
	return []Command{
		{Name: "team list", Args: "[WORDS...]", Summary: "List the agents, or those that match", Reports: true, Reach: Members, Run: listTeam},
		{Name: "team status", Summary: "Show what each agent is working on", Reports: true, Reach: Members, Run: teamStatus},
		{Name: "team create", Args: "NAME", Summary: "Add a specialist; with no flags, it asks", Run: createAgent, Flags: []Flag{
			{Name: "description", Usage: "what the agent is for; the lead chooses by this"},
			{Name: "prompt", Usage: "its instructions"},
			{Name: "soul", Usage: "its character"},
			{Name: "tools", Usage: "its tools, with commas; all that its fork allows if left out"},
			{Name: "model", Usage: "provider/model; the lead's if left out"},
			{Name: "triggers", Usage: "words that suggest it, with commas"},
			{Name: "fork", Usage: "read_only, copy_on_write, full_copy or named_branch"},
		}},
		{Name: "team remove", Args: "NAME", Summary: "Put a specialist away, with its soul and notes", Run: func(_ context.Context, c *Call) (Output, error) {
			return says("Removed %s. To undo: team restore %s", c.Args[0], config.Slug(c.Args[0])), usage(c.Config().RemoveAgent(c.Args[0]))
		}},
		{Name: "team restore", Args: "NAME", Summary: "Bring back a specialist that was removed", Run: func(_ context.Context, c *Call) (Output, error) {
			return says("Restored %s.", c.Args[0]), usage(c.Config().RestoreAgent(c.Args[0]))
		}},
		{
			Name: "team run", Args: "PATTERN " + agentList + " TASK...", Starts: true, Reach: Members,
			Summary: "Give a task to a team: sequential, parallel, supervisory or collaborative",
			Run: func(ctx context.Context, c *Call) (Output, error) {
				plan := team.Plan{Pattern: team.Pattern(strings.ToLower(c.Args[0])), Agents: commaList(c.Args[1])}
				return c.send(ctx, actors.Prompt{Team: &plan, Text: c.Args[2]})
			},
		},
		{Name: "delegate", Args: "AGENT TASK...", Summary: "Give a task straight to one agent", Starts: true, Reach: Members, Run: func(ctx context.Context, c *Call) (Output, error) {
			return c.send(ctx, actors.Prompt{Agent: cmp.Or(c.Args[0], config.General), Text: c.Args[1]})
		}},
	}
}

func usage(err error) error {
	if err != nil {
		return &actors.UsageError{Err: err}
	}
	return nil
}

func (c *Call) send(ctx context.Context, p actors.Prompt) (Output, error) {
	p.Attachment, p.Images = c.Attachment, c.Images
	p.Conversation, p.Choices, p.Origin, p.Address = c.Conversation, c.Choices, cmp.Or(c.Origin, "terminal"), c.Address
	if strings.TrimSpace(p.Text) != "" { // an empty task is still refused
		p.Text += c.Signature
	}
	ticket, err := c.Runtime.Send(ctx, p)
	return Output{Ticket: &ticket}, err
}

// commaList splits at the commas that are not inside a pattern's parentheses.
func commaList(text string) []string {
	list, _ := config.SplitList(text)
	return list
}

type agentInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Tools is null if the definition leaves it out.
	Tools  []string `json:"tools"`
	Denied []string `json:"disallowed_tools,omitempty"`
	// Model is as the definition has it, and RunsOn what that comes to.
	Model   string `json:"model"`
	RunsOn  string `json:"runs_on,omitempty"`
	Source  string `json:"source"`
	Problem string `json:"problem,omitempty"`
}

func listTeam(_ context.Context, c *Call) (Output, error) {
	library, out := c.Config().Library(), Output{}
	for _, problem := range library.Problems {
		if !c.confined() {
			out.Warnings = append(out.Warnings, "skipped "+problem.Error())
		}
	}
	agents, rows := []agentInfo{}, [][]string{}
	for _, d := range library.Search(c.Args[0]) {
		info := agentInfo{Name: d.Name, Description: d.Description, Tools: d.Granted(), Denied: d.DisallowedTools, Model: cmp.Or(d.Model, "inherit"), Source: d.Source}
		var err error
		if info.RunsOn, err = c.Runtime.Check(d); err != nil {
			info.Problem = err.Error()
			warning := fmt.Sprintf("%s cannot run: %v", d.Name, err)
			if errors.Is(err, config.ErrNoModel) {
				warning = err.Error()
			}
			if !slices.Contains(out.Warnings, warning) {
				out.Warnings = append(out.Warnings, warning)
			}
		}
		if c.confined() { // paths and problems tell of the owner's machine
			if out.Warnings, info.Source = nil, ""; err != nil {
				info.Problem = "it is not set up"
			}
		}
		tools := "all"
		if info.Tools != nil {
			tools = cmp.Or(strings.Join(info.Tools, ","), "none")
		}
		agents, rows = append(agents, info), append(rows, []string{d.Name, info.Model, show.Gist(tools, 28), show.Gist(d.Description, 70)})
	}
	out.Report, out.Text = agents, c.columns("No agent matches.", []string{"AGENT", "MODEL", "TOOLS", "DESCRIPTION"}, rows)
	return out, nil
}

func teamStatus(ctx context.Context, c *Call) (Output, error) {
	conversations, err := c.Runtime.Working(ctx)
	if err != nil {
		return Output{}, err
	}
	type assignment struct {
		Conversation string `json:"conversation"`
		actors.TaskInfo
	}
	working, rows := []assignment{}, [][]string{}
	for _, conversation := range slices.DeleteFunc(conversations, c.hidden) {
		snapshot, err := c.inspect(ctx, conversation.Name)
		if err != nil {
			return Output{}, err
		}
		for _, t := range snapshot.Tasks {
			if t.Live() {
				working = append(working, assignment{conversation.Name, t})
				rows = append(rows, []string{t.Agent, t.State, t.ID, conversation.Name, show.Gist(t.Text, 60)})
			}
		}
	}
	out := Output{Report: working, Text: c.columns("No agent is working in this project.", []string{"AGENT", "STATE", "TASK", "CONVERSATION", "WORKING ON"}, rows)}
	waiting, err := c.Runtime.Select(ctx, persistence.Selection{Undelivered: true})
	for _, conversation := range slices.DeleteFunc(waiting, c.hidden) {
		out.Text += "\nUndelivered: " + conversation.Name + " has more to send to its chat."
	}
	return out, err
}

func createAgent(ctx context.Context, c *Call) (Output, error) {
	name := c.Args[0]
	if err := c.Config().CheckNewAgent(name); err != nil {
		return Output{}, usage(err)
	}
	if len(c.Flags) == 0 && c.User != nil {
		if err := c.interview(ctx); err != nil {
			return Output{}, err
		}
	}
	t := config.Type{Description: c.Flags["description"], Model: c.Flags["model"], Triggers: commaList(c.Flags["triggers"])}
	t.Prompt = cmp.Or(c.Flags["prompt"], t.Description, "Do the task, and report what you did.")
	if tools, given := c.Flags["tools"]; given {
		var err error
		if t.Tools, err = config.SplitList(tools); err != nil {
			return Output{}, actors.Misuse("--tools: %w", err)
		}
	}
	if err := t.ForkStrategy.UnmarshalText([]byte(c.Flags["fork"])); err != nil {
		return Output{}, actors.Misuse("--fork: %w", err)
	}
	path, err := c.Config().CreateAgent(name, t, c.Flags["soul"])
	return says("Created %s. Edit it at any time: changes apply to its next task.", path), usage(err)
}

// interview fills in the flags from the user's answers. An empty answer leaves one out.
func (c *Call) interview(ctx context.Context) error {
	for _, q := range [][2]string{
		{"description", "What is this agent for?"},
		{"prompt", "How should it work? (empty: as described)"},
		{"tools", "Which tools, with commas? Read, Glob, Grep, Write, Edit, Bash, WebFetch... (empty: all, read-only)"},
		{"model", "Which provider/model? (empty: the lead's)"},
		{"triggers", "Which words suggest it, with commas? (empty: none)"},
	} {
		response, err := c.User(ctx, actors.Question{Task: "team create", Agent: "team create", Text: q[1]})
		if err != nil {
			return fmt.Errorf("nothing was created: %w", err)
		}
		if answer := strings.TrimSpace(response.Text); answer != "" {
			c.Flags[q[0]] = answer
		}
	}
	return nil
}
