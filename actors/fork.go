package actors

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// maxMerge bounds a merge, which waits for any command that is running in its destination.
const maxMerge = time.Hour

// forkOf opens a task's fork, and those above it, unless they are open.
func (c *conversation) forkOf(ctx context.Context, t *task) (fork Fork, err error) {
	t.forking.Lock()
	defer t.forking.Unlock()
	if t.fork != nil {
		return t.fork, nil
	}
	spec := ForkSpec{ID: t.Task, Agent: t.Agent, Project: c.log.Project, Continues: t.Continues}
	switch {
	case t.isLead():
		spec.ID = c.leadFork()
	case t.Reviews != "":
		spec.Parent, err = c.equipment.Forks.Kept(spec.Project, t.Reviews)
	case t.Role == "" || t.Role == Spawned && t.Fork == config.ReadOnly: // the others change the user's files, not the lead's
		spec.Parent, err = c.forkOf(ctx, t.parent)
	}
	if err == nil {
		err = c.locked(func() { spec.Strategy, spec.Written, spec.Recalls = t.profile.Fork, t.wrote, t.recalls })
	}
	if err == nil {
		fork, err = c.equipment.Forks.Open(ctx, spec)
	}
	if err != nil {
		return nil, fmt.Errorf("open the fork: %w", err)
	}
	t.fork = fork
	return fork, nil
}

// forgetFork removes the empty fork that a crash just after a task's end, or after its held changes merged, has left.
func (c *conversation) forgetFork(t *task) {
	if t.ended.Kept > 0 && !t.released || t.Fork == config.ReadOnly {
		return
	}
	if fork, err := c.equipment.Forks.Kept(c.log.Project, t.Task); err == nil {
		fork.Forget()
	}
}

func (c *conversation) leadFork() string { return fmt.Sprintf("t%d-lead", c.log.ID) }

// OwnsFork reports whether a fork comes from one of this group's conversations. Forks are kept by project, and
// others may work in the same one.
func (r *Runtime) OwnsFork(ctx context.Context, id string) bool {
	record, err := r.store.Get(ctx, ConversationOf(id))
	return err == nil && record.Group == r.cfg.Group && r.sees(record)
}

// openFork opens the worker's fork, and tells a task that takes up another's changes which of them conflict.
func (w *worker) openFork(ctx context.Context) error {
	fork, err := w.c.forkOf(ctx, w.t)
	if err != nil || w.t.Continues == "" || len(fork.Unresolved()) == 0 {
		return err
	}
	return w.do(func() {
		if w.t.began.IsZero() {
			w.c.add(w.t, agent.Heard{Genre: agent.Notice, Quiet: true, Text: "Your earlier changes now lie on top of the present files. " +
				"These had a conflict; read them again and resolve any conflict markers: " + list(fork.Unresolved())})
		}
	})
}

// aftermath tells the user which of a command's files were kept aside, and returns what the model must be told.
func (w *worker) aftermath(canRepeat bool) string {
	news, err := w.t.fork.Aftermath(canRepeat)
	tell := func(fact string) {
		_ = w.do(func() { w.c.add(w.t, Message{w.t.Task, "aetheel", fact}) }) // If that fails, so does recording the result.
	}
	var remarks []string
	if err != nil {
		remarks = append(remarks, fmt.Sprintf("[The command's changes could not be looked over: %v]", err))
	}
	if len(news.PutBack) > 0 {
		remarks = append(remarks, "[Somebody had changed "+list(news.PutBack)+" since you last looked at it, and the command dropped that change. "+
			"It has been put back. If you mean to remove it, first see the whole file with Read.]")
	}
	if len(news.Conflicts) > 0 {
		remarks = append(remarks, "[Somebody changed "+list(news.Conflicts)+" while the command deleted or moved it, so your changes will conflict. Say so in your answer.]")
	}
	for _, aside := range news.Aside {
		fact := fmt.Sprintf("The command's change to %s was not applied: %s. It is kept in fork %s.", list(aside.Files), aside.Reason, aside.Fork)
		remarks = append(remarks, "["+fact+" See the whole file with Read, and redo the change if it is still needed.]")
		tell(fact)
	}
	for _, aside := range news.Redone {
		tell(fmt.Sprintf("The change to %s has been redone, so fork %s is dropped.", list(aside.Files), aside.Fork))
	}
	return strings.Join(remarks, "\n")
}

// An outcome is what became of a fork's changes.
type outcome struct {
	Merge
	// problem says why they were not merged, and kept names them.
	problem string
	kept    []string
}

// merge applies a fork's changes to its parent, with the user's approval where that is needed.
func (c *conversation) merge(ctx context.Context, t *task, call int, fork Fork, out *outcome) {
	ctx, cancel := context.WithTimeout(ctx, maxMerge)
	defer cancel()
	var options MergeOptions
	err := c.locked(func() { options.Request = fmt.Sprintf("c%d-r%d", c.log.ID, t.request.id) })
	if err == nil {
		out.Merge, err = fork.Merge(ctx, options)
	}
	if err == nil && out.NeedsApproval != "" && len(out.Conflicts) == 0 {
		diff, _ := fork.Diff(ctx) // the reason names the files, even without it
		q := Question{Tool: MergeTool, Text: agent.Excerpt(strings.TrimSpace(diff), 4<<10), Reason: out.NeedsApproval}
		if err = c.approve(ctx, t, call, q, nil); err == nil {
			options.Approved = true
			out.Merge, err = fork.Merge(ctx, options)
		}
	}
	var conflicts []string
	for _, conflict := range out.Conflicts {
		conflicts = append(conflicts, fmt.Sprintf("%s (%s)", conflict.Path, conflict.Reason))
	}
	switch {
	case err != nil:
		out.problem, out.Files = "not merged: "+err.Error(), nil
	case len(conflicts) > 0:
		out.problem, out.Files = "merge conflict in "+list(conflicts), nil
	}
}

// label is the status under which unmerged changes are kept.
func (o *outcome) label() string {
	if len(o.Conflicts) > 0 {
		return "conflict"
	}
	return "unmerged"
}

func (o *outcome) leftOut() string {
	return "Left out of the merge, as they are ignored, hidden, moved to a hidden name or not ordinary files: " + list(o.LeftOut) + "."
}

// remarks tells a model what became of the changes, and what it can do about it.
func (o *outcome) remarks(id string) string {
	var parts []string
	note := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	note(o.problem != "", "%s.", o.problem)
	note(len(o.Files) > 0, "Merged: %s.", list(o.Files))
	note(o.Branch != "", "Committed on the branch %s.", o.Branch)
	note(len(o.Uncommitted) > 0, "In no commit, as they are ignored or in a submodule: %s.", list(o.Uncommitted))
	note(len(o.LeftOut) > 0, "%s", o.leftOut())
	note(len(o.kept) > 0, "None of its changes were applied. They are kept in fork %s: %s. Read %q for a kept version.", id, list(o.kept), forkPrefix+id+"/<path>")
	return strings.Join(parts, " ")
}
