package actors

import (
	"cmp"
	"context"
	"fmt"
	"time"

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
	}
	r.usd.Set(limit, r.tally.USD)
}

func day() string { return time.Now().Format(time.DateOnly) }

// today returns the daily budget, a new one after midnight.
func (r *Runtime) today() *supervision.Budget {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := day(); r.day != now {
		r.day, r.daily = now, supervision.NewBudget("budget.daily_usd", "$%.4f")
		r.daily.Set(r.cfg.Budget.DailyUSD, 0)
	}
	return r.daily
}

// shareSpending counts what other processes have spent today.
func (r *Runtime) shareSpending(ctx context.Context) error {
	budget := r.today()
	balance, err := r.store.Balance(ctx, day())
	if err != nil {
		return fmt.Errorf("read today's spending: %w", err)
	}
	budget.Set(r.cfg.Budget.DailyUSD, balance.Spent)
	return nil
}

// resume records that a stopped request goes on, under a new cap unless that is nil.
func (c *conversation) resume(r *request, maxUSD *float64) {
	c.addFor(r.id, leadID, requested{MaxUSD: cmp.Or(maxUSD, r.MaxUSD)})
	c.cap(c.budgeted(r))
}
