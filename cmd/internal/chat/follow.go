package chat

import (
	"context"
	"fmt"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// A request has been started here, and has no result yet.
type request struct {
	actors.Ticket
	// unspoken says that no agent will say its result.
	unspoken bool
}

func within(conversation string) func(request) bool {
	return func(r request) bool { return r.Conversation == conversation }
}

// start follows the request that send begins.
func (t *talk) start(ctx context.Context, unspoken bool, send func() (actors.Ticket, error)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	ticket, err := send()
	if err != nil || ctx.Err() != nil {
		return err
	}
	if !slices.ContainsFunc(t.open, within(ticket.Conversation)) {
		t.watchers.Go(func() { t.watch(ctx, ticket) })
	}
	for _, id := range ticket.Earlier {
		t.open = append(t.open, request{Ticket: actors.Ticket{Conversation: ticket.Conversation, Request: id, After: ticket.After}})
	}
	for _, line := range show.Earlier(ticket) {
		t.note("%s", line)
	}
	t.setOpen(append(t.open, request{ticket, unspoken}))
	return nil
}

func (t *talk) setOpen(open []request) {
	t.open, t.status.running = open, len(open)
	t.update(t.status)
}

// watch shows a conversation's events for as long as it has an open request, so that an idle chat does nothing.
func (t *talk) watch(ctx context.Context, from actors.Ticket) {
	for e, err := range t.session.Runtime.Events(ctx, from.Conversation, from.After) {
		if ctx.Err() != nil {
			return
		}
		t.mu.Lock()
		if err != nil {
			t.report(fmt.Errorf("%w; /resume goes on from what was saved", err))
			t.setOpen(slices.DeleteFunc(t.open, within(from.Conversation)))
		} else {
			t.narrate(e)
		}
		more := slices.ContainsFunc(t.open, within(from.Conversation))
		t.mu.Unlock()
		if !more {
			return
		}
	}
}

func (t *talk) narrate(e actors.Event) {
	switch d := e.Data.(type) {
	case agent.Say:
		t.say(e, lead, d.Text)
	case actors.Message:
		t.say(e, d.Agent, d.Text)
	case actors.Result:
		t.conclude(e, d)
	case actors.TaskStarted:
		t.show(entry{kind: routine, text: show.Progress(e)})
	default:
		if line := show.Progress(e); line != "" {
			t.note("%s", line)
		}
	}
}

func (t *talk) say(e actors.Event, who, text string) {
	if e.Conversation != t.status.conversation {
		who += " in " + e.Conversation
	}
	if text != "" {
		t.show(entry{kind: said, who: who, text: text})
	}
}

func (t *talk) conclude(e actors.Event, result actors.Result) {
	ended := func(r request) bool {
		return r.Conversation == e.Conversation && r.Request == e.Request && r.After < e.Seq
	}
	i := slices.IndexFunc(t.open, ended)
	if i < 0 {
		return
	}
	if t.open[i].unspoken && result.Text != "" {
		t.show(entry{kind: said, who: "summary", text: result.Text})
	}
	for _, err := range t.session.Runtime.Problems() {
		if !slices.Contains(t.reported, err.Error()) {
			t.reported = append(t.reported, err.Error())
			t.report(err)
		}
	}
	for _, line := range show.Leftovers(result) {
		t.note("%s", line)
	}
	switch result.Status {
	case agent.Done:
	case agent.Cancelled:
		t.note("The request was cancelled.")
	default:
		t.show(entry{kind: problem, text: show.Ending(result)})
	}
	if result.Resumable {
		t.note("/resume goes on with it, and /cancel drops it.")
	}
	t.count(e, result.Usage)
	t.setOpen(slices.DeleteFunc(t.open, ended))
}

// count records what a request has spent in all. One that is resumed has several results.
func (t *talk) count(e actors.Event, usage agent.Usage) {
	key := fmt.Sprint(e.Request, " ", e.Conversation)
	before := t.spending[key]
	t.spending[key] = usage
	t.status.spent.Add(agent.Usage{Input: usage.Input - before.Input, Output: usage.Output - before.Output, USD: usage.USD - before.USD})
}

// withdraw cancels the request that has asked a question or, given none, the latest.
func (t *talk) withdraw(ctx context.Context, q actors.Question) {
	var ticket actors.Ticket
	t.mu.Lock()
	if len(t.open) > 0 {
		ticket = t.open[len(t.open)-1].Ticket
	}
	t.mu.Unlock()
	if snapshot, ok := t.session.Runtime.Peek(q.Conversation); ok {
		for _, task := range append(snapshot.Tasks, snapshot.Lead) {
			if task.ID == q.Task {
				ticket = actors.Ticket{Conversation: q.Conversation, Request: task.Request}
			}
		}
	}
	if ticket.Conversation != "" {
		t.report(t.session.Runtime.Withdraw(ctx, ticket))
	}
}
