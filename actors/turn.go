package actors

import (
	"context"
	"fmt"

	"github.com/aetheel/aetheel/actors/agent"
)

// endTurn merges the lead's fork into the project, and only then lets its reply reach the user.
func (c *conversation) endTurn(ctx context.Context, lead *task, finish agent.Finish) {
	var out outcome
	var aside string // the fork to which changes go that cannot be merged
	_ = c.locked(func() { aside = fmt.Sprintf("%s-%d", c.leadFork(), lead.finishSeq) })
	failed := finish.Status == agent.Failed || finish.Status == agent.TimedOut
	if !failed { // a failed turn is resumed in the same fork
		out = c.settleLeadFork(ctx, aside, finish.Status)
	}

	_ = c.do(func() {
		r, retry, remarks := lead.request, false, out.remarks(aside)
		firstTrouble := !r.setAside
		if len(out.kept) > 0 || out.problem != "" {
			c.add(lead, forkKept{aside})
			c.brief(r, "Your changes have not reached the user's files. "+remarks+" The files that you see are the user's again.")
		}
		if len(out.LeftOut) > 0 && out.problem == "" {
			c.add(lead, Message{leadID, "aetheel", out.leftOut()})
			c.brief(r, out.leftOut())
		}
		switch {
		case finish.Status != agent.Done:
			retry = c.owing()
		case out.problem != "" && firstTrouble && c.owing(): // the lead can redo its work, or say what happened
			retry = true
		case out.problem != "":
			c.say(lead, fmt.Sprintf("%s\n\n(These changes were not applied: %s. They are kept in fork %s.)", finish.Text, out.problem, aside))
		case finish.Text != "":
			c.say(lead, finish.Text)
		}
		c.add(lead, agent.TurnEnded{Retry: retry})
		lead.concluding, lead.aborted = false, false
		switch {
		case !failed:
			c.begin(lead)
		case finish.Limited:
			c.halt(r, Limited, finish.Error, false)
		default:
			c.halt(r, agent.Failed, finish.Error, false)
		}
	})
}

// settleLeadFork leaves the lead's fork empty: its changes are either merged or set aside.
func (c *conversation) settleLeadFork(ctx context.Context, aside string, status agent.Status) (out outcome) {
	fork, err := c.forkOf(c.ctx, c.lead)
	if err != nil {
		out.problem = err.Error()
		return out
	}
	label := string(status)
	if status == agent.Done {
		c.merge(ctx, c.lead, mergeCall, fork, &out)
		label = out.label()
	}
	switch {
	case c.ctx.Err() != nil:
	case status != agent.Done || out.problem != "":
		if out.kept, err = fork.SetAside(aside, label); err != nil {
			c.stop(fmt.Errorf("keep the lead's changes: %w", err))
		}
	case len(out.Files) == 0:
		if _, err := c.equipment.Forks.Kept(c.log.Project, aside); err == nil { // set aside just before a crash
			out.problem = "they could not be merged, so they are kept in fork " + aside
		}
	}
	return out
}
