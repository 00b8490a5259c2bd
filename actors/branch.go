package actors

import (
	"cmp"
	"context"
	"errors"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// A Branch is a new conversation that starts from another's transcript.
type Branch struct {
	// Source is this project's latest conversation if empty.
	Source, Name string
	// Model and Agent lead the branch. Left empty, they are the source's.
	Model, Agent string
	// Address is the chat that the branch's replies go to, if any.
	Address string
}

// Branch copies a conversation as it stood after its lead's last reply. The copy has no tasks and has spent nothing.
func (r *Runtime) Branch(ctx context.Context, b Branch) error {
	source, err := r.latest(ctx, b.Source)
	if err != nil {
		return err
	}
	if err := r.inProject(source); err != nil {
		return err
	}
	l, err := r.replay(ctx, source, source.Settled)
	if err != nil {
		return err
	}
	if r, err = r.In(source.Project, source.Group); err != nil {
		return err
	}
	record, err := r.create(ctx, persistence.Conversation{Name: b.Name, Origin: originBranch, Address: b.Address, Title: "branch of " + source.Name})
	if err != nil {
		return err
	}
	choice := led{Model: cmp.Or(b.Model, l.led.Model), Agent: cmp.Or(b.Agent, l.led.Agent)}
	if b.Agent != "" {
		choice.Model = b.Model // otherwise the agent's own
	}
	if record.Head > 0 || record.Project != source.Project || record.Group != source.Group {
		return Misuse("there is already a conversation named %s", b.Name)
	}
	return r.with(ctx, record, func(c *conversation) error {
		lead, err := c.leadProfile(r.cfg.Library(), choice, route{}, c.situation())
		if err != nil {
			return &UsageError{err}
		}
		var taken error
		err = c.commit(func() {
			if c.seq > 0 {
				taken = Misuse("there is already a conversation named %s", b.Name)
				return
			}
			choice.Profile = c.define(lead)
			c.addFor(0, leadID, choice)
			c.addFor(0, leadID, branched{source.Name})
			c.addFor(0, leadID, agent.Seeded{History: l.settledHistory()})
		})
		return errors.Join(err, taken)
	})
}

// Source names the conversation that one is a branch of, if any.
func (r *Runtime) Source(ctx context.Context, c persistence.Conversation) (name string, err error) {
	if c.Origin == originBranch {
		err = r.read(ctx, c.ID, persistence.Filter{Types: []string{branched{}.Type()}, Limit: 1}, func(e entry) { name = e.event.(branched).Source })
	}
	return name, err
}

const originBranch = "branch"

// settledHistory folds the lead's events up to the end of its last finished turn.
func (l *ledger) settledHistory() []agent.Message {
	events := l.lead.pending
	for len(l.open) > 0 && len(events) > 0 {
		if ended, ok := events[len(events)-1].event.(agent.TurnEnded); ok && !ended.Retry {
			break
		}
		if last := events[len(events)-1].event.Type(); last == (agent.Seeded{}).Type() || last == (agent.Checkpoint{}).Type() {
			break
		}
		events = events[:len(events)-1]
	}
	return fold(events).Transcript(maxChoreInput)
}

// MergeBranch has a model sum up what was said in a branch, and tells its source's lead. The summary is the
// ticket's result.
func (r *Runtime) MergeBranch(ctx context.Context, name string) (Ticket, error) {
	branch, err := r.find(ctx, name)
	if err != nil {
		return Ticket{}, err
	}
	l, err := r.replay(ctx, branch, branch.Settled)
	switch {
	case err != nil:
		return Ticket{}, err
	case l.source == "":
		return Ticket{}, Misuse("%s is not a branch", name)
	case l.latest == nil:
		return Ticket{}, Misuse("nothing has been said in %s yet", name)
	}
	var target persistence.Conversation
	if target, err = r.find(ctx, l.source); err != nil {
		return Ticket{}, err
	}
	if r.state(ctx, target) == Stopped {
		return Ticket{}, Misuse("%s has stopped work, which would go on: resume or cancel it first", target.Name)
	}
	talk, _, err := r.talk(ctx, branch.ID, 0, l.seq, true, maxChoreInput)
	if err != nil {
		return Ticket{}, err
	}
	if err := r.inProject(target); err != nil {
		return Ticket{}, err
	}
	out, err := r.dispatch(ctx, target, order{Homecoming: &homecoming{token() + token(), talk}})
	return out.Ticket, err
}

type homecoming struct{ ID, Talk string }

func (r *Runtime) welcome(ctx context.Context, target persistence.Conversation, h homecoming) (Ticket, error) {
	return r.proceed(ctx, target, r.cfg.Library(), intent{id: h.ID}, func(c *conversation, lead *profile) (func() *request, error) {
		return func() *request {
			talk := agent.Excerpt(h.Talk, r.choreInput(lead.Model, maxSummarized))
			request := c.request(Requested{ID: h.ID, Chore: true})
			started := TaskStarted{Role: Homecoming, Text: "Summarize what was found and decided in this conversation:\n\n" + talk}
			_, _ = c.spawn(c.lead, request, c.summaryProfile(lead.Model), started, nil) // no limit binds a chore
			return request
		}, nil
	})
}
