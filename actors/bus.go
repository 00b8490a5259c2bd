package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// The bus carries messages among a conversation's running agents. A message is an event in its recipient's part of
// the journal, so it is delivered exactly once, across a crash too.

type letter struct{ To, Message string }

var errNoMessage = errors.New("message is empty")

func (b *batch) send(_ context.Context, call int, l letter) (step, error) {
	return func() error {
		if strings.EqualFold(l.To, UserName) && l.Message != "" {
			b.c.add(b.t, Message{b.t.Task, b.t.Agent, l.Message})
			return b.answer(call, "Shown to the user.")
		}
		to, err := b.recipients(l.To)
		if err != nil {
			return err
		}
		return b.tell(call, to, l)
	}, nil
}

func (b *batch) broadcast(_ context.Context, call int, l letter) (step, error) {
	return func() error {
		return b.tell(call, b.others(func(*task) bool { return true }), letter{"#all", l.Message})
	}, nil
}

func (b *batch) tell(call int, to []*task, l letter) error {
	if len(to) == 0 {
		return b.answer(call, "Nobody else is running to hear it.")
	}
	if err := b.post(to, agent.Letter, l); err != nil {
		return err
	}
	return b.answer(call, "Sent to "+names(to)+".")
}

func (b *batch) ask(ctx context.Context, call int, l letter) (step, error) {
	if strings.EqualFold(l.To, UserName) && l.Message != "" {
		return b.askUser(ctx, call, l.Message)
	}
	return func() error {
		to, err := b.recipients(l.To)
		if err != nil {
			return err
		}
		if isChannel(l.To) { // those who wait for the asker could not answer
			to = slices.DeleteFunc(to, func(t *task) bool { return b.avoidCycle([]*task{t}) != nil })
		}
		if len(to) == 0 {
			return errors.New("nobody who could answer is running")
		}
		if err := b.avoidCycle(to); err != nil {
			return err
		}
		if err := b.post(to, agent.Question, l); err != nil {
			return err
		}
		b.waitFor(call, to, true)
		b.c.timeQuestions(b.t)
		return nil
	}, nil
}

func (b *batch) askUser(ctx context.Context, call int, text string) (step, error) {
	var response Response
	timeout := b.c.cfg.Subagents.AskTimeout.Duration()
	err := b.aside(ctx, func() (err error) {
		response, err = b.c.consult(ctx, b.t, call, Question{Text: text}, timeout, nil)
		return err
	})
	switch response.Verdict {
	case Expired:
		err = fmt.Errorf("the question expired after %v with no answer: use your own judgement", timeout)
	case Unattended, No:
		err = errors.New("the user is not there to answer: use your own judgement, and say what you assumed")
	}
	return func() error { return b.answer(call, response.Text) }, err
}

func isChannel(address string) bool { return strings.HasPrefix(address, "#") }

// post delivers a message. A post to a channel is not worth waking the lead for.
func (b *batch) post(to []*task, genre agent.Genre, l letter) error {
	m := agent.Heard{Genre: genre, Text: l.Message, From: b.t.Task, Agent: b.t.Agent, Hops: b.t.hops + 1}
	if isChannel(l.To) {
		m.Channel = l.To
	}
	switch limit := b.c.cfg.Subagents.MaxHops; {
	case l.Message == "":
		return errNoMessage
	case m.Hops > limit:
		return fmt.Errorf("not sent: this chain of messages has reached the limit of %d hops (subagents.max_hops). Finish your task", limit)
	}
	for _, t := range to {
		m.Quiet = t.isLead() && m.Channel != "" && genre == agent.Letter
		b.c.deliver(b.t, t, m)
	}
	return nil
}

// deliver adds a message to an inbox. Whatever it wakes the lead to do belongs to the sender's request.
func (c *conversation) deliver(from, to *task, m agent.Heard) {
	r := to.request
	if to.isLead() {
		r = from.request
		m.Quiet = m.Quiet || r.cancelled
	}
	m.Urgent = m.Urgent && !m.Quiet
	c.addFor(r.id, to.Task, m)
}

// others returns the running agents that match, but for the caller.
func (b *batch) others(match func(*task) bool) (found []*task) {
	for _, t := range slices.Concat([]*task{b.c.lead}, b.c.order) {
		if t != b.t && t.working() && !t.profile.Mute && t.profile.Engine != teamEngine && match(t) {
			found = append(found, t)
		}
	}
	return found
}

// recipients resolves an address. A name that several tasks share means the caller's sibling or child.
func (b *batch) recipients(address string) ([]*task, error) {
	address = strings.TrimPrefix(strings.TrimSpace(address), "@")
	if isChannel(address) {
		return b.others(func(t *task) bool {
			if t.profile.Channels == nil {
				return !t.isLead()
			}
			return slices.ContainsFunc(t.profile.Channels, func(name string) bool { return config.SameName(name, address) })
		}), nil
	}
	found := b.others(func(t *task) bool { return t.Task == address || config.SameName(t.Agent, address) })
	if near := slices.DeleteFunc(slices.Clone(found), func(t *task) bool { return t.parent != b.t.parent && t.parent != b.t }); len(near) > 0 {
		found = near
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%.60q is not running. You can reach: user, %s", address, names(b.others(func(*task) bool { return true })))
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("several tasks have that name; use an id: %s", names(found))
}

// say records what an agent says, and gives it as the answer to every question that the agent has read.
func (c *conversation) say(t *task, text string) {
	c.add(t, agent.Say{Text: text})
	c.answerQuestions(t, text, t.read)
}

// answerQuestions also serves those whose asker has stopped waiting, who gets the answer as a message.
func (c *conversation) answerQuestions(t *task, text string, askedBy int64) {
	for _, w := range slices.Clone(t.waiters) {
		if w.ask && w.owner.working() && w.seq <= askedBy {
			c.deliver(t, w.owner, agent.Heard{Genre: agent.Answer, Text: text, From: t.Task, Agent: t.Agent, Call: w.call, Hops: t.hops})
		}
	}
}

// timeQuestions makes a task's questions expire.
func (c *conversation) timeQuestions(t *task) {
	timeout := c.cfg.Subagents.AskTimeout.Duration()
	for _, w := range t.waits {
		if !w.ask || w.expiry != nil {
			continue
		}
		w.expiry = time.AfterFunc(timeout, func() {
			_ = c.do(func() {
				if !w.closed {
					c.add(t, w.outcome("The question expired with no answer from %s (subagents.ask_timeout_seconds)."))
				}
			})
		})
	}
}
