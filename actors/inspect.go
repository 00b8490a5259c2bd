package actors

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// The states of a task that has not ended, and of a conversation. One that has ended has its [agent.Status].
const (
	Queued  = "queued"
	Running = "running"
	// Waiting is for children, an answer or an approval.
	Waiting = "waiting"
	// Stopped work has no process, and can be resumed.
	Stopped = "stopped"
	Idle    = "idle"
)

// ConversationInfo describes a conversation. Its State is Running, Stopped or Idle.
type ConversationInfo struct {
	Name    string    `json:"name"`
	Project string    `json:"project"`
	Origin  string    `json:"origin"`
	Group   string    `json:"group,omitempty"`
	Title   string    `json:"title"`
	State   string    `json:"state"`
	Updated time.Time `json:"updated"`
	// Head is the number of its last event.
	Head int64 `json:"head"`
	// Undelivered says that some of its events have yet to be sent to its chat.
	Undelivered bool `json:"undelivered,omitempty"`
}

// TaskInfo describes a task.
type TaskInfo struct {
	ID      string `json:"id"`
	Parent  string `json:"parent"`
	Request int64  `json:"request"`
	// Level is how far below the lead it is in the tree.
	Level       int             `json:"level"`
	Agent       string          `json:"agent"`
	Model       string          `json:"model"`
	ModelSource string          `json:"model_source"`
	Fork        config.Strategy `json:"fork"`
	State       string          `json:"status"`
	// Tool is the one that it is using, and Trouble why its model call is being retried.
	Tool     string `json:"tool,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
	Restarts int    `json:"restarts,omitempty"`
	// Seconds run from its first step to its last, or to now.
	Seconds float64 `json:"seconds"`
	agent.Usage
	Text   string `json:"text"`
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Live reports whether the task has yet to end.
func (t TaskInfo) Live() bool {
	return t.State == Queued || t.State == Running || t.State == Waiting || t.State == Stopped
}

// A Snapshot shows a conversation at one moment.
type Snapshot struct {
	Conversation ConversationInfo `json:"conversation"`
	Lead         TaskInfo         `json:"lead"`
	// Draft is as much of the lead's reply as has streamed, without action tags.
	Draft string `json:"draft"`
	// Tasks are in the order of the tree: each is followed by those below it.
	Tasks []TaskInfo `json:"tasks"`
	// Questions are those that wait for an answer, the oldest first.
	Questions []Question `json:"questions"`
}

// Conversations lists this project's conversations, or those of all projects, the latest first.
func (r *Runtime) Conversations(ctx context.Context, all bool) ([]ConversationInfo, error) {
	pick := persistence.Selection{Project: r.cfg.Project}
	if all {
		pick.Project = ""
	}
	return r.Select(ctx, pick)
}

// Select lists the conversations that match, the latest first.
func (r *Runtime) Select(ctx context.Context, pick persistence.Selection) ([]ConversationInfo, error) {
	if r.cfg.Walled() {
		pick.Project, pick.Group = r.cfg.Project, r.cfg.Group
	}
	records, err := r.store.Conversations(ctx, pick)
	infos := make([]ConversationInfo, len(records))
	for i, record := range records {
		infos[i] = r.describe(ctx, record)
	}
	return infos, r.closedOr(err)
}

// Working lists the conversations that have open work: this project's, and those that a server is running.
func (r *Runtime) Working(ctx context.Context) ([]ConversationInfo, error) {
	here, err := r.Select(ctx, persistence.Selection{Project: r.cfg.Project, Open: true})
	if err != nil {
		return nil, err
	}
	served, err := r.Select(ctx, persistence.Selection{Due: true})
	return append(here, slices.DeleteFunc(served, func(c ConversationInfo) bool { return c.Project == r.cfg.Project })...), err
}

func (r *Runtime) describe(ctx context.Context, record persistence.Conversation) ConversationInfo {
	return ConversationInfo{
		Name: record.Name, Project: record.Project, Origin: record.Origin, Group: record.Group, Title: record.Title, State: r.state(ctx, record),
		Updated: record.Updated, Head: record.Head, Undelivered: record.Address != "" && record.Delivered < record.Head,
	}
}

func (r *Runtime) state(ctx context.Context, record persistence.Conversation) string {
	if !record.Open() {
		return Idle
	}
	if res := r.resident(record.ID); res != nil {
		if res.c.locked(func() {}) == nil {
			return Running
		}
		res.c.mu.Lock()
		last := res.c.flushed
		res.c.mu.Unlock()
		select { // it is on its way out, and its last commit says why
		case <-last.done:
		case <-ctx.Done():
		}
	} else if owned, _ := r.store.Owned(record.ID); owned[record.ID] {
		return Running
	}
	if now, err := r.store.Get(ctx, record.ID); err == nil && !now.Open() { // it has finished since record was read
		return Idle
	}
	return Stopped
}

// Inspect reads a conversation from its journal, whichever process runs it. id is a conversation's name, empty for
// this project's latest, or a task's id, for that task and those below it.
func (r *Runtime) Inspect(ctx context.Context, id string) (Snapshot, error) {
	record, taskID, err := r.locate(ctx, id, Running)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Conversation: r.describe(ctx, record)} // first, so that the tasks are no older than it
	l, err := r.replay(ctx, record, 0)
	if err != nil {
		return Snapshot{}, err
	}
	tops := l.lead.children
	if taskID != "" {
		if tops = []*task{l.tasks[taskID]}; tops[0] == nil {
			return s, Misuse("there is no task %s", taskID)
		}
	}
	s.fill(l, tops, func(*task) bool { return true })
	return s, nil
}

// Peek shows the open requests of a conversation that this runtime is running, cheaply enough for a live view.
// It reports false if there is none.
func (r *Runtime) Peek(conversation string) (s Snapshot, ok bool) {
	r.mu.Lock()
	id := r.named[conversation]
	r.mu.Unlock()
	res := r.resident(id)
	if res == nil || !r.sees(res.c.log.Conversation) {
		return s, false
	}
	c := res.c
	s.Conversation = ConversationInfo{Name: conversation, Project: c.log.Project, Origin: c.log.Origin, Group: c.log.Group, Title: c.log.Title, State: Running}
	s.Draft = agent.Visible(c.lead.draft.String())
	err := c.locked(func() {
		s.fill(c.ledger, c.lead.children, func(t *task) bool { return t.request.result == nil || t.request.result.Resumable })
	})
	return s, err == nil
}

func (s *Snapshot) fill(l *ledger, tops []*task, shown func(*task) bool) {
	stopped := s.Conversation.State == Stopped
	var walk func(tasks []*task, level int)
	walk = func(tasks []*task, level int) {
		for _, t := range tasks {
			if shown(t) {
				s.Tasks = append(s.Tasks, t.info(level, stopped))
				s.Questions = slices.AppendSeq(s.Questions, maps.Values(t.questions))
				walk(t.children, level+1)
			}
		}
	}
	walk(tops, 1)
	s.Lead = l.lead.info(0, stopped)
	s.Questions = slices.AppendSeq(s.Questions, maps.Values(l.lead.questions))
	slices.SortFunc(s.Questions, func(a, b Question) int { return cmp.Compare(a.ID, b.ID) })
	s.Lead.Seconds = 0
	if !l.lead.request.inTurn && !stopped {
		s.Lead.State = Idle
	}
}

func (t *task) info(level int, stopped bool) TaskInfo {
	info := TaskInfo{
		ID: t.Task, Parent: t.Parent, Request: t.request.id, Level: level, Agent: t.Agent,
		Fork: t.Fork, State: Running, Tool: t.doing, Restarts: len(t.crashes), Usage: t.usage, Text: t.Text,
	}
	if t.profile != nil {
		info.Model, info.ModelSource = cmp.Or(t.routed.Model, t.profile.runsOn()), cmp.Or(t.routed.Reason, t.profile.ModelSource)
	}
	until := time.Now()
	if t.finish != nil {
		until, info.Result, info.Tool = t.finished, t.finish.Text, ""
	}
	if !t.began.IsZero() {
		info.Seconds = until.Sub(t.began).Seconds()
	}
	switch {
	case t.ended != nil:
		info.State, info.Error = string(t.ended.Status), t.ended.Error
	case stopped:
		info.State, info.Seconds = Stopped, t.ran.Seconds()
	case len(t.questions) > 0 || len(t.waits) > 0 || t.live > 0 && t.stint.live() && t.stint.users == 0:
		info.State = Waiting
	case t.began.IsZero() && !t.isLead() || t.stint.live() && !t.stint.exempt && !t.stint.holds:
		info.State = Queued
	default:
		info.Trouble = t.trouble
	}
	return info
}
