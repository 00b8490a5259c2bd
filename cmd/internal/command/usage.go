package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

type spending struct {
	Key    string  `json:"key,omitempty"`
	Calls  int     `json:"calls"`
	Input  int     `json:"input_tokens"`
	Cached int     `json:"cached_tokens"`
	Output int     `json:"output_tokens"`
	USD    float64 `json:"cost_usd"`
}

func (s *spending) add(u persistence.Usage) {
	s.Calls, s.Input, s.Cached, s.Output, s.USD = s.Calls+u.Calls, s.Input+u.Input, s.Cached+u.Cached, s.Output+u.Output, s.USD+u.USD
}

func (s spending) cells(name string) []string {
	return []string{name, fmt.Sprint(s.Calls), show.Tokens(s.Input), show.Tokens(s.Cached), show.Tokens(s.Output), fmt.Sprintf("$%.4f", s.USD)}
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

// sum adds usage up by period, in order of time, or by model or agent, the dearest first.
func sum(usage []persistence.Usage, by string) []spending {
	sums := map[string]spending{}
	var day, period string
	for _, u := range usage {
		key := u.Agent
		if of := periods[by]; of != nil {
			if u.Day != day {
				day, period = u.Day, of(u.Day)
			}
			key = period
		} else if by == "model" {
			key = u.Model
		}
		s := sums[key]
		s.Key = key
		s.add(u)
		sums[key] = s
	}
	rows := slices.AppendSeq([]spending{}, maps.Values(sums))
	slices.SortFunc(rows, func(a, b spending) int {
		if periods[by] != nil {
			return cmp.Compare(a.Key, b.Key)
		}
		return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Input, a.Input), cmp.Compare(a.Key, b.Key))
	})
	return rows
}

// shownPeriods is how many of the latest a table has, and the trend's length in days.
const shownPeriods = 30

func showUsage(ctx context.Context, c *Call) (Output, error) {
	by := strings.ToLower(c.Flags["by"])
	if !slices.Contains([]string{"", "day", "week", "month", "model", "agent"}, by) {
		return Output{}, actors.Misuse("--by takes day, week, month, model or agent")
	}
	usage, err := c.Runtime.Store().Usage(ctx)
	if err != nil {
		return Output{}, err
	}
	var report struct {
		spending
		Rows []spending `json:"rows"`
	}
	for _, u := range usage {
		report.add(u)
	}
	if report.Rows = sum(usage, cmp.Or(by, "day")); len(usage) == 0 {
		return Output{Report: report, Text: "No model has been called yet."}, nil
	}

	now := time.Now()
	var rows [][]string
	if by == "" {
		for _, p := range [][2]string{{"day", "today"}, {"week", "this week"}, {"month", "this month"}} {
			rows = append(rows, row(sum(usage, p[0]), periods[p[0]](now.Format(time.DateOnly))).cells(p[1]))
		}
	} else {
		shown := report.Rows
		if periods[by] != nil {
			shown = shown[max(len(shown)-shownPeriods, 0):]
		}
		for _, s := range shown {
			rows = append(rows, s.cells(s.Key))
		}
	}
	table := c.columns("", []string{strings.ToUpper(by), "CALLS", "INPUT", "CACHED", "OUTPUT", "COST"}, append(rows, report.cells("lifetime")))
	return Output{Report: report, Text: table + "\n\n" + trend(sum(usage, "day"), now, c.Config.Budget.DailyUSD)}, nil
}

func row(rows []spending, key string) spending {
	if i := slices.IndexFunc(rows, func(s spending) bool { return s.Key == key }); i >= 0 {
		return rows[i]
	}
	return spending{}
}

// trend draws the cost of each of the last days, today's at the right.
func trend(days []spending, now time.Time, limit float64) string {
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
