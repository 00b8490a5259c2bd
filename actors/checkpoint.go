package actors

import (
	"context"
	"slices"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// checkpointAfter is how many events a replay reads before it is worth sparing the next one that.
const checkpointAfter = 1000

// outline holds the events of a subagent that matter once it has ended, and gist those that matter of all that came
// before a checkpoint.
var (
	outline = []string{TaskStarted{}.Type(), TaskEnded{}.Type(), Answered{}.Type(), found{}.Type()}
	gist    = append([]string{
		Requested{}.Type(), Result{}.Type(), (*profile)(nil).Type(), led{}.Type(), branched{}.Type(),
	}, outline...)
)

// replay folds a journal. Up to the event numbered brief, it leaves out the steps that subagents took, and those of
// the lead's that a checkpoint stands for.
func (r *Runtime) replay(ctx context.Context, conversation persistence.Conversation, brief int64) (*ledger, error) {
	l := newLedger()
	var skipped int64
	if brief > checkpointAfter {
		checkpoint, err := r.store.Last(ctx, conversation.ID, agent.Checkpoint{}.Type(), brief)
		if skipped = max(checkpoint-1, 0); skipped > 0 {
			err = r.read(ctx, conversation.ID, persistence.Filter{Until: skipped, Types: gist}, l.apply)
		}
		if l.lead.pending = nil; err != nil {
			return nil, err
		}
	}
	if brief > 0 {
		if err := r.read(ctx, conversation.ID, persistence.Filter{After: skipped, Until: brief, Actor: leadID, Types: outline}, l.apply); err != nil {
			return nil, err
		}
		l.seq = brief
	}
	return l, r.read(ctx, conversation.ID, persistence.Filter{After: brief}, l.apply)
}

// checkpoint sums up a long conversation that has no open work, so that its next message costs no more than its
// history. One is written per compaction at most, which keeps the journal in step with what was said.
func (c *conversation) checkpoint() {
	lead := c.lead
	compacted := func(e entry) bool { _, ok := e.event.(agent.Compacted); return ok }
	if c.log.Open() || len(lead.pending) < checkpointAfter || !slices.ContainsFunc(lead.pending, compacted) {
		return
	}
	state := fold(lead.pending)
	lead.pending = nil
	c.addFor(0, leadID, state.Checkpoint(maxChoreInput))
}

func fold(entries []entry) *agent.State {
	state := agent.NewState(agent.Brief{Lead: true})
	for _, e := range entries {
		state.Apply(e.seq, e.request, e.event)
	}
	return state
}

// applyCheckpoint sets what the lead's steps before it would have.
func (l *ledger) applyCheckpoint(seq int64) {
	l.lead.read, l.lead.wrote, l.lead.responses = seq, false, nil
	for _, t := range l.lead.children {
		t.report, t.taken = seq, true
	}
}
