package actors

import (
	"cmp"
	"slices"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/supervision"
)

// A request is one incoming message and all the work that it causes.
type request struct {
	Requested
	id     int64
	prompt string   // the user's words
	jobs   []string // the tasks that a program spawned
	tasks  int      // started, of those that max_tasks counts
	live   int      // not yet ended
	inTurn bool     // the lead is working on it

	cancelled bool
	tainted   bool // it has read outside text
	setAside  bool // the lead's own changes have failed to merge
	// tally grows into its result, and result is the last one recorded.
	tally     Result
	result    *Result
	resultSeq int64

	usd, tokens *supervision.Budget // made by the first call
}

// mail is a message in the lead's inbox.
type mail struct {
	seq     int64
	request *request
	prompt  bool
}

func (l *ledger) applyToRequests(t *task, e entry) {
	r := l.requests[e.request]
	if r == nil {
		r = &request{id: e.request}
	}
	switch event := e.event.(type) {
	case Requested:
		if r.MaxUSD, r.result = event.MaxUSD, nil; e.request == e.seq {
			l.openRequest(r, event)
		}
	case TaskStarted:
		r.live++
		if t.Role.limited() {
			r.tasks++
		} else if t.Role == Spawned {
			r.jobs = append(r.jobs, t.Task)
		}
		l.dropUnmerged(event.Continues)
	case TaskEnded:
		r.taskEnded(t, event)
	case agent.Replied:
		r.tally.Add(event.Usage)
	case agent.Compacted:
		r.tally.Add(event.Usage)
	case billed:
		r.tally.Add(event.Usage)
	case agent.Heard:
		r.tainted = r.tainted || event.Genre == agent.Data
		if event.Genre == agent.Prompt {
			r.prompt = event.Text
		}
	case agent.Returned:
		r.tainted = r.tainted || event.Outside
	case forkKept:
		r.setAside, r.tally.UnmergedForks = true, append(r.tally.UnmergedForks, event.Fork)
	case forkMerged:
		l.dropUnmerged(event.Fork)
	case agent.Withdrawn:
		r.cancelled = true
	case Result:
		r.result, r.resultSeq = &event, e.seq
		if !event.Resumable {
			l.open = slices.DeleteFunc(slices.Clone(l.open), func(other *request) bool { return other == r })
		}
	}
	if t.isLead() {
		l.applyToTurn(r, e)
	}
}

func (l *ledger) openRequest(r *request, e Requested) {
	r.Requested, r.tally.Chore = e, e.Chore
	l.requests[r.id], l.open = r, append(l.open, r)
	if e.ID != "" {
		l.byID[e.ID] = r
	}
	if !e.Chore {
		l.latest = r
	}
	if !e.Chore && e.Jobs == 0 {
		l.prompts++
	}
}

func (r *request) taskEnded(t *task, e TaskEnded) {
	r.live--
	if e.Kept > 0 {
		r.tally.UnmergedForks = append(r.tally.UnmergedForks, t.Task)
	}
	if t.Role != Summary && (e.Status == agent.Failed || e.Status == agent.TimedOut) {
		r.tally.FailedTasks = append(r.tally.FailedTasks, t.Task)
	}
	if t.parent.isLead() && t.Role != "" && t.Role != Guest && r.Jobs <= 1 && t.finish != nil { // the lead has no part in this request
		r.tally.Text, r.tally.Status, r.tally.Error = t.finish.Text, e.Status, e.Error
	}
}

func (l *ledger) dropUnmerged(fork string) {
	for _, r := range l.open {
		r.tally.UnmergedForks = slices.DeleteFunc(r.tally.UnmergedForks, func(id string) bool { return id == fork })
	}
}

// applyToTurn follows which requests the lead is working on. One turn may serve several. It is billed to the user's
// latest message or, failing that, to the request whose mail began it.
func (l *ledger) applyToTurn(r *request, e entry) {
	take := func(taken func(mail) bool) {
		l.unread = slices.DeleteFunc(l.unread, func(m mail) bool {
			if !taken(m) {
				return false
			}
			if m.prompt || !l.lead.request.inTurn {
				l.lead.request = m.request
			}
			m.request.inTurn = true
			l.lead.request.tainted = l.lead.request.tainted || m.request.tainted
			return true
		})
	}
	switch event := e.event.(type) {
	case agent.Heard:
		if !event.Quiet {
			l.unread = append(l.unread, mail{e.seq, r, event.Genre == agent.Prompt})
		}
	case agent.Think:
		take(func(mail) bool { return true })
	case agent.Save:
		take(func(m mail) bool { return event.Before == 0 || m.seq < event.Before })
	case agent.Returned:
		take(func(m mail) bool { _, found := slices.BinarySearch(event.Takes, m.seq); return found })
	case agent.Withdrawn:
		l.unread = slices.DeleteFunc(l.unread, func(m mail) bool { return m.request == r })
	case agent.Say:
		for _, r := range l.open {
			if r.inTurn && r.tally.Status == "" { // otherwise a task of the user's own has answered
				r.tally.Text = event.Text
			}
		}
	case agent.TurnEnded:
		for _, r := range l.open {
			if r.inTurn = r.inTurn && event.Retry && !r.cancelled; r.inTurn {
				l.lead.request = r
			}
		}
	}
}

// over reports whether nothing more can happen in an open request.
func (l *ledger) over(r *request) bool {
	if r.live > 0 || r.inTurn || r.cancelled && l.lead.finish != nil {
		return false
	}
	return !slices.ContainsFunc(l.unread, func(m mail) bool { return m.request == r })
}

// underWay reports whether any open request has not been stopped by a limit or a failure.
func (l *ledger) underWay() bool {
	return slices.ContainsFunc(l.open, func(r *request) bool { return r.result == nil })
}

// owing reports whether the lead's turn serves a request that still wants an answer.
func (l *ledger) owing() bool {
	return slices.ContainsFunc(l.open, func(r *request) bool { return r.inTurn && !r.cancelled })
}

// outcome is the request's result as it stands.
func (r *request) outcome() Result {
	result := r.tally
	result.Status = cmp.Or(result.Status, agent.Done)
	if r.cancelled {
		result.Status = agent.Cancelled
	}
	result.FailedTasks = append([]string{}, result.FailedTasks...)
	result.UnmergedForks = append([]string{}, result.UnmergedForks...)
	return result
}
