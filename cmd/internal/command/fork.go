package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

func forkCommands() []Command {
	return []Command{
		{Name: "fork list", Summary: "List the forks that hold unmerged changes", Reports: true, Reach: Members, Run: listForks, WithoutStore: listForksWithoutStore},
		{Name: "fork diff", Args: "ID", Summary: "Show a fork's changes", Reports: true, Reach: Members, Run: ownFork(diffFork)},
		{Name: "fork merge", Args: "ID", Summary: "Merge a kept fork into the project", Reach: Admins, Run: ownFork(mergeFork)},
		{Name: "fork drop", Args: "ID", Summary: "Discard a kept fork", Reach: Admins, Run: ownFork(func(_ context.Context, c *Call) (Output, error) {
			return says("Dropped %s.", c.Args[0]), c.Runtime.Forks.Drop(c.Config().Project, c.Args[0])
		})},
		{
			Name: "undo", Summary: "Take back what the last request changed in this project", Reach: Admins, Run: undo,
			Flags: []Flag{{Name: "skip", Usage: "leave the last request's changes, so that the one before can be undone", Switch: true}},
		},
	}
}

func undo(ctx context.Context, c *Call) (Output, error) {
	if c.Config().Walled() && !c.inOwnFolder() {
		return Output{}, actors.Misuse("others may work in this project too, so only its owner can undo there")
	}
	if c.has("skip") {
		return says("Skipped the last request. The next undo takes back the one before."), c.Runtime.Forks.SkipUndo(ctx, c.Config().Project)
	}
	undone, err := c.Runtime.Forks.Undo(ctx, c.Config().Project)
	if errors.Is(err, fork.ErrUndoneAlready) {
		err = Conflict(err.Error() + ". To reach the request before it, use undo --skip")
	}
	return applied("Restored", undone, err)
}

// listForks shows the forks that can be read, and warns of the rest.
func listForks(ctx context.Context, c *Call) (Output, error) {
	forks, unread := c.Runtime.Forks.List(c.Config().Project)
	out := c.forkTable(slices.DeleteFunc(forks, func(f actors.ForkInfo) bool { return !c.seesFork(ctx, f.ID) }))
	if !c.confined() {
		out.Warnings = ForkWarnings(ctx, c.Config(), unread)
	} else if unread != nil {
		out.Warnings = []string{"some forks cannot be read, and are left out: the owner's fork list says why"}
	}
	return out, nil
}

func listForksWithoutStore(ctx context.Context, cfg *config.Config) (Output, error) {
	policy, err := permit.New(cfg)
	if err != nil {
		return Output{}, err
	}
	forks, unread := fork.New(cfg.Home, policy.Hidden).List(cfg.Project)
	out := new(Session).forkTable(forks)
	out.Warnings = ForkWarnings(ctx, cfg, unread)
	return out, nil
}

func (s *Session) forkTable(forks []actors.ForkInfo) Output {
	var rows [][]string
	for _, f := range forks {
		rows = append(rows, []string{f.ID, f.Agent, f.Status, show.Gist(strings.Join(f.Files, ", "), 70)})
	}
	return Output{Report: forks, Text: s.columns("No fork holds changes.", []string{"FORK", "AGENT", "STATUS", "FILES"}, rows)}
}

// ForkWarnings names the unmerged work that a list of forks leaves out: that which could not be read, as the list's
// error says, and that of folders that are gone.
func ForkWarnings(ctx context.Context, cfg *config.Config, unread error) (warnings []string) {
	if unread != nil {
		for line := range strings.SplitSeq(unread.Error(), "\n") {
			warnings = append(warnings, "cannot be read: "+line)
		}
	}
	stranded := fork.New(cfg.Home, nil).Stranded(ctx)
	for _, project := range slices.Sorted(maps.Keys(stranded)) {
		word, err := syntax.Quote(project, syntax.LangBash)
		if err != nil {
			word = project
		}
		warnings = append(warnings, fmt.Sprintf("the folder %s is gone, and has unmerged work in %s: if it has moved, run in its new place: aetheel moved %s",
			project, strings.Join(stranded[project], ", "), word))
	}
	return warnings
}

func diffFork(ctx context.Context, c *Call) (Output, error) {
	diff, err := c.Runtime.Forks.Diff(ctx, c.Config().Project, c.Args[0])
	report := struct {
		ID   string `json:"id"`
		Diff string `json:"diff"`
	}{c.Args[0], diff}
	return Output{Report: report, Text: strings.TrimSuffix(diff, "\n")}, err
}

func mergeFork(ctx context.Context, c *Call) (Output, error) {
	id := c.Args[0]
	options := actors.MergeOptions{Request: fmt.Sprintf("%s-%d", id, time.Now().UnixNano())}
	merge, err := c.Runtime.Forks.Merge(ctx, c.Config().Project, id, options)
	if err == nil && merge.NeedsApproval != "" && len(merge.Conflicts) == 0 {
		var response actors.Response
		if c.User != nil {
			response, _ = c.User(ctx, actors.Question{Task: "fork merge", Agent: "fork merge", Tool: actors.MergeTool, Text: id, Reason: merge.NeedsApproval})
		}
		if options.Approved = response.Verdict == actors.Once || response.Verdict == actors.Always; !options.Approved {
			return Output{}, fmt.Errorf("nothing was changed: the merge needs approval (%s), which --yes gives", merge.NeedsApproval)
		}
		merge, err = c.Runtime.Forks.Merge(ctx, c.Config().Project, id, options)
	}
	return applied("Merged", merge, err)
}

// A Conflict is the error of a merge that changed nothing. It names only files in the project.
type Conflict string

func (c Conflict) Error() string { return string(c) }

func applied(verb string, merge actors.Merge, err error) (Output, error) {
	if err == nil && len(merge.Conflicts) > 0 {
		lines := []string{"nothing was changed, because of a conflict in:"}
		for _, conflict := range merge.Conflicts {
			lines = append(lines, conflict.Path+": "+conflict.Reason)
		}
		err = Conflict(strings.Join(lines, "\n  "))
	}
	lines := append([]string{fmt.Sprintf("%s %s.", verb, show.Count(len(merge.Files), "file"))}, merge.Files...)
	if len(merge.LeftOut) > 0 {
		lines = append(lines, "Left out, as they are ignored, hidden, moved to a hidden name or not ordinary files: "+strings.Join(merge.LeftOut, ", "))
	}
	return Output{Text: strings.Join(lines, "\n  ")}, err
}
