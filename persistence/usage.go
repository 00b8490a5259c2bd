package persistence

import (
	"context"
	"database/sql"
)

// Usage is what one agent spent on one model in one day.
type Usage struct {
	// Day is local, as YYYY-MM-DD.
	Day, Model, Agent    string
	Calls, Input, Output int
	USD                  float64
}

func (u Usage) addTo(sums []Usage) []Usage {
	for i := range sums {
		if s := &sums[i]; s.Day == u.Day && s.Model == u.Model && s.Agent == u.Agent {
			s.Calls, s.Input, s.Output, s.USD = s.Calls+u.Calls, s.Input+u.Input, s.Output+u.Output, s.USD+u.USD
			return sums
		}
	}
	return append(sums, u)
}

// Spent returns the dollars that all processes have spent on a day.
func (s *Store) Spent(ctx context.Context, day string) (usd float64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&usd) }, `SELECT COALESCE(SUM(usd), 0) FROM usage WHERE day = ?`, day)
	return usd, err
}
