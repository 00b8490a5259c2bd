package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// A thought is one Think on its way to an outcome: a reply, or a shorter history to think on.
type thought struct {
	*worker
	kit     *kit
	request *request
	agent.Context
	// size is the estimate of the input, in tokens.
	size int
	// stay keeps the thought with the agent's own models.
	stay bool
	// choice is the first model to try, and why.
	choice Routed
}

type chatKey struct {
	kit         *kit
	model       string
	window      int
	compactions int
}

// think asks the model for its next reply, under the guard and the budgets.
func (w *worker) think() {
	c, t := w.c, w.t
	th := &thought{worker: w, kit: w.kit, Context: w.state.Context}
	w.start(func(ctx context.Context) error {
		if th.kit.noModel != nil {
			return th.kit.noModel
		}
		th.size = estimate(th.kit.fixed, th.History)
		if err := w.commit(func() { th.request = c.budgeted(t.request) }); err != nil {
			return err
		}
		err := th.run(ctx)
		if err == nil || ctx.Err() != nil || w.overBudget(th.request, err) {
			return nil
		}
		if failure, ok := errors.AsType[*supervision.ModelError](err); ok && failure.Cause == supervision.Stalled {
			w.fail(agent.TimedOut, err)
			return nil
		}
		return err
	}, func() {})
}

// run gets a reply or, if the history has outgrown every model, compacts it. Since sizes are estimates, what cannot be
// compacted is tried as it is, and the provider has the last word.
func (th *thought) run(ctx context.Context) error {
	models := th.route()
	var uncompacted error
	if !th.fits(models[0]) && th.size > th.hopeless*5/4 {
		if uncompacted = th.compact(ctx, models, models[0].Window); uncompacted == nil {
			return nil
		}
		th.hopeless = th.size
	}
	for tries := 1; ; tries++ {
		first := models[0]
		last, err := th.guarded(ctx, models, th.reply)
		if full := overflow(err); full != nil {
			th.learn(last, full)
		} else if th.turnBack(first, err) {
			uncompacted = nil
		} else {
			return err
		}
		if models = th.route(); tries < maxSqueezes && th.promises(models[0], first) {
			continue
		}
		if uncompacted == nil {
			uncompacted = th.compact(ctx, models, min(models[0].Window, th.measured(last).Window))
		}
		if uncompacted == nil {
			return nil
		}
		return fmt.Errorf("%w; the history was left as it is (%w). Give the model a larger window, or set large_context under [model.routing]", err, uncompacted)
	}
}

// guarded makes attempts until one succeeds or no more can help, and returns the model that was tried last.
func (th *thought) guarded(ctx context.Context, models []config.Model, attempt func(context.Context, config.Model) error) (last config.Model, err error) {
	c, t := th.c, th.t
	err = c.rt.guard.Do(ctx, supervision.Call{
		Models: models, Patient: !th.stint.exempt, Clock: t.clock,
		Attempt: func(ctx context.Context, m config.Model) error {
			last = m
			err := attempt(ctx, m)
			if full := overflow(err); full != nil && full.Window > 0 {
				c.rt.windows.Store(m.Name(), full.Window)
			}
			return err
		},
		Retrying: func(err error) {
			why := c.rt.discreet(t.Task, err).Error()
			_ = th.do(func() {
				if why != t.trouble {
					c.add(t, Retrying{t.Task, why})
				}
			})
		},
	})
	return last, err
}

// reply makes one attempt at the next reply.
func (th *thought) reply(ctx context.Context, model config.Model) error {
	t, kit := th.t, th.kit
	th.announce(model)
	if key := (chatKey{kit, model.Name(), model.Window, th.Compactions}); key != th.chatKey {
		th.chatKey, th.chat = key, th.c.rt.models.Open(model, kit.Prompt, kit.specs)
	}
	var onText func(string)
	if t.isLead() {
		onText = t.draft.add
		defer t.draft.clear()
	}
	return th.pay(ctx, model, th.size,
		func() (agent.Reply, error) { return th.chat.Ask(ctx, th.History, onText) },
		func(reply agent.Reply) (agent.Event, error) {
			kit.recoverCalls(&reply, th.History)
			return agent.Replied{Reply: reply, Ran: t.clock.Used()}, nil
		})
}

// pay makes one model call within the budgets, and records the event that outcome makes of its reply.
func (th *thought) pay(ctx context.Context, model config.Model, input int, ask func() (agent.Reply, error), outcome func(agent.Reply) (agent.Event, error)) error {
	reserved, err := th.reserve(ctx, th.request, model, input)
	if err != nil {
		return err
	}
	defer func() { _ = reserved.settle(agent.Usage{}, nil) }() // after a panic, or a drain
	done, err := th.engage(ctx)
	if err != nil {
		return err
	}
	defer done()
	reply, err := ask()
	reserved.price(&reply.Usage)
	var event agent.Event
	if failure, ok := errors.AsType[*supervision.ModelError](err); ok {
		th.c.rt.log.Warn("model call failed", "task", th.t.Task, "model", model.Name(), "cause", failure.Cause.String())
	} else if err == nil {
		event, err = outcome(reply)
	}
	if unrecorded := reserved.settle(reply.Usage, event); err == nil {
		return unrecorded
	}
	return err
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
