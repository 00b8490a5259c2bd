package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// MaxPrompt bounds a prompt's text and attachment together.
const MaxPrompt = 8 << 20

// A Prompt is one message from the user.
type Prompt struct {
	// Conversation is created if it is new, and named at random if empty.
	Conversation string
	Text         string
	// Attachment is data for the text to refer to, such as piped input.
	Attachment string
	// Agent or Team, if set, gets the text as its task, and the lead is only told. So does the agent that the text
	// begins with, as in "@designer ...".
	Agent string
	Team  *team.Plan
	// Origin says where a new conversation comes from, such as "terminal".
	Origin string
	Choices
}

// Choices are what a user can decide for one run.
type Choices struct {
	// Model leads the conversation from now on.
	Model string
	// MaxUSD replaces budget.request_usd for this request.
	MaxUSD *float64
}

// A Ticket stands for a request that is on disk.
type Ticket struct {
	Conversation string
	Request      int64
	// Earlier are stopped requests that went on with this one.
	Earlier []int64
	// Dropped says that one of them is being cancelled instead, because its budget had stopped it.
	Dropped bool
	// After is the number of the last event before the request began or went on.
	After int64
}

// Send returns once the message is on disk. Any stopped work in its conversation goes on with it.
func (r *Runtime) Send(ctx context.Context, p Prompt) (Ticket, error) {
	switch {
	case strings.TrimSpace(p.Text) == "":
		return Ticket{}, Misuse("the prompt is empty")
	case len(p.Text)+len(p.Attachment) > MaxPrompt:
		return Ticket{}, Misuse("the prompt is larger than the limit of 8 MiB: save it as a file in the project, and name the file")
	}
	p.Text, p.Attachment = strings.ToValidUTF8(p.Text, "\uFFFD"), strings.ToValidUTF8(p.Attachment, "\uFFFD")
	record, err := r.create(ctx, cmp.Or(p.Conversation, token()), cmp.Or(p.Origin, "api"), p.Text)
	if err != nil {
		return Ticket{}, err
	}
	library := r.cfg.Library()
	p.address(library)
	return r.proceed(ctx, record, library, p.Choices, func(c *conversation, lead *profile) (func() *request, error) {
		if p.Agent != "" || p.Team != nil {
			return c.direct(library, lead, p)
		}
		hint := routingHint(library, p.Text)
		return func() *request {
			request := c.userRequest(p.Choices)
			c.addFor(request.id, leadID, agent.Heard{Genre: agent.Prompt, Text: p.Text, Urgent: true})
			c.attach(request, c.lead, p.Attachment)
			if hint != "" && c.canDelegate(lead) {
				c.brief(request, hint)
			}
			return request
		}, nil
	})
}

// address moves a leading "@agent" from the text to Agent.
func (p *Prompt) address(library *config.Library) {
	first, _, _ := strings.Cut(strings.ReplaceAll(p.Text[:min(len(p.Text), 128)], "\n", " "), " ")
	name, named := strings.CutPrefix(strings.TrimRight(first, ":,"), "@")
	task := strings.TrimSpace(p.Text[len(first):])
	if !named || strings.HasPrefix(name, "@") || task == "" || p.Agent != "" || p.Team != nil {
		return
	}
	if _, err := library.Find(name); err == nil {
		p.Agent, p.Text = name, task
	}
}

// direct plans a task that the user gives to an agent or a team.
func (c *conversation) direct(library *config.Library, lead *profile, p Prompt) (start func() *request, err error) {
	started := TaskStarted{Text: p.Text}
	var assignee *profile
	if p.Team != nil {
		plan := team.Plan{Pattern: p.Team.Pattern, Agents: slices.Clone(p.Team.Agents)}
		assignee, started, err = c.teamProfile(library, lead, 1, plan, p.Text)
	} else {
		assignee, err = c.childProfile(library, lead, 1, wish{agent: p.Agent})
	}
	if err == nil && c.cfg.Subagents.MaxTasks == 0 {
		err = errors.New("subagents.max_tasks is 0")
	}
	started.Role = Direct
	return func() *request {
		request := c.userRequest(p.Choices)
		t, _ := c.spawn(c.lead, request, assignee, started, nil) // the first task is within the limit
		c.attach(request, t, p.Attachment)
		return request
	}, err
}

func (c *conversation) attach(r *request, t *task, data string) {
	if data != "" {
		c.addFor(r.id, t.Task, agent.Heard{Genre: agent.Data, Text: data, Quiet: true})
	}
}

