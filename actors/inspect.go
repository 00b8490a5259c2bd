package actors

import (
	"cmp"
	"context"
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
	Title   string    `json:"title"`
	State   string    `json:"state"`
	Updated time.Time `json:"updated"`
	// Head is the number of its last event.
	Head int64 `json:"head"`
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
	Conversation ConversationInfo
	Lead         TaskInfo
	// Draft is as much of the lead's reply as has streamed, without action tags.
	Draft string
	// Tasks are in the order of the tree: each is followed by those below it.
	Tasks []TaskInfo
}

// Conversations lists this project's conversations, or those of all projects, the latest first.
func (r *Runtime) Conversations(ctx context.Context, all bool) ([]ConversationInfo, error) {
	project := r.cfg.Project
	if all {
		project = ""
	}
	records, err := r.store.Conversations(ctx, persistence.Selection{Project: project})
	infos := []ConversationInfo{}
	for _, record := range records {
		if record.Head > 0 {
			infos = append(infos, r.describe(record))
		}
	}
	return infos, err
}

func (r *Runtime) describe(record persistence.Conversation) ConversationInfo {
	info := ConversationInfo{record.Name, record.Project, record.Origin, record.Title, Idle, record.Updated, record.Head}
	if record.Open() {
		info.State = Stopped
		if res := r.resident(record.ID); res != nil && res.c.locked(func() {}) != nil {
			return info // it is on its way out
		}
		if owned, _ := r.store.Owned(record.ID); owned[record.ID] {
			info.State = Running
		}
	}
	return info
}

// latest finds the conversation of that name or, without one, this project's latest. The preferred states go first, in order.
func (r *Runtime) latest(ctx context.Context, name string, preferred ...string) (persistence.Conversation, error) {
	if name != "" {
		return r.find(ctx, name)
	}
	all, err := r.Conversations(ctx, false)
	if len(all) == 0 {
		return persistence.Conversation{}, cmp.Or(err, Misuse("%w in %s", persistence.ErrNotFound, r.cfg.Project))
	}
	for _, state := range preferred {
		if i := slices.IndexFunc(all, func(c ConversationInfo) bool { return c.State == state }); i >= 0 {
			return r.find(ctx, all[i].Name)
		}
	}
	return r.find(ctx, all[0].Name)
}

// Inspect reads a conversation from its journal, whichever process runs it. id is a conversation's name, empty for
// this project's latest, or a task's id, for that task and those below it.
func (r *Runtime) Inspect(ctx context.Context, id string) (Snapshot, error) {
	record, taskID, err := r.locate(ctx, id, Running)
	if err != nil {
		return Snapshot{}, err
	}
	l, err := r.replay(ctx, record, 0)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Conversation: r.describe(record)}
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
	var id int64
	for key, res := range r.residents {
		if res.name == conversation {
			id = key
		}
	}
	r.mu.Unlock()
	res := r.resident(id)
	if res == nil {
		return s, false
	}
	c := res.c
	s.Conversation = ConversationInfo{Name: conversation, Project: c.log.Project, State: Running}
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
				walk(t.children, level+1)
			}
		}
	}
	walk(tops, 1)
	s.Lead = l.lead.info(0, stopped)
	if p := l.lead.profile; p != nil {
		s.Lead.Model, s.Lead.ModelSource = p.Model, p.ModelSource
	}
	s.Lead.Seconds = 0
	if !l.lead.request.inTurn && !stopped {
		s.Lead.State = Idle
	}
}

func (t *task) info(level int, stopped bool) TaskInfo {
	info := TaskInfo{
		ID: t.Task, Parent: t.Parent, Request: t.request.id, Level: level, Agent: t.Agent, Model: t.Model, ModelSource: t.ModelSource,
		Fork: t.Fork, State: Running, Tool: t.doing, Restarts: len(t.crashes), Usage: t.usage, Text: t.Text,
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
	case t.asking || len(t.waits) > 0 || t.live > 0 && t.stint.live() && t.stint.users == 0:
		info.State = Waiting
	case t.began.IsZero() && !t.isLead() || t.stint.live() && !t.stint.exempt && !t.stint.holds:
		info.State = Queued
	default:
		info.Trouble = t.trouble
	}
	return info
}
