package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// minInterval is the shortest that @every takes.
	minInterval   = time.Minute
	maxExpression = 500
)

// A timetable says when a job repeats.
type timetable interface {
	// after returns the first time later than t, or zero if there is none. due is any other, or the job's creation.
	after(t, due time.Time) time.Time
}

// An interval counts elapsed time, from one due time to the next, so it does not drift.
type interval time.Duration

func (i interval) after(t, due time.Time) time.Time {
	if due.After(t) {
		return due
	}
	every := time.Duration(i)
	return due.Add(t.Sub(due).Truncate(every)).Add(every)
}

// parse takes the cron expressions that mean what they seem to. The library takes many more, and panics on some.
func parse(expression string, zone *time.Location) (timetable, error) {
	if len(expression) > maxExpression {
		return nil, fmt.Errorf("it is longer than %d bytes", maxExpression)
	}
	fields := strings.Fields(strings.ToLower(expression))
	switch {
	case strings.Contains(expression, "="):
		return nil, errors.New("give the zone apart from the expression, with --tz or timezone")
	case len(fields) > 0 && fields[0] == "@every":
		return parseInterval(strings.Join(fields[1:], ""))
	case len(fields) == 1 && fields[0][0] == '@':
	case len(fields) != 5:
		return nil, errors.New(`write five fields (minute, hour, day, month, weekday), such as "0 9 * * mon-fri", or @daily, or "@every 2h"`)
	default:
		if err := checkFields(fields); err != nil {
			return nil, err
		}
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	return calendar{parsed.(*cron.SpecSchedule), zone}, nil
}

func parseInterval(text string) (timetable, error) {
	every, err := time.ParseDuration(text)
	if err != nil || every < minInterval || every%time.Second != 0 {
		return nil, errors.New("@every takes at least 1m, in h, m and s, such as 90m or 48h")
	}
	return interval(every), nil
}

func checkFields(fields []string) error {
	form := regexp.MustCompile(`^([*?]|\w+(?:-\w+)?)(?:/(\d+))?$`)
	for i, unit := range []struct {
		name string
		span int
	}{{"minute", 60}, {"hour", 24}, {"day", 31}, {"month", 12}, {"weekday", 7}} {
		for item := range strings.SplitSeq(fields[i], ",") {
			match := form.FindStringSubmatch(item)
			if match == nil {
				return fmt.Errorf("the %s field %q is not a list of values, ranges and steps", unit.name, fields[i])
			}
			step, _ := strconv.Atoi(match[2])
			open := match[1] == "*" || match[1] == "?"
			if step > unit.span || i < 2 && open && step > 0 && unit.span%step != 0 {
				return fmt.Errorf("%s would not run every %d %ss, since the count starts again after %d: list the %[3]ss, or use @every",
					item, step, unit.name, unit.span)
			}
		}
	}
	if restricts := func(field string) bool { return field != "*" && field != "?" }; restricts(fields[2]) && restricts(fields[4]) {
		return errors.New("with both a day and a weekday, cron runs on either: make one of them *, or add two schedules")
	}
	return nil
}

// sundayAsZero rewrites the weekdays for a parser whose week ends on Saturday: 7 becomes 0, and a range may run past it.
func sundayAsZero(field string) string {
	number := func(day string) int {
		if n, err := strconv.Atoi(day); err == nil && n <= 7 {
			return n
		}
		return slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, day)
	}
	var days []string
	for item := range strings.SplitSeq(field, ",") {
		span, by, stepped := strings.Cut(item, "/")
		from, to, ranged := strings.Cut(span, "-")
		first, last, step := number(from), number(to), 1
		if stepped {
			step, _ = strconv.Atoi(by)
		}
		if !ranged {
			if last = first; stepped {
				last = 7
			}
		}
		if first < 0 || last < 0 || step < 1 { // a star, or something for the parser to refuse
			days = append(days, item)
			continue
		}
		if last < first {
			last += 7
		}
		for day := first; day <= last; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(days, ",")
}
