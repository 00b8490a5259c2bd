package actors

import (
	"encoding/json"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// The events here concern a conversation as a whole. Those of a single agent are in package agent.

// TaskStarted records a new task, which may still have to wait for a slot.
type TaskStarted struct {
	Task string `json:"task"`
	// Parent is empty under the lead.
	Parent string `json:"parent"`
	Agent  string `json:"agent"`
	// ModelSource says why the task has this Model.
	Model       string          `json:"model"`
	ModelSource string          `json:"model_source"`
	Fork        config.Strategy `json:"fork"`
	Text        string          `json:"text"`
	// Profile is the number of the event that holds the resolved definition.
	Profile int64           `json:"profile"`
	Role    Role            `json:"role,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"`
	// Continues is the task whose history and kept fork this one takes up.
	Continues string `json:"continues,omitempty"`
	// Follows is the task whose history it takes up, with or without a fork.
	Follows string `json:"follows,omitempty"`
	// Reviews is the task whose kept fork this one looks at.
	Reviews string `json:"reviews,omitempty"`
	// Hold keeps the task's changes back until its parent merges them.
	Hold bool `json:"hold,omitempty"`
	// Place is how far a reflection or an archival has read.
	Place Place `json:"place,omitzero"`
}

// Role marks a task that no agent asked for.
type Role string

// The roles.
const (
	// Direct is a task that the user gave to an agent by name.
	Direct Role = "direct"
	// Spawned is a program's [Job].
	Spawned Role = "spawned"
	// Guest is an agent that another's engine runs, and only reports on.
	Guest Role = "guest"
)

// The runtime's own chores, which are not shown as events.
const (
	Summary    Role = "summary"
	Reflection Role = config.Reflection
	Archival   Role = config.Archival
	Homecoming Role = "branch_merge"
)

func (r Role) chore() bool { return r != "" && r != Direct && r != Spawned && r != Guest }

// limited reports whether max_tasks counts the task.
func (r Role) limited() bool { return r == "" || r == Direct }

// A Place is a point in a conversation: an event's number, and the count of user messages by then.
type Place struct {
	Seq     int64 `json:"seq"`
	Prompts int   `json:"prompts"`
}

// TaskRestarted records a crash. Unless it was one too many, the task starts again from its journal.
type TaskRestarted struct {
	Task  string `json:"task"`
	Error string `json:"error"`
}

// Retrying records that a model call has failed, or cannot be made yet, and is waiting to try again.
type Retrying struct {
	Task  string `json:"task"`
	Error string `json:"error"`
}

// Routed records which model routing or a fallback has chosen for a task's next calls, and why.
type Routed struct {
	Task   string `json:"task"`
	Model  string `json:"model"`
	Reason string `json:"reason"`
}

// Activity records a step that shows in no other event: a compaction, or what an outside engine does.
type Activity struct {
	Task string `json:"task"`
	Tool string `json:"tool,omitempty"`
	Text string `json:"text"`
}

// billed records the cost of a model call that has no reply in the journal.
type billed struct{ agent.Usage }

// TaskEnded records the end of a task. Its report to its parent is in the same commit.
type TaskEnded struct {
	Task   string       `json:"task"`
	Agent  string       `json:"agent"`
	Status agent.Status `json:"status"`
	Error  string       `json:"error"`
	Role   Role         `json:"role,omitempty"`
	agent.Usage
	// Merged counts the files that were merged, and Kept those that wait in a fork with the task's id.
	Merged int `json:"merged_files,omitempty"`
	Kept   int `json:"kept_files,omitempty"`
}

// Message is something that an agent other than the lead says to the user.
type Message struct {
	Task  string `json:"task"`
	Agent string `json:"agent"`
	Text  string `json:"text"`
}

// Asked records a question to the user. It stays open across a restart, until it is Answered or its task ends.
type Asked struct {
	Question
	Call int `json:"call"`
}

// Answered records what became of a question.
type Answered struct {
	Task string `json:"task"`
	// Question is the ID of what was asked.
	Question int64 `json:"question"`
	// ID keeps an answer that is delivered again from being taken for a late one.
	ID string `json:"id,omitempty"`
	// Call is the call that was asked about, or -1 for the task's merge.
	Call int `json:"call"`
	Response
	Granted []string `json:"granted,omitempty"`
}

// Limited is the status of a request that one of its limits stopped.
const Limited agent.Status = "limited"

// Result is a request's last event, unless it is Resumable and is resumed.
type Result struct {
	// Text is the lead's final answer.
	Text   string       `json:"text"`
	Status agent.Status `json:"status"`
	Error  string       `json:"error,omitempty"`
	agent.Usage
	// FailedTasks and UnmergedForks hold ids.
	FailedTasks   []string `json:"failed_tasks"`
	UnmergedForks []string `json:"unmerged_forks"`
	Resumable     bool     `json:"resumable,omitempty"`
	// OverBudget requests are cancelled by the next message, as they cannot go on without a higher cap.
	OverBudget bool `json:"over_budget,omitempty"`
	// Chore marks a request of the runtime's own, such as a reflection.
	Chore bool `json:"chore,omitempty"`
}

// Requested opens a request, whose id is this event's number, or resumes an open one.
type Requested struct {
	// ID is the sender's own, if it gave one.
	ID string `json:"id,omitempty"`
	// Text is the user's message, shortened if it is long. A request of a program's has Jobs instead.
	Text   string   `json:"text,omitempty"`
	Jobs   int      `json:"jobs,omitempty"`
	MaxUSD *float64 `json:"max_usd,omitempty"`
	Chore  bool     `json:"chore,omitempty"`
	// Hosts are those that the user's own words name.
	Hosts []string `json:"hosts,omitempty"`
}

// found records the addresses that a search has returned.
type found struct {
	Addresses []string `json:"addresses"`
}

// led gives the lead its profile, and remembers what the user chose.
type led struct {
	Profile int64  `json:"profile"`
	Model   string `json:"model,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Situation is what the lead was last told of the date and the repository.
	Situation string `json:"situation,omitempty"`
	// WantsAgents says that some message of the user's has spoken of agents.
	WantsAgents bool `json:"wants_agents,omitempty"`
}

// branched names the conversation that this one began as a copy of.
type branched struct {
	Source string `json:"source"`
}

// forkKept records that the lead's changes were set aside, and forkMerged that a held fork was merged after all.
type (
	forkKept struct {
		Fork string `json:"fork"`
	}
	forkMerged forkKept
)

//revive:disable:exported The methods below only satisfy agent.Event.

func (TaskStarted) Type() string   { return "task_started" }
func (TaskRestarted) Type() string { return "task_restarted" }
func (Retrying) Type() string      { return "retrying" }
func (Routed) Type() string        { return "routed" }
func (Activity) Type() string      { return "activity" }
func (billed) Type() string        { return "billed" }
func (TaskEnded) Type() string     { return "task_ended" }
func (Message) Type() string       { return "message" }
func (Asked) Type() string         { return "asked" }
func (Answered) Type() string      { return "answered" }
func (Result) Type() string        { return "result" }
func (Requested) Type() string     { return "requested" }
func (*profile) Type() string      { return "profile" }
func (found) Type() string         { return "found" }
func (led) Type() string           { return "led" }
func (branched) Type() string      { return "branched" }
func (forkKept) Type() string      { return "fork_kept" }
func (forkMerged) Type() string    { return "fork_merged" }
