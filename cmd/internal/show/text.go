// Package show words a runtime's events and tasks for a terminal.
package show

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// Clean makes text from a model or a file safe to print: control characters, which a terminal would obey, and
// marks that reorder text are replaced by visible signs.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r < ' ':
			return '␀' + r
		case unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069':
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Gist is the start of a text, on one clean line.
func Gist(text string, most int) string {
	line := Clean(strings.Join(strings.Fields(text[:min(len(text), 8*most)]), " "))
	if runes := []rune(line); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return line
}

// Tokens abbreviates a count.
func Tokens(n int) string {
	switch {
	case n >= 1_000_000:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Progress words an event that concerns a task, or returns nothing.
func Progress(e actors.Event) string {
	switch d := e.Data.(type) {
	case actors.TaskStarted:
		return fmt.Sprintf("%s %s started: %s", d.Task, Clean(d.Agent), Gist(d.Text, 70))
	case actors.TaskRestarted:
		return fmt.Sprintf("%s crashed: %s", d.Task, Gist(d.Error, 200))
	case actors.Retrying:
		return fmt.Sprintf("%s will try again: %s", d.Task, Gist(d.Error, 200))
	case actors.Routed:
		return fmt.Sprintf("%s uses %s (%s)", d.Task, Clean(d.Model), Clean(d.Reason))
	case actors.Activity:
		return fmt.Sprintf("%s: %s", d.Task, Gist(d.Tool+" "+d.Text, 100))
	case actors.TaskEnded:
		line := fmt.Sprintf("%s %s %s (%s tokens)", d.Task, Clean(d.Agent), d.Status, Tokens(d.Tokens()))
		if d.Merged > 0 {
			line += ", merged " + Count(d.Merged, "file")
		}
		if d.Error != "" {
			line += ": " + Gist(d.Error, 400)
		}
		return line
	case actors.Answered:
		switch d.Verdict {
		case actors.Expired:
			return d.Task + ": the question expired with no answer"
		case actors.Unattended:
			return d.Task + " needed an approval or an answer, and there was nobody to ask (see --yes)"
		}
	}
	return ""
}

// Routine reports whether the live tree says all that an event does.
func Routine(e actors.Event) bool {
	ended, ok := e.Data.(actors.TaskEnded)
	_, started := e.Data.(actors.TaskStarted)
	_, retrying := e.Data.(actors.Retrying)
	activity, _ := e.Data.(actors.Activity)
	return started || retrying || activity.Tool != "" || ok && ended.Status == agent.Done
}

// Earlier says what becomes of a conversation's stopped work now that it has a new message, if it had any.
func Earlier(t actors.Ticket) []string {
	switch {
	case t.Dropped:
		return []string{"the work that its budget had stopped is cancelled, and any changes are kept"}
	case len(t.Earlier) > 0:
		return []string{"earlier stopped work goes on too"}
	}
	return nil
}

// Ending words how a request ended.
func Ending(r actors.Result) string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", r.Status, r.Error), ": ")
}

// Leftovers tells the user what a request has left undone, and what they can do about it.
func Leftovers(r actors.Result) (lines []string) {
	if n := len(r.FailedTasks); n > 0 {
		lines = append(lines, fmt.Sprintf("%s did not finish: %s (see: tasks ID)", Count(n, "task"), Gist(strings.Join(r.FailedTasks, ", "), 120)))
	}
	if len(r.UnmergedForks) > 0 {
		lines = append(lines, fmt.Sprintf("unmerged changes are kept in: %s (see: fork diff ID, fork merge ID)", Gist(strings.Join(r.UnmergedForks, ", "), 120)))
	}
	return lines
}

// Cost words what was spent.
func Cost(u agent.Usage) string { return fmt.Sprintf("%s tokens, $%.4f", Tokens(u.Tokens()), u.USD) }

// Question words what the user is asked. The subject is shown whole, since that is what they approve.
func Question(q actors.Question) string {
	who := Clean(q.Agent)
	if q.Task != q.Agent {
		who += " (" + q.Task + ")"
	}
	if q.Tool == "" {
		return fmt.Sprintf("%s asks: %s", who, Clean(q.Text))
	}
	wish := "use " + Clean(q.Tool)
	if q.Tool == actors.MergeTool {
		wish = "merge"
	}
	return fmt.Sprintf("%s wants to %s:\n    %s\n  It needs approval: %s", who, wish, strings.ReplaceAll(Clean(q.Text), "\n", "\n    "), Clean(q.Reason))
}

// Scope says where an answer of "always" to the question holds.
func Scope(q actors.Question) string {
	if q.Host != "" {
		return "in this project"
	}
	return "in this conversation"
}
