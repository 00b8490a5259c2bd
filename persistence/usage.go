package persistence

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
)

// Usage is what one agent spent on one model in one day.
type Usage struct {
	// Day is local, as YYYY-MM-DD.
	Day, Model, Agent string
	// Input includes Cached.
	Calls, Input, Cached, Output int
	USD                          float64
	// Hold, unless empty, is the reservation that this spending replaces.
	Hold string
}

const spendQuery = `INSERT INTO usage (day, model, agent, calls, input, output, usd, cached) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
	ON CONFLICT (day, model, agent) DO UPDATE SET calls = usage.calls + excluded.calls, input = usage.input + excluded.input,
	output = usage.output + excluded.output, usd = usage.usd + excluded.usd, cached = usage.cached + excluded.cached`

func (u Usage) addTo(sums []Usage) []Usage {
	if u.Calls == 0 {
		return sums
	}
	for i := range sums {
		if s := &sums[i]; s.Day == u.Day && s.Model == u.Model && s.Agent == u.Agent {
			s.Calls, s.Input, s.Cached, s.Output, s.USD = s.Calls+u.Calls, s.Input+u.Input, s.Cached+u.Cached, s.Output+u.Output, s.USD+u.USD
			return sums
		}
	}
	return append(sums, u)
}

func (u Usage) compare(v Usage) int {
	return cmp.Or(cmp.Compare(u.Day, v.Day), cmp.Compare(u.Model, v.Model), cmp.Compare(u.Agent, v.Agent))
}

func (u Usage) settle(tx *sql.Tx) (err error) {
	if u.Hold != "" {
		_, err = tx.Exec(`DELETE FROM holds WHERE id = ?`, u.Hold)
	}
	return err
}

// Spend records usage that goes with no event. With no Calls, it only frees its Hold.
func (s *Store) Spend(usage ...Usage) error {
	return s.await(job{change: func(*sql.Tx) error { return nil }, batch: Batch{Usage: usage}})
}

// A Grouping is what [Store.Usage] adds up by.
type Grouping string

// The groupings.
const (
	ByDay   Grouping = "day"
	ByModel Grouping = "model"
	ByAgent Grouping = "agent"
)

// A Total is all that has been spent on one day, on one model or by one agent.
type Total struct {
	Key    string  `json:"key,omitempty"`
	Calls  int     `json:"calls"`
	Input  int     `json:"input_tokens"`
	Cached int     `json:"cached_tokens"`
	Output int     `json:"output_tokens"`
	USD    float64 `json:"cost_usd"`
}

// Usage returns the totals in order of their keys.
func (s *Store) Usage(ctx context.Context, by Grouping) (all []Total, err error) {
	if by != ByDay && by != ByModel && by != ByAgent {
		return nil, fmt.Errorf("usage has no grouping %q", by)
	}
	err = s.each(ctx, func(rows *sql.Rows) error {
		all = append(all, Total{})
		t := &all[len(all)-1]
		return rows.Scan(&t.Key, &t.Calls, &t.Input, &t.Cached, &t.Output, &t.USD)
	}, `SELECT `+string(by)+`, SUM(calls), SUM(input), SUM(cached), SUM(output), SUM(usd) FROM usage GROUP BY 1 ORDER BY 1`)
	return all, err
}

// MeanCost returns what a call of a model has cost on a day, or zero.
func (s *Store) MeanCost(ctx context.Context, day, model string) (usd float64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&usd) },
		`SELECT COALESCE(SUM(usd) / SUM(calls), 0) FROM usage WHERE day = ? AND model = ?`, day, model)
	return usd, err
}

// A Balance is a day's dollars, over all processes.
type Balance struct {
	// Held is the most that the calls in flight can cost.
	Spent, Held float64
}

const balanceQuery = `SELECT (SELECT COALESCE(SUM(usd), 0) FROM usage WHERE day = ?) AS spent, (SELECT COALESCE(SUM(usd), 0) FROM holds) AS held`

// Balance returns a day's, after freeing the holds of conversations whose owners have died.
func (s *Store) Balance(ctx context.Context, day string) (b Balance, err error) {
	holds, conversations := map[string]int64{}, []int64{}
	err = s.each(ctx, func(rows *sql.Rows) error {
		var id string
		var conversation int64
		err := rows.Scan(&id, &conversation)
		holds[id], conversations = conversation, append(conversations, conversation)
		return err
	}, `SELECT id, conversation FROM holds`)
	if err != nil {
		return b, err
	}
	slices.Sort(conversations)
	owned, err := s.Owned(slices.Compact(conversations)...)
	var dead []Usage
	for id, conversation := range holds {
		if !owned[conversation] {
			dead = append(dead, Usage{Hold: id})
		}
	}
	if err == nil && len(dead) > 0 {
		err = s.Spend(dead...)
	}
	if err != nil {
		return b, err
	}
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&b.Spent, &b.Held) }, balanceQuery, day)
	return b, err
}

// Hold reserves dollars, and returns the hold's name. That is empty if they would take the day past limit.
func (l *Log) Hold(day string, usd, limit float64) (string, error) {
	hold := rand.Text()
	var result sql.Result
	err := l.store.await(job{late: true, change: func(tx *sql.Tx) (err error) {
		if err = l.store.serialize(tx, "budget"); err == nil {
			result, err = tx.Exec(`INSERT INTO holds SELECT ?, ?, ? FROM (`+balanceQuery+`) AS balance WHERE spent + held + ? <= ?`,
				hold, l.ID, usd, day, usd, limit)
		}
		return err
	}})
	if err != nil {
		return "", err
	}
	if added, err := result.RowsAffected(); added == 0 {
		return "", err
	}
	return hold, nil
}
