package actors

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/config/hosts"
	"github.com/aetheel/aetheel/persistence"
)

const (
	// MaxPrompt bounds a prompt's text and attachment together.
	MaxPrompt = 8 << 20
	// MaxImage is what every provider takes, once it is encoded.
	MaxImage  = 3840 << 10
	maxImages = 8
)

// A Prompt is one message from the user.
type Prompt struct {
	// Conversation is created if it is new, and named by the runtime if empty.
	Conversation string
	// ID, unless empty, makes it safe to send the message again: one that the conversation has is not run twice.
	ID   string
	Text string
	// Images go with the text, to models that take them.
	Images []agent.Image
	// Attachment is data for the text to refer to, such as piped input.
	Attachment string
	// Relayed says that Text may not be the user's own words, as when it was piped in or an agent wrote it. The hosts
	// that it names then need approval like any other.
	Relayed bool
	// Agent or Team, if set, gets the text as its task, and the lead is only told. So does the agent that the text
	// begins with, as in "@designer ...".
	Agent string
	Team  *team.Plan
	// Origin says where a new conversation comes from, such as "terminal". Address names the chat and thread
	// that all its replies go to, if any.
	Origin, Address string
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
	// Repeated says that the message had been sent before.
	Repeated bool
	// After is the number of the last event before the request began or went on.
	After int64
}

// Send returns once the message is on disk. Any stopped work in its conversation goes on with it.
func (r *Runtime) Send(ctx context.Context, p Prompt) (Ticket, error) {
	if err := p.check(); err != nil {
		return Ticket{}, &UsageError{err}
	}
	if p.Conversation == "" && p.ID != "" { // the same message must find the same conversation
		p.Conversation = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", r.cfg.Project, r.cfg.Group, p.ID)))
	}
	record, err := r.create(ctx, persistence.Conversation{
		Name: cmp.Or(p.Conversation, token()), Origin: cmp.Or(p.Origin, "api"), Address: p.Address, Title: p.Text,
	})
	if err != nil {
		return Ticket{}, err
	}
	fresh := p.ID == ""
	if fresh && (record.Due || r.server.Load() != nil) { // it may have to be delivered again
		p.ID = token() + token()
	}
	out, err := r.dispatch(ctx, record, order{Send: &p})
	out.Ticket.Repeated = out.Ticket.Repeated && !fresh
	return out.Ticket, err
}

func (p *Prompt) check() error {
	switch {
	case strings.TrimSpace(p.Text) == "":
		return errors.New("the prompt is empty")
	case len(p.Text)+len(p.Attachment) > MaxPrompt:
		return errors.New("the prompt is larger than the limit of 8 MiB: save it as a file in the project, and name the file")
	case !utf8.ValidString(p.Text) || !utf8.ValidString(p.Attachment):
		return errors.New("the prompt is not UTF-8 text: convert it first, as with iconv -f latin1 -t UTF-8")
	case p.MaxUSD != nil && !(*p.MaxUSD >= 0 && *p.MaxUSD < 1e12):
		return errors.New("MaxUSD must be an amount of dollars, or 0 to lift the cap")
	case len(p.ID) > 200:
		return errors.New("a message's id has at most 200 bytes")
	case len(p.Images) > maxImages:
		return fmt.Errorf("a prompt has at most %d images", maxImages)
	}
	p.Images = slices.Clone(p.Images)
	for i := range p.Images {
		image := &p.Images[i]
		image.MediaType = http.DetectContentType(image.Data)
		if len(image.Data) > MaxImage || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType) {
			return fmt.Errorf("image %d is not a PNG, JPEG, GIF or WebP file of at most 3.75 MiB", i+1)
		}
	}
	return nil
}

func (r *Runtime) send(ctx context.Context, record persistence.Conversation, p Prompt) (Ticket, error) {
	library := r.cfg.Library()
	opening := Requested{ID: p.ID, Text: agent.Excerpt(p.Text, maxEntry), MaxUSD: p.MaxUSD}
	if !p.Relayed {
		opening.Hosts = hosts.NamedIn(p.Text)
	}
	p.address(library)
	want := intent{Choices: p.Choices, id: p.ID, wantsAgents: speaksOfAgents(library, p.Text)}
	if want.route = routeFor(r.cfg.Model.Routing, p.Text); want.route.model == r.cfg.Model.Routing.Quick && (p.Attachment != "" || p.Images != nil) {
		want.route = route{}
	}
	return r.proceed(ctx, record, library, want, func(c *conversation, lead *profile) (func() *request, error) {
		if p.Agent != "" || p.Team != nil {
			return c.direct(library, lead, p, opening)
		}
		hint := routingHint(library, p.Text)
		return func() *request {
			request := c.userRequest(opening)
			c.addFor(request.id, leadID, agent.Heard{Genre: agent.Prompt, Text: p.Text, Urgent: true})
			c.attach(request, c.lead, p)
			if hint != "" && c.leads(lead) {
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
func (c *conversation) direct(library *config.Library, lead *profile, p Prompt, opening Requested) (start func() *request, err error) {
	started := TaskStarted{Text: p.Text}
	var assignee *profile
	if p.Team != nil {
		assignee, started, err = c.teamProfile(library, lead, 1, *p.Team, p.Text, wish{})
	} else {
		assignee, err = c.childProfile(library, lead, 1, wish{agent: p.Agent})
	}
	if err == nil && c.cfg.Subagents.MaxTasks == 0 {
		err = errors.New("subagents.max_tasks is 0")
	}
	started.Role = Direct
	return func() *request {
		request := c.userRequest(opening)
		t, _ := c.spawn(c.lead, request, assignee, started, nil) // the first task is within the limit
		c.attach(request, t, p)
		return request
	}, err
}

func (c *conversation) attach(r *request, t *task, p Prompt) {
	if p.Attachment != "" || len(p.Images) > 0 {
		c.addFor(r.id, t.Task, agent.Heard{Genre: agent.Data, Text: p.Attachment, Images: p.Images, Quiet: true})
	}
}

// userRequest opens a request for a new message. One that its budget stopped would only stop this one too, so it
// is cancelled, and its changes are kept.
func (c *conversation) userRequest(opening Requested) *request {
	for _, r := range c.open {
		if r.result != nil && r.result.OverBudget && !c.running && opening.Jobs == 0 {
			c.withdraw(r)
		}
	}
	return c.request(opening)
}

func (c *conversation) request(e Requested) *request {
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
	if err := r.inProject(record); err != nil {
		return Ticket{}, err
	}
	out, err := r.dispatch(ctx, record, order{Resume: &choices})
	return out.Ticket, err
}

const noMessage = "conversation %s has no message yet, so there is nothing to resume"

func (r *Runtime) resume(ctx context.Context, record persistence.Conversation, choices Choices) (Ticket, error) {
	return r.proceed(ctx, record, r.cfg.Library(), intent{Choices: choices, resumes: true}, func(c *conversation, _ *profile) (func() *request, error) {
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
