package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// budgeted gives a request its budgets, less what its journal shows as spent.
func (c *conversation) budgeted(r *request) *request {
	if r.usd == nil {
		r.usd = supervision.NewBudget("budget.request_usd or --max-usd", "$%.4f")
		r.tokens = supervision.NewBudget("budget.request_tokens", "%.0f tokens")
		r.tokens.Set(float64(c.cfg.Budget.RequestTokens), float64(r.tally.Tokens()))
		c.cap(r)
	}
	return r
}

func (c *conversation) cap(r *request) {
	limit := c.cfg.Budget.RequestUSD
	if r.MaxUSD != nil {
		limit = *r.MaxUSD
		r.usd.Rename("--max-usd, which this request was given in place of budget.request_usd")
	}
	r.usd.Set(limit, r.tally.USD)
}

// resume records that a stopped request goes on, under a new cap unless that is nil.
func (c *conversation) resume(r *request, maxUSD *float64) {
	c.addFor(r.id, leadID, Requested{MaxUSD: cmp.Or(maxUSD, r.MaxUSD)})
	c.cap(c.budgeted(r))
}

// A reservation is the most that one model call can cost, held against its request's budgets and the day's.
type reservation struct {
	w           *worker
	request     *request
	model       config.Model
	tokens, usd func(spent float64)
	hold        string
	settled     bool
}

// reserve waits if only other reservations are in its way. Settle what it returns.
func (w *worker) reserve(ctx context.Context, r *request, model config.Model, input int) (_ *reservation, err error) {
	v := &reservation{w: w, request: r, model: model}
	worst := max(model.Cost(input, 0, 0, model.MaxOutput), model.Cost(input, 0, input, model.MaxOutput))
	if worst == 0 {
		worst = w.c.rt.unlisted(ctx, model)
	}
	if v.tokens, err = r.tokens.Reserve(ctx, float64(input+model.MaxOutput), w.t.clock); err != nil {
		return nil, err
	}
	if v.usd, err = r.usd.Reserve(ctx, worst, w.t.clock); err == nil {
		if v.hold, err = w.c.holdToday(ctx, worst, w.t.clock); err == nil {
			return v, nil
		}
		v.usd(0)
	}
	v.tokens(0)
	return nil, err
}

// unlisted is what to reserve for a model that has no price, such as one behind a gateway on loopback: the most that
// its provider has reported for a call.
func (h *hub) unlisted(ctx context.Context, model config.Model) float64 {
	cost, known := h.dearest.Load(model.Name())
	if !known {
		mean, _ := h.store.MeanCost(ctx, day(), model.Name()) // a store that fails is found out by the next commit
		cost, _ = h.dearest.LoadOrStore(model.Name(), mean)
	}
	return cost.(float64)
}

// price sets a call's cost, unless the provider has.
func (v *reservation) price(u *agent.Usage) {
	u.USD = cmp.Or(u.USD, v.model.Cost(u.Input, u.Cached, u.CacheWritten, u.Output))
}

// settle replaces the reservation with what was spent, and does nothing if called again. outcome, unless nil, is the
// event that holds this usage. It is recorded first, so that it is safe even if the next call finds the budget spent.
func (v *reservation) settle(spent agent.Usage, outcome agent.Event) error {
	if v.settled {
		return nil
	}
	v.settled = true
	defer v.tokens(float64(spent.Tokens()))
	defer v.usd(spent.USD)
	c, t := v.w.c, v.w.t
	if dearest, ok := c.rt.dearest.Load(v.model.Name()); ok && spent.USD > dearest.(float64) {
		c.rt.dearest.Store(v.model.Name(), spent.USD)
	}
	row := persistence.Usage{
		Day: day(), Model: v.model.Name(), Agent: t.Agent, Input: spent.Input, Cached: spent.Cached, Output: spent.Output, USD: spent.USD, Hold: v.hold,
	}
	if outcome != nil || spent != (agent.Usage{}) {
		row.Calls = 1
	}
	var err error
	if outcome != nil {
		if err = v.w.fenced(c.locked, func() { c.add(t, outcome); c.spent = append(c.spent, row) }); err == nil {
			return nil
		}
	}
	// A call that failed, or whose task was cancelled, has cost money too.
	if row.Calls > 0 {
		if c.do(func() { c.addFor(v.request.id, t.Task, billed{spent}); c.spent = append(c.spent, row) }) == nil {
			return err
		}
		c.mu.Lock()
		c.overdue = append(c.overdue, entry{request: v.request.id, actor: t.Task, node: c.rt.node, time: time.Now(), event: billed{spent}})
		c.mu.Unlock()
	}
	if row.Calls > 0 || row.Hold != "" {
		err = errors.Join(err, c.vital(c.rt.store.Spend(row)))
	}
	return err
}

// billOverdue is a stopped conversation's last append, so that a resumed request knows all that it has spent.
func (c *conversation) billOverdue(due bool) error {
	c.mu.Lock()
	bills := slices.Clone(c.overdue)
	c.mu.Unlock()
	if len(bills) == 0 {
		return nil
	}
	for i := range bills {
		bills[i].seq = c.onDisk.Load() + int64(i) + 1
	}
	done := make(chan error, 1)
	c.log.Append(persistence.Batch{Records: func() ([]persistence.Record, error) { return encode(bills) }, Due: due}, func(err error) { done <- err })
	return <-done
}

// day is the user's, and so local.
func day() string { return time.Now().Format(time.DateOnly) }

// holdPoll is how often a call that waits for the daily budget looks again. Other processes cannot wake it.
const holdPoll = 50 * time.Millisecond

// holdToday reserves dollars in the store, where every process sees them.
func (c *conversation) holdToday(ctx context.Context, usd float64, clock *supervision.Clock) (hold string, err error) {
	limit := c.cfg.Budget.DailyUSD
	if usd == 0 || limit == 0 {
		return "", nil
	}
	if hold, err = c.log.Hold(day(), usd, limit); hold != "" || err != nil {
		return hold, c.vital(err)
	}
	defer clock.Hold()()
	select {
	case c.rt.thrift <- struct{}{}:
		defer func() { <-c.rt.thrift }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	for ctx.Err() == nil {
		switch b, err := c.rt.store.Balance(c.ctx, day()); {
		case err != nil:
			return "", c.vital(err)
		case b.Spent+b.Held+usd <= limit:
			if hold, err = c.log.Hold(day(), usd, limit); hold != "" || err != nil {
				return hold, c.vital(err)
			}
		case b.Held == 0: // only now, so that stopping wastes no call in flight
			return "", supervision.OverBudget("budget.daily_usd", "$%.4f", limit, b.Spent, usd)
		}
		time.Sleep(holdPoll)
	}
	return "", context.Cause(ctx)
}

// vital stops the conversation, resumably, if the store has failed. That is no fault of the task that found out.
func (c *conversation) vital(err error) error {
	if err != nil {
		c.stop(fmt.Errorf("the store: %w", err))
	}
	return err
}

// overBudget stops a request whose budget err says is spent, and reports whether it was.
func (w *worker) overBudget(r *request, err error) bool {
	_, spent := errors.AsType[*supervision.OverBudgetError](err)
	if spent = spent && !r.Chore; spent {
		_ = w.do(func() { w.c.halt(r, Limited, err.Error(), true) })
	}
	return spent
}
