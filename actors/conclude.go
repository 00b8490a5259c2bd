package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// conclude integrates and dissolves a task that has finished and has no children left, or ends the lead's turn.
// It is called under the lock. Until its last commit, a crash only makes it start again.
func (c *conversation) conclude(t *task) {
	ctx, abort := context.WithCancel(c.ctx)
	t.concluding, t.abort = true, abort
	if t.aborted && t.finish.Status != agent.Done {
		abort()
	}
	finish, conclusion := *t.finish, c.endTask
	if t.isLead() {
		conclusion = c.endTurn
	}
	c.effect(func() {
		defer abort()
		defer c.contain()
		if c.await(c.ctx, func() bool { return t.effects == 0 }) != nil {
			return
		}
		// The decision to finish is on disk before any file changes.
		if t.changesNoFile() || c.commit(func() {}) == nil {
			t.cleanUp()
			conclusion(ctx, t, finish)
		}
	})
}

func (t *task) changesNoFile() bool {
	return t.Fork == config.ReadOnly && !t.Role.chore() && t.profile.Integration != config.FileWrite
}

func (c *conversation) endTask(ctx context.Context, t *task, finish agent.Finish) {
	if finish.Status == agent.Done && t.profile.Integration == config.Summarize && t.Role == "" && c.summarize(t) {
		return
	}
	fork, out := c.dissolve(ctx, t, finish.Status)
	ended := TaskEnded{Task: t.Task, Agent: t.Agent, Status: finish.Status, Error: finish.Error, Role: t.Role, Merged: len(out.Files), Kept: len(out.kept)}
	if finish.Status == agent.Done && out.problem != "" {
		ended.Status, ended.Error = agent.Failed, out.problem
	}
	report := agent.Heard{Genre: agent.Report, From: t.Task, Agent: t.Agent, Text: finish.Text, Remarks: out.remarks(t.Task)}
	if finish.Error != "" {
		report.Remarks = strings.TrimSpace(finish.Error + ". " + report.Remarks)
	}
	if err := c.file(t, &report, ended.Status); err != nil {
		ended.Status, ended.Error = agent.Failed, err.Error()
		report.Remarks += " " + err.Error()
	}
	report.Status = ended.Status
	if ended.Status != agent.Done && ended.Status != agent.Cancelled && t.Role == "" {
		report.Remarks += fmt.Sprintf(" Delegate with continue=%q takes it up, on top of the present files.", t.Task)
	}

	record := c.commit // a fork is forgotten only once the end is on disk
	if t.changesNoFile() {
		record = c.do
	}
	err := record(func() {
		c.answerQuestions(t, "(It ended without answering.) "+finish.Text, c.seq+1)
		ended.Usage = t.usage
		if t.Role == Direct && len(out.LeftOut) > 0 { // no lead will pass it on
			c.add(t, Message{t.Task, "aetheel", out.leftOut()})
		}
		c.integrate(t, report)
		c.add(t, ended)
		c.nudge(t)
		if t.parent.finish != nil {
			c.nudge(t.parent)
		}
		if t.request.cancelled && t.parent.isLead() && c.lead.wrote && !c.owing() {
			c.cancel(c.lead, "cancelled by the user") // it merged as it was cancelled, and that must be set aside
		}
	})
	if err == nil && fork != nil && len(out.kept) == 0 {
		fork.Forget()
	}
}

// dissolve merges the fork of a task that is done, and keeps what is not merged.
func (c *conversation) dissolve(ctx context.Context, t *task, status agent.Status) (Fork, outcome) {
	var out outcome
	if t.began.IsZero() && t.fork == nil { // it never ran, and making a fork only to end it could mean a full copy
		return nil, out
	}
	fork, err := c.forkOf(c.ctx, t)
	if err != nil {
		out.problem = err.Error()
		return nil, out
	}
	label := string(status)
	if status == agent.Done && !t.Hold && t.Fork != config.FullCopy && t.Fork != config.ReadOnly {
		if c.merge(ctx, t, mergeCall, fork, &out); out.problem != "" {
			label = out.label()
		}
	}
	if c.ctx.Err() != nil { // the conversation has stopped, and the next owner decides
		return nil, out
	}
	if out.kept, err = fork.Dissolve(label); err != nil {
		out.problem = cmp.Or(out.problem, "dissolve the fork: "+err.Error())
		return nil, out
	}
	return fork, out
}

// file writes the results that belong in the workspace.
func (c *conversation) file(t *task, report *agent.Heard, status agent.Status) error {
	switch {
	case t.Place.Seq > 0 && status != agent.Done:
		c.rt.complain(t.Role, report.Remarks)
	case t.Place.Seq > 0:
		stamp := fmt.Sprintf("%s-%s", t.finished.UTC().Format("2006-01-02T150405.000"), t.Task)
		return c.cfg.SaveEntry(string(t.Role), stamp, report.Text)
	case t.profile.Integration == config.FileWrite && t.Role == "" && report.Text != "":
		path, err := c.cfg.SaveResult(t.Task, report.Text)
		if err != nil {
			return fmt.Errorf("save the result: %w", err)
		}
		report.Text = "The result is in " + path
	}
	return nil
}

// integrate gives a task's report to whoever it is for.
func (c *conversation) integrate(t *task, report agent.Heard) {
	switch t.Role {
	case Summary, Reflection, Archival, Spawned, Guest:
		return
	case Direct:
		c.add(t, Message{t.Task, t.Agent, report.Text})
		c.brief(t.request, fmt.Sprintf("The user gave a task straight to %s: %s\n\n%s", t.Agent, t.Text, agent.Mail{Heard: report}.Show(len(report.Text))))
		return
	case Homecoming:
		if report.Status == agent.Done {
			c.brief(t.request, "A branch of this conversation has been merged back. What happened there:\n"+report.Text)
		}
		return
	}
	switch t.profile.Integration {
	case config.Silent:
		report.Text = ""
	case config.Surface:
		report.Urgent = t.parent.profile.Engine == nativeEngine
		if report.Text != "" {
			c.add(t, Message{t.Task, t.Agent, report.Text})
		}
	case config.Summarize:
		if summary := t.summary(); summary != nil && summary.ended.Status == agent.Done {
			report.Text = fmt.Sprintf("%s\n[This is a summary. Read %q for the whole report.]", summary.finish.Text, agent.Handle(t.finishSeq))
		}
	}
	c.deliver(t, t.parent, report)
}

// brief tells the lead something at its next step.
func (c *conversation) brief(r *request, text string) {
	c.addFor(r.id, leadID, agent.Heard{Genre: agent.Notice, Quiet: true, Text: text})
}

func (t *task) summary() *task {
	if i := slices.IndexFunc(t.children, func(child *task) bool { return child.Role == Summary }); i >= 0 {
		return t.children[i]
	}
	return nil
}

// summarize starts a child that sums up the task's result, unless one has. The task is concluded again after it.
func (c *conversation) summarize(t *task) (started bool) {
	err := c.do(func() {
		if started = t.summary() == nil && !t.aborted && c.running && t.finish.Text != ""; started {
			model := cmp.Or(t.profile.Model, c.lead.profile.Model)
			text := "Summarize this report:\n\n" + agent.Excerpt(t.finish.Text, c.rt.choreInput(model, maxSummarized))
			_, _ = c.spawn(t, t.request, c.summaryProfile(model), TaskStarted{Role: Summary, Text: text}, nil)
			t.concluding = false
		}
	})
	return started || err != nil
}
