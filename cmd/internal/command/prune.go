package command

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

func pruneCommands() []Command {
	return []Command{{
		Name: "prune", Summary: "Count or remove old conversations, kept forks and undo records", Reports: true, Changes: true, Run: prune,
		Flags: []Flag{
			{Name: "days", Usage: "how long they must have gone unchanged (default: 30)"},
			{Name: "delete", Usage: "remove them for good", Switch: true},
		},
	}}
}

func prune(ctx context.Context, c *Call) (Output, error) {
	days, err := strconv.ParseUint(cmp.Or(c.Flags["days"], "30"), 10, 16)
	if err != nil {
		return Output{}, actors.Misuse("--days takes a whole number, up to 65535")
	}
	n, err := c.Runtime.Prune(ctx, time.Duration(days)*24*time.Hour, !c.has("delete"))
	what := fmt.Sprintf("%s, %s and %s", show.Count(n.Conversations, "conversation"), show.Count(n.Forks, "kept fork"), show.Count(n.Undos, "undo record"))
	out := Output{Report: n, Text: fmt.Sprintf("In all projects, %s are that old. --delete removes them for good.", what)}
	if n == (aetheel.Pruned{}) {
		out.Text = "Nothing is older than " + show.Count(int(days), "day") + "."
	} else if c.has("delete") {
		out.Text = "Removed " + what + "."
	}
	return out, err
}