// userRequest opens a request for a new message. One that its budget stopped would only stop this one too, so it
// is cancelled, and its changes are kept.
func (c *conversation) userRequest(choices Choices) *request {
	for _, r := range c.open {
		if r.result != nil && r.result.OverBudget && !c.running {
			c.withdraw(r)
		}
	}
	return c.request(requested{MaxUSD: choices.MaxUSD})
}

func (c *conversation) request(e requested) *request {
	c.addFor(c.seq+1, leadID, e)
	return c.requests[c.seq]
}

// Resume carries on with a conversation's stopped work. Without a name it takes this project's latest that has any.
// If the work is in fact finished, the ticket leads to its result.
func (r *Runtime) Resume(ctx context.Context, name string, choices Choices) (Ticket, error) {
	record, err := r.latest(ctx, name, Stopped)
	if err != nil {
		return Ticket{}, err
	}
	const noMessage = "conversation %s has no message yet, so there is nothing to resume"
	if !record.Open() {
		l, err := r.replay(ctx, record, record.Settled)
		if err != nil {
			return Ticket{}, err
		}
		if l.latest == nil {
			return Ticket{}, Misuse(noMessage, record.Name)
		}
		return Ticket{Conversation: record.Name, Request: l.latest.id, After: l.latest.resultSeq - 1}, nil
	}
	return r.proceed(ctx, record, r.cfg.Library(), choices, func(c *conversation, _ *profile) (func() *request, error) {
		var unasked bool
		if _ = c.locked(func() { unasked = c.latest == nil }); unasked {
			return nil, fmt.Errorf(noMessage, record.Name)
		}
		return func() *request {
			latest := c.latest
			for _, request := range c.open {
				if !request.Chore {
					latest = request
					c.resume(request, choices.MaxUSD)
				}
			}
			return latest
		}, nil
	})
}

// proceed gives the lead its present profile, commits what plan returns, and sets the conversation running.
func (r *Runtime) proceed(ctx context.Context, record persistence.Conversation, library *config.Library, choices Choices,
	plan func(*conversation, *profile) (func() *request, error),
) (ticket Ticket, err error) {
	if err := r.inProject(record); err != nil {
		return ticket, err
	}
	if err := r.shareSpending(ctx); err != nil {
		return ticket, err
	}
	err = r.with(ctx, record, func(c *conversation) error {
		var choice led
		if err := c.locked(func() { choice = c.led }); err != nil {
			return err
		}
		choice.Model = cmp.Or(choices.Model, choice.Model)
		lead, err := c.leadProfile(library, choice)
		if err != nil {
			return &UsageError{err}
		}
		start, err := plan(c, lead)
		if err != nil {
			return &UsageError{err}
		}
		return c.commit(func() {
			ticket = Ticket{Conversation: record.Name, After: c.seq}
			if choice.Profile = c.define(lead); choice != c.led {
				c.addFor(0, leadID, choice)
			}
			request := start()
			ticket.Request = request.id
			if request.result != nil && !request.result.Resumable {
				ticket.After = request.resultSeq - 1
			}
			for _, other := range c.open {
				if other != request && !other.Chore && !c.running {
					ticket.Earlier, ticket.Dropped = append(ticket.Earlier, other.id), ticket.Dropped || other.cancelled
				}
			}
			c.run()
		})
	})
	return ticket, err
}

func (r *Runtime) inProject(record persistence.Conversation) error {
	if record.Project != r.cfg.Project {
		return Misuse("conversation %s belongs to the project %s: run there, or pass -C", record.Name, record.Project)
	}
	return nil
}

// create finds or adds a conversation.
func (r *Runtime) create(ctx context.Context, name, origin, title string) (record persistence.Conversation, err error) {
	if _, isTask := conversationOf(name); isTask || name == "" || len(name) > 100 || strings.ContainsFunc(name, unicode.IsControl) {
		return record, Misuse("%.100q cannot name a conversation: use 1 to 100 printable characters that do not look like a task's id", name)
	}
	if err := r.cfg.CheckProject(); err != nil {
		return record, &UsageError{err}
	}
	title = fmt.Sprintf("%.80s", strings.Join(strings.Fields(title[:min(len(title), 1024)]), " "))
	return r.store.Create(ctx, persistence.Conversation{Name: name, Project: r.cfg.Project, Origin: origin, Title: title})
}
