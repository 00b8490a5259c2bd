package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/persistence"
)

func usageCommands() []Command {
	return []Command{{
		Name: "usage", Summary: "Show what model calls have cost", Reports: true, Run: showUsage,
		Flags: []Flag{{Name: "by", Usage: "day, week, month, model or agent (default: day)"}},
	}}
}

func add(sum, t persistence.Total) persistence.Total {
	sum.Calls, sum.Input, sum.Cached, sum.Output, sum.USD = sum.Calls+t.Calls, sum.Input+t.Input, sum.Cached+t.Cached, sum.Output+t.Output, sum.USD+t.USD
	return sum
}

func cells(name string, t persistence.Total) []string {
	return []string{name, fmt.Sprint(t.Calls), show.Tokens(t.Input), show.Tokens(t.Cached), show.Tokens(t.Output), fmt.Sprintf("$%.4f", t.USD)}
}

// periods name the one that a day falls in. The names sort in order of time.
var periods = map[string]func(day string) string{
	"day":   func(day string) string { return day },
	"month": func(day string) string { return day[:len("2006-01")] },
	"week": func(day string) string {
		date, _ := time.Parse(time.DateOnly, day)
		year, week := date.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	},
}

// gather adds days, which are in order, up into periods.
func gather(days []persistence.Total, period string) []persistence.Total {
	sums := []persistence.Total{}
	for _, day := range days {
		if key := periods[period](day.Key); len(sums) == 0 || sums[len(sums)-1].Key != key {
			sums = append(sums, persistence.Total{Key: key})
		}
		sums[len(sums)-1] = add(sums[len(sums)-1], day)
	}
	return sums
}

// shownPeriods is how many of the latest a table has, and the trend's length in days.
const shownPeriods = 30

func showUsage(ctx context.Context, c *Call) (Output, error) {
	by := strings.ToLower(c.Flags["by"])
	if !slices.Contains([]string{"", "day", "week", "month", "model", "agent"}, by) {
		return Output{}, actors.Misuse("--by takes day, week, month, model or agent")
	}
	days, err := c.Runtime.Store().Usage(ctx, persistence.ByDay)
	if err != nil {
		return Output{}, err
	}
	var report struct {
		persistence.Total
		Rows []persistence.Total `json:"rows"`
	}
	for _, day := range days {
		report.Total = add(report.Total, day)
	}
	if period := cmp.Or(by, "day"); periods[period] != nil {
		report.Rows = gather(days, period)
	} else if report.Rows, err = c.Runtime.Store().Usage(ctx, persistence.Grouping(by)); err != nil {
		return Output{}, err
	} else {
		slices.SortStableFunc(report.Rows, func(a, b persistence.Total) int {
			return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Input, a.Input))
		})
	}
	if len(days) == 0 {
		report.Rows = []persistence.Total{}
		return Output{Report: report, Text: "No model has been called yet."}, nil
	}

	now := time.Now()
	var rows [][]string
	if by == "" {
		for _, p := range [][2]string{{"day", "today"}, {"week", "this week"}, {"month", "this month"}} {
			rows = append(rows, cells(p[1], row(gather(days, p[0]), periods[p[0]](now.Format(time.DateOnly)))))
		}
	} else {
		shown := report.Rows
		if periods[by] != nil {
			shown = shown[max(len(shown)-shownPeriods, 0):]
		}
		for _, s := range shown {
			rows = append(rows, cells(s.Key, s))
		}
	}
	table := c.columns("", []string{strings.ToUpper(by), "CALLS", "INPUT", "CACHED", "OUTPUT", "COST"}, append(rows, cells("lifetime", report.Total)))
	return Output{Report: report, Text: table + "\n\n" + trend(days, now, c.Config().Budget.DailyUSD)}, nil
}

func row(rows []persistence.Total, key string) persistence.Total {
	if i := slices.IndexFunc(rows, func(s persistence.Total) bool { return s.Key == key }); i >= 0 {
		return rows[i]
	}
	return persistence.Total{}
}

// trend draws the cost of each of the last days, today's at the right.
func trend(days []persistence.Total, now time.Time, limit float64) string {
	costs := make([]float64, shownPeriods)
	for i := range costs {
		costs[i] = row(days, now.AddDate(0, 0, i+1-len(costs)).Format(time.DateOnly)).USD
	}
	peak, bars := slices.Max(costs), []rune("▁▂▃▄▅▆▇█")
	var chart []rune
	for _, cost := range costs {
		if cost == 0 {
			chart = append(chart, '·')
		} else {
			chart = append(chart, bars[int(cost/peak*float64(len(bars)-1))])
		}
	}
	text := fmt.Sprintf("%s\nCost a day, over %d days. The highest is $%.2f", string(chart), len(costs), peak)
	if limit > 0 {
		text += fmt.Sprintf("; the cap is $%.2f", limit)
	}
	return text + "."
}
