package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// A Tree draws tasks, one to a line: agent, state or tool, time, tokens and task.
type Tree struct {
	// Width cuts the lines, and Height their number. Zero means no limit.
	Width, Height int
	Color         bool
}

// ANSI colours.
const (
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// Lines draws tasks that are in tree order. If not all fit, the working ones are shown, and the rest counted.
func (t Tree) Lines(tasks []actors.TaskInfo) []string {
	shown, hidden := t.choose(tasks)
	nameWidth, stateWidth := 0, 9
	for _, task := range shown {
		nameWidth, stateWidth = max(nameWidth, ansi.StringWidth(name(task))), max(stateWidth, ansi.StringWidth(doing(task)))
	}
	var lines []string
	for _, task := range shown {
		mark, color := badge(task)
		detail := cmp.Or(task.Error, task.Trouble, task.Text)
		line := fmt.Sprintf("%s %s %s %6s %6s  %s", t.paint(color, mark), pad(name(task), nameWidth), t.paint(color, pad(doing(task), stateWidth)),
			elapsed(task.Seconds), Tokens(task.Tokens()), t.paint(dim, Gist(detail, 100)))
		lines = append(lines, line)
	}
	if hidden != "" {
		lines = append(lines, t.paint(dim, "  and "+hidden))
	}
	for i, line := range lines {
		if lines[i] = strings.TrimRight(line, " "); t.Width > 0 {
			lines[i] = ansi.Truncate(lines[i], t.Width, "…")
		}
	}
	return lines
}

func (t Tree) choose(tasks []actors.TaskInfo) (shown []actors.TaskInfo, hidden string) {
	if t.Height <= 0 || len(tasks) <= t.Height {
		return tasks, ""
	}
	byInterest := []string{actors.Idle, actors.Running, actors.Waiting, string(agent.Failed), string(agent.TimedOut), actors.Stopped, actors.Queued, string(agent.Cancelled), string(agent.Done)}
	room, keep := t.Height-1, make([]bool, len(tasks))
	var counts []string
	for _, state := range byInterest {
		left := 0
		for i, task := range tasks {
			if task.State == state && room > 0 {
				keep[i], room = true, room-1
			} else if task.State == state {
				left++
			}
		}
		if left > 0 {
			counts = append(counts, fmt.Sprint(left, " ", state))
		}
	}
	for i, task := range tasks {
		if keep[i] {
			shown = append(shown, task)
		}
	}
	return shown, strings.Join(counts, ", ")
}

func name(task actors.TaskInfo) string {
	return strings.Repeat("  ", task.Level) + strings.Join(slices.Compact([]string{task.ID, Gist(task.Agent, 24)}), " ")
}

func doing(task actors.TaskInfo) string {
	state := task.State
	switch {
	case state != actors.Running:
	case task.Trouble != "":
		state = "retrying"
	default:
		state = cmp.Or(Gist(task.Tool, 16), "thinking")
	}
	if task.Restarts > 0 {
		state += fmt.Sprintf(" ↻%d", task.Restarts)
	}
	return state
}

func badge(task actors.TaskInfo) (mark, color string) {
	switch task.State {
	case actors.Running:
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		return string(frames[time.Now().UnixMilli()/100%int64(len(frames))]), cyan
	case string(agent.Done):
		return "✓", green
	case string(agent.Failed), string(agent.TimedOut):
		return "✗", red
	case actors.Waiting, actors.Stopped:
		return "…", yellow
	}
	return "·", dim
}

func elapsed(seconds float64) string {
	switch {
	case seconds == 0:
		return ""
	case seconds < 60:
		return fmt.Sprintf("%.1fs", seconds)
	}
	return fmt.Sprintf("%dm%02ds", int(seconds)/60, int(seconds)%60)
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func (t Tree) paint(color, text string) string {
	if !t.Color || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}
