package actors

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

type chatKey struct {
	kit   *kit
	model string
}

// think asks the model for its next reply, under the guard and the budgets.
func (w *worker) think() {
	c, t, kit, history := w.c, w.t, w.kit, w.state.History
	w.start(func(ctx context.Context) error {
		if kit.noModel != nil {
			return kit.noModel
		}
		var r *request
		if err := w.commit(func() { r = c.budgeted(t.request) }); err != nil {
			return err
		}
		err := c.rt.guard.Do(ctx, supervision.Call{
			Models: kit.models, Patient: !w.stint.exempt, Clock: t.clock,
			Attempt: func(ctx context.Context, m config.Model) error { return w.ask(ctx, r, kit, m, history) },
			Retrying: func(err error) {
				_ = w.do(func() {
					if err.Error() != t.trouble {
						c.add(t, Retrying{t.Task, err.Error()})
					}
				})
			},
		})
		if err == nil || ctx.Err() != nil {
			return nil
		}
		_, overBudget := errors.AsType[*supervision.OverBudgetError](err)
		failure, _ := errors.AsType[*supervision.ModelError](err)
		switch {
		case overBudget && !r.Chore:
			return w.do(func() { c.halt(r, Limited, err.Error(), true) })
		case failure != nil && failure.Cause == supervision.Stalled:
			return w.do(func() { c.finish(t, agent.Finish{Status: agent.TimedOut, Error: err.Error()}) })
		}
		return err
	}, func() {})
}

// ask makes one attempt. The reply is recorded before its reservations are settled, so that it is safe even if
// the next call finds the budget spent.
func (w *worker) ask(ctx context.Context, r *request, kit *kit, model config.Model, history []agent.Message) error {
	c, t := w.c, w.t
	input := kit.estimate(history)
	worst := agent.Usage{Input: input, Output: model.MaxOutput, USD: model.Cost(input, 0, 0, model.MaxOutput)}
	var spent agent.Usage
	for _, b := range []struct {
		budget *supervision.Budget
		amount func(agent.Usage) float64
	}{
		{r.tokens, func(u agent.Usage) float64 { return float64(u.Tokens()) }},
		{r.usd, func(u agent.Usage) float64 { return u.USD }},
		{c.rt.today(), func(u agent.Usage) float64 { return u.USD }},
	} {
		settle, err := b.budget.Reserve(ctx, b.amount(worst), t.clock)
		if err != nil {
			return err
		}
		defer func() { settle(b.amount(spent)) }()
	}

	var onText func(string)
	if t.isLead() {
		onText = t.draft.add
		defer t.draft.clear()
	}
	reply, err := w.chatWith(kit, model).Ask(ctx, history, onText)
	if err != nil {
		if failure, ok := errors.AsType[*supervision.ModelError](err); ok {
			c.rt.log.Warn("model call failed", "task", t.Task, "model", model.Name(), "cause", failure.Cause.String())
		}
		return err
	}
	reply.Usage.USD = model.Cost(reply.Usage.Input, reply.Usage.Cached, reply.Usage.CacheWritten, reply.Usage.Output)
	spent = reply.Usage
	return w.fenced(c.locked, func() {
		c.add(t, agent.Replied{Reply: reply, Ran: t.clock.Used()})
		c.spent = append(c.spent, persistence.Usage{
			Day: day(), Model: model.Name(), Agent: t.Agent, Calls: 1, Input: spent.Input, Output: spent.Output, USD: spent.USD,
		})
	})
}

func (w *worker) chatWith(kit *kit, model config.Model) Chat {
	if key := (chatKey{kit, model.Name()}); key != w.chatKey {
		w.chatKey, w.chat = key, w.c.rt.Models.Open(model, kit.Prompt, kit.specs)
	}
	return w.chat
}

// A draft is the lead's reply as far as it has streamed. It is not journalled.
type draft struct {
	mu   sync.Mutex
	text strings.Builder
}

func (d *draft) add(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text.WriteString(text)
}

func (d *draft) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text.Reset()
}

func (d *draft) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.String()
}
