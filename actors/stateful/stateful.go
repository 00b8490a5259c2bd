// Package stateful makes a kind of agent out of a function that handles one message at a time.
package stateful

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/aetheel/aetheel/actors/agent"
)

// Result is the genre of a message that holds the outcome of [Self.Use].
const Result agent.Genre = "result"

// A Message is what an actor handles. The first is its task, whose Genre is [agent.Prompt].
type Message struct {
	Genre agent.Genre
	Text  string
	// From is the sender's task id, "user", or a tool's name. Agent is the sender's name.
	From, Agent string
	// Failed marks a child that ended with no result, or a Spawn, Send or Use that did not work. Text says why.
	Failed bool
}

// Self is an actor, while it handles a message. What it is told to do happens once the handler has returned, and is
// journalled in one commit with its State and the fact that the message was handled.
type Self[S any] struct {
	// State is kept as JSON, and begins as the zero value.
	State S

	books
	decisions []agent.Decision
	replies   []string
}

// books are saved beside the State.
type books struct {
	// Awaited counts the children and tools that have yet to be heard from, and Settled the calls that have been.
	Awaited int           `json:"awaited,omitempty"`
	Settled int           `json:"settled,omitempty"`
	Ending  *agent.Finish `json:"ending,omitempty"`
}

type saved[S any] struct {
	State *S `json:"state"`
	*books
}

// The labels of the calls that an actor makes.
const (
	spawning = "spawn"
	sending  = "send"
	using    = "use"
)

// Spawn starts a child. Its end arrives as a message of the genre [agent.Report].
func (s *Self[S]) Spawn(name, task string) {
	s.Awaited++
	s.call(spawning, "Delegate", map[string]any{"agent": name, "task": task, "background": true})
}

// Use calls a tool that the actor's definition allows, with args as JSON. The outcome arrives as a [Result].
func (s *Self[S]) Use(tool string, args any) {
	s.Awaited++
	s.call(using, tool, args)
}

// Send sends a message to an agent's name, a task's id, "lead", "user" or a "#channel". A failure arrives as an
// [agent.Notice].
func (s *Self[S]) Send(to, text string) {
	s.call(sending, "SendMessage", map[string]string{"to": to, "message": text})
}

// Reply answers the questions received so far that have no answer.
func (s *Self[S]) Reply(text string) { s.replies = append(s.replies, text) }

// Finish ends the task with a result, once its messages have been sent and its tools have run; if one of
// those tools fails, so does the task. Children that are still at work are cancelled.
func (s *Self[S]) Finish(result string) { s.Ending = &agent.Finish{Status: agent.Done, Text: result} }

// Pending counts the children and tools that have yet to be heard from.
func (s *Self[S]) Pending() int { return s.Awaited }

func (s *Self[S]) call(label, tool string, args any) {
	s.decisions = append(s.decisions, agent.Use{Name: tool, Args: string(mustJSON(args)), Label: label})
}

// mustJSON panics, and so faults the actor, on a value that is not data.
func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// A Handler is an [agent.Kind]. Its error fails the task.
//
// It must be quick, and act through self alone. It may be called again with the same message and the same State, after
// a crash or if a result has arrived meanwhile, but only one of those calls ever takes effect.
type Handler[S any] func(self *Self[S], m Message) error

// batch bounds the messages handled in one commit.
const batch = 256

// Decide implements [agent.Kind].
func (h Handler[S]) Decide(s *agent.State) []agent.Decision {
	self := &Self[S]{}
	if s.Saved != nil {
		if err := json.Unmarshal(s.Saved, &saved[S]{&self.State, &self.books}); err != nil {
			return []agent.Decision{agent.Finish{Status: agent.Failed, Error: fmt.Sprintf("its saved state no longer fits %T: %v", self.State, err)}}
		}
	}
	if self.Ending != nil {
		if s.Finishing || s.Pending > 0 && self.Ending.Status == agent.Done {
			return nil
		}
		for _, call := range s.Calls { // it will not hear of these any more
			if call.Failed && call.Label == using && call.Number >= self.Settled && self.Ending.Status == agent.Done {
				self.Ending.Status, self.Ending.Error = agent.Failed, call.Name+": "+call.Text
			}
		}
		self.Ending.Deaf = true
		return []agent.Decision{*self.Ending}
	}

	inbox, unsaved := s.Inbox, false
	save := func(forget bool) {
		e := agent.Save{Data: mustJSON(saved[S]{&self.State, &self.books}), Forget: forget}
		if len(inbox) > 0 {
			e.Before = inbox[0].Seq
		}
		self.decisions, unsaved = append(self.decisions, e), false
	}
	handle := func(m Message) {
		if m.Genre == agent.Report || m.Genre == Result {
			self.Awaited--
		}
		if err := h(self, m); err != nil {
			self.Ending = &agent.Finish{Status: agent.Failed, Error: err.Error()}
		}
		if unsaved = true; len(self.replies) > 0 { // an answer goes to the questions that are saved as read
			save(false)
			self.decisions, self.replies = append(self.decisions, agent.Say{Text: self.replies[0]}), nil
		}
	}
	for call := s.Numbered(self.Settled); call != nil && call.Done && self.Ending == nil; call = s.Numbered(self.Settled) {
		if self.Settled = call.Number + 1; call.Failed || call.Label == using {
			genre := map[string]agent.Genre{spawning: agent.Report, sending: agent.Notice, using: Result}[call.Label]
			m := Message{Genre: genre, Text: call.Text, From: call.Name, Failed: call.Failed}
			if len(call.Mail) > 0 { // it waited for reports or answers
				m.Text = call.Show(math.MaxInt)
			} else if call.Child != "" { // its report is still to come
				self.Awaited++
			}
			handle(m)
		}
	}
	for handled := 0; len(inbox) > 0 && handled < batch && self.Ending == nil; handled++ {
		m := inbox[0]
		inbox = inbox[1:]
		handle(message(m))
	}
	if unsaved {
		save(true)
	}
	return self.decisions
}

func message(m agent.Mail) Message {
	out := Message{Genre: m.Genre, Text: m.Text, From: m.From, Agent: m.Agent}
	if out.Failed = m.Genre == agent.Report && m.Status != agent.Done; out.Failed {
		out.Text = m.Show(len(m.Text))
	}
	return out
}
