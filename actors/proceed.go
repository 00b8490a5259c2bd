package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// An intent is what bears on the lead, of whatever sets a conversation running.
type intent struct {
	Choices
	id    string
	route route
	// wantsAgents says that the message speaks of agents.
	wantsAgents bool
	// leadless work is a program's. A conversation that resumes keeps the lead that it has, or has not.
	leadless, resumes bool
}

// proceed gives the lead its present profile, commits what plan returns, and sets the conversation running.
func (r *Runtime) proceed(ctx context.Context, record persistence.Conversation, library *config.Library, want intent,
	plan func(*conversation, *profile) (func() *request, error),
) (ticket Ticket, err error) {
	err = r.with(ctx, record, func(c *conversation) error {
		lead, choice, err := c.nextLead(library, want)
		if err != nil {
			return err
		}
		start, err := plan(c, lead)
		if err != nil {
			return &UsageError{err}
		}
		return c.commit(func() {
			if known := c.byID[want.id]; known != nil {
				if ticket = (Ticket{Conversation: record.Name, Request: known.id, Repeated: true, After: known.id - 1}); c.underWay() {
					c.run()
				}
				return
			}
			ticket = Ticket{Conversation: record.Name, After: c.seq}
			told := cmp.Or(c.led.Situation, lead.Situation)
			choice.Profile = c.define(lead)
			if choice != c.led {
				c.addFor(0, leadID, choice)
			}
			request := start()
			if choice.Situation != told && !want.leadless {
				c.brief(request, "Things now stand like this. "+choice.Situation)
			}
			c.issue(&ticket, request)
			c.run()
		})
	})
	return ticket, err
}

func (c *conversation) issue(ticket *Ticket, request *request) {
	ticket.Request = request.id
	if request.result != nil && !request.result.Resumable {
		ticket.After = request.resultSeq - 1
	}
	for _, other := range c.open {
		if other != request && !other.Chore && !c.running {
			ticket.Earlier, ticket.Dropped = append(ticket.Earlier, other.id), ticket.Dropped || other.cancelled
		}
	}
}

// nextLead resolves the lead as its files and settings now are. Work under way keeps the route that it was given.
func (c *conversation) nextLead(library *config.Library, want intent) (lead *profile, choice led, err error) {
	var unfit error
	err = c.locked(func() {
		lead, choice, unfit = c.lead.profile, c.led, c.fit()
		if i := slices.IndexFunc(c.open, func(r *request) bool { return r.prompt != "" && !r.cancelled }); i >= 0 {
			earlier := routeFor(c.cfg.Model.Routing, c.open[i].prompt)
			if want.resumes || earlier.model != c.cfg.Model.Routing.Quick {
				want.route = earlier
			}
		}
	})
	switch {
	case err != nil || unfit != nil:
		return nil, choice, cmp.Or(err, unfit)
	case lead == nil && want.leadless:
		return absentLead(), choice, nil
	case lead != nil && (want.leadless || want.resumes && lead.Mute):
		return lead, choice, nil
	}
	choice.Model = cmp.Or(want.Model, choice.Model)
	choice.WantsAgents = choice.WantsAgents || want.wantsAgents
	// The prompt keeps the situation that the conversation began in, so that each request extends the one before.
	choice.Situation = c.survey()
	first := choice.Situation
	if lead != nil && lead.Situation != "" {
		first = lead.Situation
	}
	if lead, err = c.leadProfile(library, choice, want.route, first); err != nil {
		err = &UsageError{err}
	}
	return lead, choice, err
}

// inProject keeps a terminal from working on another project's files by mistake. A server works in all.
func (r *Runtime) inProject(record persistence.Conversation) error {
	switch {
	case !r.sees(record):
		return Misuse("the name %s is taken", record.Name)
	case record.Project != r.cfg.Project && record.Group == "" && r.server.Load() == nil:
		return Misuse("conversation %s belongs to the project %s: run there, or pass -C", record.Name, record.Project)
	}
	return nil
}

// create finds a conversation that this runtime may add to, or adds one.
func (r *Runtime) create(ctx context.Context, c persistence.Conversation) (persistence.Conversation, error) {
	name := c.Name
	if isTask(name) || name == "" || len(name) > 100 || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return c, Misuse("%.100q cannot name a conversation: use 1 to 100 printable characters that do not look like a task's id", name)
	}
	if err := r.cfg.CheckProject(); err != nil {
		return c, &UsageError{err}
	}
	words := strings.FieldsFunc(c.Title[:min(len(c.Title), 1024)], func(r rune) bool { return unicode.IsSpace(r) || r == 0 })
	c.Project, c.Group, c.Title = r.cfg.Project, r.cfg.Group, fmt.Sprintf("%.80s", strings.ToValidUTF8(strings.Join(words, " "), ""))
	record, err := r.store.Create(ctx, c)
	// A new store counts from one again, and a task must not take up the fork that an older store's left.
	for err == nil && record.Head == 0 && r.taken != nil && r.taken(record.ID) {
		if _, err = r.store.Erase(record); err == nil {
			record, err = r.store.Create(ctx, c)
		}
	}
	switch {
	case err != nil:
		return record, r.closedOr(err)
	case c.Address != "" && c.Address != record.Address:
		return record, Misuse("the name %s is taken", name)
	}
	return record, r.inProject(record)
}
