package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A Host lets a tool that runs a program act as its agent meanwhile: call other tools, ask for approval, spend from
// the budgets and show what the program does. It is safe for concurrent use. Every use must have returned before
// the tool does.
type Host struct {
	w   *worker
	kit *kit
	// calling holds the calls in flight: by key, a channel that is closed when it returns.
	calling sync.Map
	// The conversation's lock guards these.
	calls  int
	guests []*task
}

// Setup is what an agent's definition has come to.
type Setup struct {
	Config *config.Config
	// Prompt is its system prompt.
	Prompt string
	// Model is "provider/model", and may be empty. Named is what [Engine.Model] has chosen.
	Model, Named string
	// Tools is nil if the definition leaves it out.
	Tools, Deny []string
	// Offered are the tools that [Host.Call] takes.
	Offered  []agent.ToolSpec
	MaxTurns int
	ReadOnly bool
	// Follows is the ended task that this one continues, if any.
	Follows string
}

// Setup describes the agent.
func (h *Host) Setup() Setup {
	k := h.kit
	return Setup{h.w.c.cfg, k.Prompt, k.Model, k.Named, k.Tools, k.Deny, k.specs, k.MaxTurns, k.Fork == config.ReadOnly, h.w.t.Follows}
}

// AtEnd has f called once, when the task ends or leaves this process, and before its fork is merged. For the lead,
// that is at the end of its turn.
func (h *Host) AtEnd(f func()) {
	t := h.w.t
	t.forking.Lock()
	defer t.forking.Unlock()
	t.cleanups = append(t.cleanups, f)
}

func (t *task) cleanUp() {
	t.forking.Lock()
	cleanups := t.cleanups
	t.cleanups = nil
	t.forking.Unlock()
	for _, f := range cleanups {
		f()
	}
}

// sideCall numbers a call that a host makes. These numbers lie below [mergeCall], and outside the agent's state.
func sideCall(key, tool string, args json.RawMessage) agent.Call {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return agent.Call{Number: mergeCall - 1 - int(hash.Sum64()>>12), ToolCall: agent.ToolCall{Name: tool, Args: string(args)}}
}

// claim lets one more goroutine give up the task's slot while it waits. The first uses the claim of the tool itself.
func (h *Host) claim() (release func()) {
	c, stint := h.w.c, h.w.stint
	_ = c.locked(func() {
		if h.calls++; h.calls > 1 {
			c.pool.join(stint)
		}
	})
	return func() {
		_ = c.locked(func() {
			if h.calls--; h.calls > 0 {
				c.pool.leave(stint)
			}
		})
	}
}

// withdraw closes the question of a call that the program has stopped waiting for. Nothing will make that call again.
func (h *Host) withdraw(ctx context.Context, call int) {
	if ctx.Err() == nil {
		return
	}
	_ = h.w.c.do(func() {
		if _, open := h.w.t.questions[call]; open {
			h.w.c.respond(h.w.t, call, Response{Verdict: Unattended}, "")
		}
	})
}

// Permit rules on a call that the program will make itself, as on any of the agent's, and asks the user if need be.
// risk, unless empty, is a reason to ask when no rule covers the call. An answer is remembered by key, for that very call.
// If the agent's own tool of that name reads outside text, the request counts as having read some.
func (h *Host) Permit(ctx context.Context, key, tool string, args json.RawMessage, risk string) error {
	defer h.claim()()
	o := &offer{Tool: Tool{ToolSpec: agent.ToolSpec{Name: tool}, Risk: func(Env) string { return risk }}, rules: Rules{Only: h.kit.Tools, Deny: h.kit.Deny}}
	if own := h.kit.tools[tool]; own != nil && !own.private {
		o.rules, o.Outside, o.Address = own.rules, own.Outside, own.Address
	}
	call := sideCall(fmt.Sprintf("%q %q %s", key, tool, args), tool, args)
	defer h.withdraw(ctx, call.Number)
	if err := h.w.permit(ctx, h.kit, o, call, Env{}); err != nil || !o.Outside {
		return err
	}
	return h.w.do(func() {
		if !h.w.t.request.tainted {
			h.w.c.add(h.w.t, agent.Returned{Call: call.Number, Outside: true})
		}
	})
}

