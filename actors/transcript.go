package actors

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// maxChoreInput bounds the talk that one reflection or archival reads, maxEntry each remark in it, and maxSummarized
// what a summary reads.
const (
	maxChoreInput = 96 << 10
	maxSummarized = 200 << 10
	maxEntry      = 4 << 10
)

// UserName is the user's name in a transcript, and address on the bus.
const UserName = "user"

// A Remark is something said between the user and the agents.
type Remark struct {
	Seq int64
	// Speaker is [UserName], "lead" or another agent's name.
	Speaker, Text string
}

// Transcript returns what the user has said and been told in a conversation.
func (r *Runtime) Transcript(ctx context.Context, conversation string) ([]Remark, error) {
	record, err := r.find(ctx, conversation)
	if err != nil {
		return nil, err
	}
	return r.remarks(ctx, record.ID, 0, record.Head, false)
}

// remarks reads them from after one event up to another. withReports adds what the lead's tasks reported.
func (r *Runtime) remarks(ctx context.Context, conversation, after, until int64, withReports bool) (all []Remark, err error) {
	filter := persistence.Filter{After: after, Until: until, Actor: leadID, Types: []string{TaskStarted{}.Type(), Message{}.Type()}}
	err = r.read(ctx, conversation, filter, func(e entry) {
		add := func(speaker, text string) {
			if text = strings.TrimSpace(text); text != "" {
				all = append(all, Remark{e.seq, speaker, text})
			}
		}
		switch event := e.event.(type) {
		case agent.Say:
			add(leadID, event.Text)
		case Message:
			add(event.Agent, event.Text)
		case TaskStarted:
			if event.Role == Direct {
				add(UserName, "@"+event.Agent+" "+event.Text)
			}
		case agent.Heard:
			if event.Genre == agent.Prompt {
				add(UserName, event.Text)
			} else if withReports && event.Genre == agent.Report {
				add(fmt.Sprintf("%s, reporting to the lead (%s)", event.Agent, event.Status), event.Text+"\n"+event.Remarks)
			}
		}
	})
	return all, err
}

// talk words remarks for a model, and returns the last event that it covers. If there is too much, all are shortened
// alike; if even that is too much, the rest waits.
func (r *Runtime) talk(ctx context.Context, conversation, after, until int64, withReports bool, limit int) (text string, last int64, err error) {
	remarks, err := r.remarks(ctx, conversation, after, until, withReports)
	if len(remarks) == 0 {
		return "(Nothing was said.)", until, err
	}
	var all strings.Builder
	each := min(max(limit/len(remarks)-128, 200), maxEntry)
	for i, remark := range remarks {
		if all.Len() > limit {
			return all.String(), remarks[i-1].Seq, err
		}
		fmt.Fprintf(&all, "%s: %s\n\n", remark.Speaker, agent.Excerpt(remark.Text, each))
	}
	return all.String(), until, err
}

// History returns what a task was told, did and said, with nothing compacted. id is a task's, or a conversation's name
// for its lead.
func (r *Runtime) History(ctx context.Context, id string) ([]agent.Message, error) {
	record, task, err := r.locate(ctx, id)
	if err != nil {
		return nil, err
	}
	state := agent.NewState(agent.Brief{Lead: task == ""})
	var steps []agent.Message // those of a kind that has no history, or only a log
	var logged bool
	err = r.read(ctx, record.ID, persistence.Filter{Actor: cmp.Or(task, leadID)}, func(e entry) {
		switch event := e.event.(type) {
		case TaskStarted:
			state = agent.NewState(agent.Brief{Task: event.Text})
			steps = append(steps, agent.Message{Role: agent.User, Text: event.Text})
		case agent.Heard:
			steps = append(steps, agent.Message{Role: agent.User, Text: agent.Mail{Heard: event}.Show(len(event.Text))})
		case Activity:
			steps = append(steps, agent.Message{Role: agent.Assistant, Text: strings.TrimSpace(event.Tool + " " + event.Text)})
		case agent.Finish:
			steps = append(steps, agent.Message{Role: agent.Assistant, Text: cmp.Or(event.Text, event.Error)})
		case agent.Save:
			logged = logged || len(event.Log) > 0
		case agent.Compacted, agent.Checkpoint:
			return
		}
		state.Apply(e.seq, e.request, e.event)
	})
	if err == nil && task != "" && steps == nil {
		return nil, Misuse("there is no task %s", task)
	}
	if len(state.History) > 0 && !logged {
		steps = state.History
	}
	return steps, err
}
