package actors

import (
	"cmp"
	"context"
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
	c, risk := w.c, ""
	if tool.Risk != nil {
		risk = tool.Risk(env)
	}
	p, check := kit.Permissions, func(rules Rules) Ruling { return c.rt.Permits.Check(call.ToolCall, rules, "") }
	if within := (Rules{Only: p.Within}); p.Within != nil && c.rt.Permits.Offers(tool.Name, within) {
		if denied := check(within).Denied; denied != "" {
			return errors.New(denied)
		}
	}
	if p.Ask != nil && (p.Unasked == nil || check(Rules{Only: p.Unasked}).Denied != "") {
		if hit := check(Rules{Deny: p.Ask}); hit.Denied != "" || hit.Doubtful {
			risk = cmp.Or(risk, "the agent's definition says to ask")
		}
	}
	rule := func() Ruling {
		rules := tool.rules
		_ = c.locked(func() { rules.Granted = c.granted })
		return c.rt.Permits.Check(call.ToolCall, rules, risk)
	}
	ruling := rule()
	if ruling.Denied != "" {
		return errors.New(ruling.Denied)
	}
	if ruling.Ask == "" {
		return nil
	}
	q := Question{Tool: tool.Name, Text: ruling.Subject, Reason: ruling.Ask, Always: ruling.Always, Doubtful: ruling.Doubtful}
	return w.aside(ctx, func() error {
		return c.approve(ctx, w.t, call.Number, q, func() bool { return rule().Ask == "" })
	})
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
	case response.Verdict == Unattended:
		return fmt.Errorf("this needs approval (%s), and there is nobody to ask: the user can run again with --yes", q.Reason)
	}
	return errors.New("the user refused: do not try another way round")
}

// consult puts a question to the user, unless the journal has the answer. Questions take turns, and moot, unless
// nil, says whether an earlier answer has settled this one.
func (c *conversation) consult(ctx context.Context, t *task, call int, q Question, timeout time.Duration, moot func() bool) (Response, error) {
	q.Conversation, q.Task, q.Agent = c.log.Name, t.Task, t.Agent
	var response Response
	var known bool
	err := c.commit(func() {
		if response, known = t.responses[call]; !known && ctx.Err() == nil {
			c.add(t, Asked{q})
		}
	})
	if err != nil || known && response.Verdict != Unattended {
		return response, err
	}

	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err = Response{Verdict: Unattended}, nil
	if c.rt.User != nil {
		select {
		case c.floor <- struct{}{}:
			defer func() { <-c.floor }()
			if response.Verdict = Once; moot == nil || !moot() {
				response, err = c.rt.User(asking, q)
			}
		case <-asking.Done():
			err = asking.Err()
		}
	}
	answered := Answered{Task: t.Task, Call: call, Response: response}
	switch {
	case err != nil && asking.Err() != nil:
		answered.Response = Response{Verdict: Expired}
	case err != nil:
		answered.Response = Response{Verdict: Unattended}
	case response.Verdict == Always:
		answered.Granted = q.Always
	}
	err = c.commit(func() {
		if ctx.Err() == nil {
			c.add(t, answered)
		}
	})
	return answered.Response, cmp.Or(err, context.Cause(ctx))
}
