package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
)

// mergeCall stands for a task's merge, where a call's number is expected.
const mergeCall = -1

// permit applies the rules to a call, and asks the user if they say so.
func (w *worker) permit(ctx context.Context, kit *kit, tool *offer, call agent.Call, env Env) error {
	if tool.private {
		return nil
	}
	ruling, host := w.rule(kit, tool, call.ToolCall, env)
	if ruling.Denied != "" {
		return errors.New(ruling.Denied)
	}
	if ruling.Ask == "" {
		return nil
	}
	q := Question{Tool: tool.Name, Text: ruling.Subject, Reason: ruling.Ask, Always: ruling.Always, Host: host, Doubtful: ruling.Doubtful}
	moot := func() bool { return w.runsUnasked(kit, tool, call.ToolCall, env) }
	return w.aside(ctx, func() error { return w.c.approve(ctx, w.t, call.Number, q, moot) })
}

// rule says what becomes of a call, as things stand. newHost is the host that it would reach, unless the user has
// allowed that one already.
func (w *worker) rule(kit *kit, tool *offer, call agent.ToolCall, env Env) (_ Ruling, newHost string) {
	c, risk := w.c, ""
	if tool.Risk != nil {
		risk = tool.Risk(env)
	}
	p, check := kit.Permissions, func(rules Rules) Ruling { return c.equipment.Permits.Check(call, rules, "") }
	if within := (Rules{Only: p.Within}); p.Within != nil && c.equipment.Permits.Offers(tool.Name, within) {
		if denied := check(within).Denied; denied != "" {
			return Ruling{Denied: denied}, ""
		}
	}
	if tool.Address != nil {
		var err error
		newHost, err = c.newHost(kit.Sandbox.Hosts, tool.Address(json.RawMessage(call.Args)))
		if err != nil {
			return Ruling{Denied: err.Error()}, ""
		}
	}
	if newHost != "" {
		risk = cmp.Or(risk, newHost+" is not in [sandbox] hosts")
	}
	if p.Ask != nil && (p.Unasked == nil || check(Rules{Only: p.Unasked}).Denied != "") {
		if hit := check(Rules{Deny: p.Ask}); hit.Denied != "" || hit.Doubtful {
			risk = cmp.Or(risk, "the agent's definition says to ask")
		}
	}
	rules := tool.rules
	_ = c.locked(func() { rules.Granted = c.granted })
	return c.equipment.Permits.Check(call, rules, risk), newHost
}

func (w *worker) runsUnasked(kit *kit, tool *offer, call agent.ToolCall, env Env) bool {
	ruling, _ := w.rule(kit, tool, call, env)
	return ruling.Denied == "" && ruling.Ask == ""
}

// allowedCalls returns a tool's [Env.Allowed].
func (w *worker) allowedCalls(kit *kit, tool *offer, env Env) func(json.RawMessage) bool {
	return func(args json.RawMessage) bool {
		return w.runsUnasked(kit, tool, agent.ToolCall{Name: tool.Name, Args: string(args)}, env)
	}
}