// Call uses one of the agent's tools, under its rules, and waits for the result. A key is served once per task, across
// a crash too: given again, it returns the first outcome.
//
// A tool that has the fork mounted must not call what needs the fork: file tools, Bash, Team or Join. For the same
// reason, a child that can write is started in the background.
func (h *Host) Call(ctx context.Context, key, tool string, args json.RawMessage) (string, error) {
	done := make(chan struct{})
	defer close(done)
	for {
		other, taken := h.calling.LoadOrStore(key, done)
		if !taken {
			defer h.calling.Delete(key)
			return h.call(ctx, key, tool, args)
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

func (h *Host) call(ctx context.Context, key, tool string, args json.RawMessage) (string, error) {
	defer h.claim()()
	w, c, call := h.w, h.w.c, sideCall(key, tool, args)
	defer h.withdraw(ctx, call.Number)
	var outcome *agent.Returned
	var begun, waiting bool
	look := func() bool {
		outcome, begun = w.t.side[call.Number]
		waiting = w.t.waits[call.Number] != nil
		return !waiting
	}
	err := c.locked(func() { look() })
	if o := h.kit.find(tool); err == nil && outcome == nil && !waiting {
		if call.Began = begun; o != nil && o.private {
			return "", h.kit.lacks(tool)
		} else if o != nil && o.verb != nil {
			err = w.runVerbs(ctx, h.kit, []agent.Call{call})
		} else {
			err = w.call(ctx, h.kit, call)
		}
	}
	if err == nil {
		err = w.commit(func() { look() })
	}
	if err == nil && waiting {
		if err = w.aside(ctx, func() error { return c.await(ctx, look) }); err == nil {
			err = w.commit(func() {})
		} else {
			_ = c.do(func() { c.abandon(w.t, call.Number) })
		}
	}
	if err != nil || outcome == nil {
		return "", errors.Join(err, context.Cause(w.stint.ctx))
	}
	return c.word(ctx, *outcome)
}

// abandon ends a side call's wait, so that what it waited for comes as a message instead.
func (c *conversation) abandon(t *task, call int) {
	if t.waits[call] != nil {
		c.add(t, agent.Returned{Call: call, Failed: true, Text: "The wait was interrupted. Any results will arrive as messages."})
	}
}

// word returns a side call's result, with the reports or answers that it waited for.
func (c *conversation) word(ctx context.Context, outcome agent.Returned) (string, error) {
	if outcome.Failed {
		return "", errors.New(outcome.Text)
	}
	var parts []string
	for _, seq := range outcome.Takes {
		event, err := c.eventAt(ctx, seq)
		if err != nil {
			return "", err
		}
		m, _ := event.(agent.Heard)
		parts = append(parts, agent.Mail{Heard: m, Seq: seq}.Show(len(m.Text)))
	}
	return strings.TrimSpace(strings.Join(append(parts, outcome.Text), "\n\n")), nil
}

// Reserve books one model call of the program's, of about input tokens, against the budgets. Call settle once, with
// what it used, or with nothing if it was not made. If a budget is spent, the request stops, and so ctx ends.
func (h *Host) Reserve(ctx context.Context, model config.Model, input int) (settle func(agent.Usage), err error) {
	w := h.w
	var r *request
	if err := w.commit(func() { r = w.c.budgeted(w.t.request) }); err != nil {
		return nil, err
	}
	reserved, err := w.reserve(ctx, r, model, input)
	if err != nil {
		w.overBudget(r, err)
		return nil, err
	}
	return func(used agent.Usage) {
		reserved.price(&used)
		_ = reserved.settle(used, nil) // a failure of the store has stopped the conversation
	}, nil
}

// Guest shows an agent that the program runs by itself as a task in the tree, and returns its id. parent is another
// guest's id, or empty. A guest that has not ended when the tool returns is cancelled.
func (h *Host) Guest(parent, name, model, text string) (id string, err error) {
	c := h.w.c
	p := &profile{Agent: name, Engine: h.kit.Engine, Model: model, ModelSource: "chosen by its engine", Mute: true, Fork: config.ReadOnly}
	err = h.w.do(func() {
		t, _ := c.spawn(h.member(parent), h.w.t.request, p, TaskStarted{Role: Guest, Text: text}, nil) // no limit binds a guest
		id, h.guests = t.Task, append(h.guests, t)
	})
	return id, err
}

// member returns the guest with that id if it is at work, and otherwise the host's own task.
func (h *Host) member(id string) *task {
	if t := h.w.c.tasks[id]; t != nil && t.Role == Guest && t.descends(h.w.t) && t.working() {
		return t
	}
	return h.w.t
}

// Hosts reports whether a guest is still at work. It is not once the user has cancelled it.
func (h *Host) Hosts(guest string) (working bool) {
	_ = h.w.c.locked(func() { working = h.member(guest) != h.w.t })
	return working
}

// EndGuest ends a guest's task.
func (h *Host) EndGuest(id string, finish agent.Finish) {
	_ = h.w.do(func() {
		if t := h.member(id); t != h.w.t {
			h.w.c.finish(t, finish)
		}
	})
}

// Note records a step of a guest's or, with an empty id, of the program's own. tool may be empty.
func (h *Host) Note(guest, tool, text string) {
	_ = h.w.do(func() {
		t := h.member(guest)
		h.w.c.add(t, Activity{t.Task, tool, agent.Excerpt(strings.ToValidUTF8(text, "\uFFFD"), maxEntry)})
	})
}

// Say tells the user something under a guest's name or, with an empty id, under the agent's.
func (h *Host) Say(guest, text string) {
	_ = h.w.do(func() {
		t := h.member(guest)
		h.w.c.add(t, Message{t.Task, t.Agent, strings.ToValidUTF8(text, "\uFFFD")})
	})
}

// dismiss cancels the guests that outlive the tool.
func (h *Host) dismiss() {
	if len(h.guests) > 0 {
		_ = h.w.c.do(func() {
			for _, t := range h.guests {
				h.w.c.cancel(t, fmt.Sprintf("%s, which ran it, has stopped", h.w.t.Agent))
			}
		})
	}
}
