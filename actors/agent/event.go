// Package agent is the pure half of an agent: no I/O, no clock, no goroutine.
//
// An agent's [State] is a fold over its events. Its [Kind] looks at the state and decides which events to add.
// The runtime writes them to the journal, does what they ask for, and adds the outcome as further events:
//
//	the kind decides     the runtime answers
//	Think                Replied, after any Compacted
//	Use                  Began, Returned
//	Say, Save
//	Finish               TurnEnded, for the lead; any other agent ends
//
// Messages from others arrive as Heard. Since the state says what is still open, an agent that is rebuilt from
// its journal carries on where it was.
package agent

import (
	"encoding/json"
	"time"
)

// A Kind is what an agent does.
type Kind interface {
	// Decide is called whenever the state has changed, until it returns nothing. It must not block, change the
	// state or keep one of its own: what it returns may be dropped, and it is then asked again.
	Decide(*State) []Decision
}

// An Event is an entry of the journal.
type Event interface {
	// Type is the event's name in the journal.
	Type() string
}

// A Decision is an event that a kind may add.
type Decision interface {
	Event
	decision()
}

// Status is how a task or a request ended.
type Status string

// Every task ends with exactly one of these.
const (
	Done      Status = "done"
	Failed    Status = "failed"
	TimedOut  Status = "timed_out"
	Cancelled Status = "cancelled"
)

// Think moves the calls' results and the inbox into the history, and asks the model for its next reply.
// The calls in that reply are then run.
type Think struct {
	// Note is added after the inbox.
	Note string `json:"note,omitempty"`
	// Keep saves the last reply as the start of the agent's report.
	Keep bool `json:"keep,omitempty"`
	// Hurry records that Note tells the agent to finish, as its time is short.
	Hurry bool `json:"hurry,omitempty"`
	// Then, unless nil, makes this the agent's last turn, and says how it ends afterwards.
	Then *Finish `json:"then,omitempty"`
	// Room is how many bytes of results and messages the model is shown. The runtime sets it.
	Room int `json:"room"`
}

// Use calls a tool.
type Use struct {
	Name string `json:"name"`
	Args string `json:"args"`
	// Label lets the kind find the call again, with [State.Call].
	Label string `json:"label,omitempty"`
}

// Say answers the questions that the agent has read. What the lead says also goes to the user.
type Say struct {
	Text string `json:"text"`
}

// Save replaces [State.Saved] and empties the inbox, so that a kind handles each message exactly once.
type Save struct {
	Data json.RawMessage `json:"data,omitempty"`
	// Before, unless zero, leaves the messages from the one with this Seq on in the inbox.
	Before int64 `json:"before,omitempty"`
	// Forget empties [State.Calls] too, if all have returned.
	Forget bool `json:"forget,omitempty"`
	// Log is added to the history. A kind that never thinks keeps one this way, for branches and for the agents that follow it.
	Log []Message `json:"log,omitempty"`
}

// Finish ends a task, and cancels its children. For the lead it ends one turn, and they work on.
type Finish struct {
	Status Status `json:"status"`
	Text   string `json:"text,omitempty"`
	Error  string `json:"error,omitempty"`
	// Limited says that a limit stopped the work.
	Limited bool `json:"limited,omitempty"`
	// Deaf has it stand even if a message has come since the kind looked.
	Deaf bool `json:"-"`
}

// Replied is the outcome of a Think.
type Replied struct {
	Reply
	// Ran is the task's running time so far.
	Ran time.Duration `json:"ran,omitempty"`
}

// Compacted replaces the first Cut messages of the history with a summary. The journal keeps them.
type Compacted struct {
	Cut     int    `json:"cut"`
	Summary string `json:"summary"`
	Usage   Usage  `json:"usage"`
}

// Began records that a call has had an effect, or is about to, and so must not be made again.
type Began struct {
	Call int `json:"call"`
	// Child is the task that the call spawned.
	Child string `json:"child,omitempty"`
	// For are the tasks that the call waits for: for their answers if Ask is set, else for their end.
	For []string `json:"for,omitempty"`
	Ask bool     `json:"ask,omitempty"`
	// Remark is added to the result of a call that waits.
	Remark string `json:"remark,omitempty"`
}

// Returned is the outcome of a call.
type Returned struct {
	Call   int     `json:"call"`
	Text   string  `json:"text,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Images []Image `json:"images,omitempty"`
	// Log marks a text that is long and ends in its verdict, as a build's output does. The model is shown less of it.
	Log bool `json:"log,omitempty"`
	// Takes moves these messages, in rising order, from the inbox to the call's result.
	Takes []int64 `json:"takes,omitempty"`
	// Outside marks text that neither the user nor an agent wrote.
	Outside bool `json:"outside,omitempty"`
	// Wrote marks a call that may have changed the fork.
	Wrote bool `json:"wrote,omitempty"`
}

// Seeded starts the history from another agent's.
type Seeded struct {
	History []Message `json:"history"`
	// Prompt is the task that this one continues.
	Prompt string `json:"prompt,omitempty"`
}

// A Checkpoint stands for all of an idle lead's events before it.
type Checkpoint struct {
	History []Message       `json:"history"`
	Saved   json.RawMessage `json:"saved,omitempty"`
	// Calls and Ended count its calls and its turns.
	Calls int `json:"calls"`
	Ended int `json:"ended"`
}

// TurnEnded is the outcome of the lead's Finish. Calls that are still open fail.
type TurnEnded struct {
	// Retry says that the lead still owes an answer.
	Retry bool `json:"retry,omitempty"`
}

// Withdrawn says that the user has cancelled a request. Its messages no longer wake the lead.
type Withdrawn struct{}

//revive:disable:exported The methods below only satisfy Event and Decision.

func (Think) Type() string      { return "think" }
func (Use) Type() string        { return "use" }
func (Say) Type() string        { return "reply" }
func (Save) Type() string       { return "save" }
func (Finish) Type() string     { return "finish" }
func (Heard) Type() string      { return "heard" }
func (Replied) Type() string    { return "replied" }
func (Compacted) Type() string  { return "compacted" }
func (Checkpoint) Type() string { return "checkpoint" }
func (Began) Type() string      { return "began" }
func (Returned) Type() string   { return "returned" }
func (Seeded) Type() string     { return "seeded" }
func (TurnEnded) Type() string  { return "turn_ended" }
func (Withdrawn) Type() string  { return "withdrawn" }

func (Think) decision()  {}
func (Use) decision()    {}
func (Say) decision()    {}
func (Save) decision()   {}
func (Finish) decision() {}