// aside runs f, which waits for a person, with the effect's claim on the slot given up.
func (w *worker) aside(ctx context.Context, f func() error) error {
	release := w.t.clock.Hold()
	_ = w.c.locked(func() { w.c.pool.leave(w.stint) })
	err := f()
	var seated <-chan struct{}
	_ = w.c.locked(func() { seated = w.c.pool.join(w.stint) })
	release()
	select {
	case <-seated:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// approve returns nil if the user agrees, and otherwise says what happened instead.
func (c *conversation) approve(ctx context.Context, t *task, call int, q Question, moot func() bool) error {
	timeout := c.cfg.Tools.ApprovalTimeout.Duration()
	response, err := c.consult(ctx, t, call, q, timeout, moot)
	switch {
	case err != nil:
		return err
	case response.Verdict == Once || response.Verdict == Always:
		return nil
	case response.Verdict == Expired:
		return fmt.Errorf("the request for approval expired after %v with no answer (tools.approval_timeout_seconds)", timeout)
	case response.Verdict == Unattended && q.Doubtful:
		return fmt.Errorf("%s, and there is nobody to ask: spell out plainly what it runs", q.Reason)
	case response.Verdict == Unattended && q.Host != "":
		return fmt.Errorf("this needs approval (%s), and there is nobody to ask: the user can add %q to [sandbox] hosts", q.Reason, q.Host)
	case response.Verdict == Unattended:
		return fmt.Errorf("this needs approval (%s), and there is nobody to ask: the user can run again with --yes", q.Reason)
	}
	return errors.New("the user refused: do not try another way round")
}

// consult puts a question to the user, unless the journal has the answer. moot, unless nil, says whether the answer
// to another has settled this one.
func (c *conversation) consult(ctx context.Context, t *task, call int, q Question, timeout time.Duration, moot func() bool) (Response, error) {
	q.Task, q.Agent = t.Task, t.Agent
	var response Response
	var known bool
	err := c.commit(func() {
		if response, known = t.responses[call]; !known && !t.asks(call, q) && ctx.Err() == nil {
			q.ID = c.seq + 1
			c.add(t, Asked{q, call})
		}
		q.ID, q.Conversation = t.questions[call].ID, c.log.Name
	})
	if err != nil || known {
		return response, err
	}

	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case c.rt.user != nil:
		response, err = c.askPerson(asking, t, q, moot)
	case c.served:
		response, err = c.awaitAnswer(asking, t, call, moot)
	default:
		response = Response{Verdict: Unattended}
	}
	if err != nil {
		if response = (Response{Verdict: Unattended}); asking.Err() != nil {
			response.Verdict = Expired
		}
	}
	err = c.commit(func() {
		if first, known := t.responses[call]; known {
			response = first
		} else if ctx.Err() == nil {
			c.respond(t, call, response, "")
		}
	})
	return response, cmp.Or(err, context.Cause(ctx))
}

// asks reports whether the question is open from before a restart.
func (t *task) asks(call int, q Question) bool {
	open, ok := t.questions[call]
	return ok && open.Tool == q.Tool && open.Text == q.Text
}

func (c *conversation) respond(t *task, call int, response Response, id string) {
	answered := Answered{ID: id, Task: t.Task, Question: t.questions[call].ID, Call: call, Response: response}
	if response.Verdict == Always {
		answered.Granted = t.questions[call].Always
	}
	c.add(t, answered)
}

// askPerson waits for the floor, since a person at a terminal takes one question at a time.
func (c *conversation) askPerson(ctx context.Context, t *task, q Question, moot func() bool) (Response, error) {
	select {
	case c.floor <- struct{}{}:
		defer func() { <-c.floor }()
	case <-ctx.Done():
		return Response{}, ctx.Err()
	}
	if moot != nil && moot() {
		return Response{Verdict: Once}, nil
	}
	response, err := c.rt.user(ctx, q)
	if err != nil {
		return response, err
	}
	if err := c.keepHost(q, response); err != nil {
		_ = c.do(func() { c.add(t, Message{t.Task, t.Agent, err.Error()}) })
	}
	return response, nil
}

// awaitAnswer returns once [Runtime.Answer] has settled a question, or made it moot.
func (c *conversation) awaitAnswer(ctx context.Context, t *task, call int, moot func() bool) (Response, error) {
	for grants := 0; ; {
		var known bool
		var now int
		err := c.await(ctx, func() bool {
			_, known = t.responses[call]
			now = len(c.granted)
			return known || now != grants
		})
		if err != nil || known || moot != nil && moot() {
			return Response{Verdict: Once}, err
		}
		grants = now
	}
}

// Answer responds to a question that a server has [Asked], whichever node runs the conversation. It fails if the
// question is no longer open. Who may answer is the caller's to check.
func (r *Runtime) Answer(ctx context.Context, conversation string, question int64, response Response) error {
	record, err := r.find(ctx, conversation)
	if err == nil {
		_, err = r.dispatch(ctx, record, order{Answer: &answer{question, response, token()}})
	}
	return err
}

type answer struct {
	Question int64
	Response
	ID string
}

func (a *answer) give(c *conversation) error {
	refused := Misuse("the question is no longer open")
	var answered Question
	err := c.commit(func() {
		for _, t := range c.tasks {
			if t.told[a.ID] {
				refused = nil
			}
			for call, q := range t.questions {
				if q.ID != a.Question {
					continue
				}
				if refused = a.check(q); refused == nil && c.running && c.rt.user != nil {
					refused = Misuse("the question is being asked in a terminal")
				}
				if refused == nil {
					answered = q
					c.respond(t, call, a.Response, a.ID)
				}
			}
		}
	})
	if err != nil || refused != nil {
		return cmp.Or(err, refused)
	}
	return c.keepHost(answered, a.Response)
}

func (a *answer) check(q Question) error {
	switch {
	case q.Tool == "" && (a.Verdict == No || a.Verdict == "" && a.Text != "" && len(a.Text) <= MaxPrompt):
	case q.Tool == "":
		return Misuse(`this question takes a text, or the verdict "no"`)
	case a.Verdict != Once && a.Verdict != No && (a.Verdict != Always || len(q.Always) == 0):
		return Misuse(`this question takes the verdict "once" or "no", or "always" where that is offered`)
	}
	return nil
}
