package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

func cronCommands() []Command {
	return []Command{
		{Name: "cron add", Args: "EXPRESSION PROMPT...", Summary: "Run a prompt on a schedule", Reports: true, Changes: true, Reach: Admins, Run: addJob, Flags: []Flag{
			{Name: "tz", Usage: "the time zone, such as Europe/Berlin (default: this machine's)"},
			{Name: "group", Usage: "run in this group, and reply in its first chat"},
		}},
		{Name: "cron list", Summary: "List the schedules and their next runs", Reports: true, Reach: Members, Run: listJobs},
		{Name: "cron remove", Args: "ID", Summary: "Remove a schedule, and cancel its run", Reach: Admins, Run: func(ctx context.Context, c *Call) (Output, error) {
			return says("Removed the schedule %s.", c.Args[0]), schedule.Remove(ctx, c.Runtime, c.Args[0])
		}},
		{Name: "cron resume", Args: "ID", Summary: "Start a paused schedule again", Reports: true, Changes: true, Reach: Admins, Run: func(ctx context.Context, c *Call) (Output, error) {
			return c.confirm(schedule.Resume(ctx, c.Runtime, c.Args[0]))
		}},
	}
}

func (c *Call) confirm(job schedule.Job, err error) (Output, error) {
	if err != nil {
		return Output{}, err
	}
	return Output{Text: job.Confirm(), Report: job, Warnings: schedule.Unserved(c.Runtime)}, nil
}

func addJob(ctx context.Context, c *Call) (Output, error) {
	expression, prompt, err := splitExpression(c.Args[0], c.Args[1])
	if err != nil {
		return Output{}, err
	}
	rt, address := c.Runtime, c.Address
	if name, given := c.Flags["group"]; given {
		if c.Config().Walled() && !strings.EqualFold(name, c.Config().Group) {
			return Output{}, actors.Misuse("only main schedules for other groups")
		}
		g, err := group.Find(ctx, rt, name)
		if err != nil {
			return Output{}, err
		}
		if rt, err = g.Runtime(rt); err != nil {
			return Output{}, err
		}
		if address = ""; len(g.Chats) > 0 {
			address = g.Chats[0]
		}
	}
	return c.confirm(schedule.Add(ctx, rt, address, schedule.Plan{Prompt: prompt, Cron: expression, Zone: c.Flags["tz"]}))
}

// splitExpression completes an expression that came as one word, from those that follow. It may have had no quotes,
// or those that a phone puts in.
func splitExpression(first, rest string) (expression, prompt string, err error) {
	const quotes = "'`‘’“”„«»"
	more := 4
	switch word := strings.ToLower(strings.TrimLeft(first, quotes)); {
	case word == "@every":
		more = 1
	case strings.HasPrefix(word, "@") || len(strings.Fields(word)) != 1:
		more = 0
	}
	expression, prompt = first, rest
	for range more {
		var word string
		word, prompt = nextWord(prompt)
		expression += " " + word
	}
	switch next, _ := nextWord(prompt); {
	case prompt == "":
		err = actors.Misuse(`give an expression and then a prompt, as in: cron add "0 9 * * mon-fri" summarize the new issues`)
	case more > 0 && strings.HasPrefix(next, "--"):
		err = actors.Misuse("put %.20s before the expression", next)
	case more == 4 && strings.Trim(next, "*?0123456789,-/"+quotes) == "":
		err = actors.Misuse("an expression has five fields, with no seconds or year: if the prompt begins with %.20q, put the expression in double quotes", next)
	}
	return strings.Trim(expression, quotes), prompt, err
}

func listJobs(ctx context.Context, c *Call) (Output, error) {
	jobs, err := schedule.List(ctx, c.Runtime)
	if c.Guest { // main's members are not shown what its admins manage
		jobs = slices.DeleteFunc(jobs, func(j schedule.Job) bool { return j.Group != c.Config().Group })
	}
	var rows [][]string
	var notes []string
	for _, j := range jobs {
		next := j.When()
		switch {
		case j.Paused != "":
			next, notes = "paused", append(notes, fmt.Sprintf("%s is paused: %s", j.ID, j.Paused))
		case !j.Began.IsZero():
			next = "under way"
		case j.Failures > 0:
			notes = append(notes, fmt.Sprintf("%s failed its last run (%s)", j.ID, j.Last.Error))
		}
		rows = append(rows, []string{j.ID, cmp.Or(j.Expression, "once"), j.Zone, next, cmp.Or(j.Group, j.Project), show.Gist(j.Prompt, 100)})
	}
	table := c.columns("There is no schedule yet.", []string{"ID", "SCHEDULE", "ZONE", "NEXT RUN", "IN", "PROMPT"}, rows)
	out := Output{Report: jobs, Text: strings.Join(append([]string{table}, notes...), "\n")}
	if len(jobs) > 0 {
		out.Warnings = schedule.Unserved(c.Runtime)
	}
	return out, err
}
