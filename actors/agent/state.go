package agent

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Brief is what an agent is told when it starts.
type Brief struct {
	// ID and Agent are the task's id and its definition's name.
	ID, Agent string
	// Task is also the first message in the inbox. The lead has none.
	Task string
	// Args holds a kind's own settings, such as a team's members.
	Args        json.RawMessage
	Lead        bool
	CanDelegate bool
	// MaxTurns caps the model's replies, and RepeatLimit how often a round of calls may come again. Zero lifts either.
	MaxTurns, RepeatLimit int
	// Timeout caps the task's running time unless it is zero, and Ran is how much of that has gone.
	Timeout, Ran time.Duration
	// Room is how many bytes of results a model can be shown in one step.
	Room int
}

// A Call is one use of a tool, by the model or by the kind.
type Call struct {
	ToolCall
	// Number counts the agent's calls from zero.
	Number int
	Label  string
	// Began is set once the call has had an effect, and Waiting if the runtime owes it an outcome.
	Began, Waiting bool
	// Child is the task that the call spawned.
	Child string

	Done, Failed bool
	Text         string
	// Mail holds the reports or answers that the call waited for.
	Mail   []Mail
	images []Image
	isLog  bool
	seq    int64
}

// State is all that an agent knows.
type State struct {
	Brief
	Context
	// Inbox holds the messages since the last Think or Save.
	Inbox []Mail
	// Calls are those since the last Think, and Pending counts the ones that have not returned.
	Calls   []Call
	Pending int
	// Children counts the tasks that it has spawned and that have not reported.
	Children int
	// Saved is the data of the last Save.
	Saved json.RawMessage
	// Thinking is the journal's number for the Think that awaits its reply, or zero.
	Thinking  int64
	Finishing bool
	// Reply is the model's answer to the last Think, and Turns counts its answers.
	Reply *Reply
	Turns int
	// Ended counts the lead's turns that have ended, in whatever way.
	Ended int

	firstCall  int
	loop       loopWatch
	earlier    recentTexts
	hurried    bool          // it has been told that its time is short
	ending     *Finish       // set by a Think that began its last turn
	acted      bool          // a Say or Use has followed Reply
	questioned bool          // a question has been read and not answered
	answered   bool          // Reply answered a question
	owing      bool          // the lead's last turn was cut short
	kept       string        // a report that was complete when a message came
	offspring  map[int64]int // Children, by request
	cutText    string        // the text of the truncated replies just before this one
	stumbles   int           // replies in a row that were truncated, garbled or empty
}

// NewState returns the state before any event.
func NewState(brief Brief) *State {
	s := &State{Brief: brief}
	if brief.Task != "" {
		s.Inbox = []Mail{{Heard: Heard{Genre: Prompt, Text: brief.Task}}}
	}
	return s
}

// Apply folds one event in. It ignores the types that it does not know.
func (s *State) Apply(seq, request int64, event Event) {
	switch e := event.(type) {
	case Heard:
		s.hear(Mail{e, seq, request})
	case Think:
		s.think(seq, e)
	case Replied:
		s.replied(e.Reply)
	case Compacted:
		s.compact(e)
		s.Thinking = seq
	case Use:
		s.open(ToolCall{Name: e.Name, Args: e.Args}, e.Label)
		s.acted = true
	case Began:
		if e.Call >= 0 {
			call := s.Numbered(e.Call)
			call.Began, call.Waiting, call.Child = true, len(e.For) > 0, e.Child
		}
		if e.Child != "" {
			s.count(request, 1)
		}
	case Returned:
		s.returned(seq, e)
	case Say:
		s.acted, s.answered, s.questioned = true, s.questioned, false
	case Save:
		s.save(e)
	case Finish:
		s.Finishing = true
	case TurnEnded:
		s.endTurn(e.Retry)
	case Seeded:
		s.History, s.Prompt = slices.Clip(e.History), e.Prompt
	case Checkpoint:
		*s = State{Brief: s.Brief, Context: Context{History: slices.Clip(e.History), Compactions: s.Compactions + 1}, Saved: e.Saved, Ended: e.Ended, firstCall: e.Calls}
	case Withdrawn:
		for i := range s.Inbox {
			s.Inbox[i].Quiet = s.Inbox[i].Quiet || s.Inbox[i].Request == request
		}
	}
}

// fewChildren is how many may be at work for each report to be worth a step of its own.
const fewChildren = 8

// Woken reports whether the inbox calls for a step. While many children work, their reports are read in batches,
// since each step pays for the whole history.
func (s *State) Woken() bool {
	reports := map[int64]int{}
	return slices.ContainsFunc(s.Inbox, func(m Mail) bool {
		if m.Quiet || m.Urgent || m.Genre != Report {
			return !m.Quiet
		}
		reports[m.Request]++
		working := s.offspring[m.Request]
		return working <= fewChildren || working <= 2*reports[m.Request]
	})
}

// Owing reports whether the lead's last turn was cut short, so that it still owes an answer.
func (s *State) Owing() bool { return s.owing }

// Answered reports whether Reply was the answer to another's question.
func (s *State) Answered() bool { return s.answered }

// Call returns the call with that label, or nil.
func (s *State) Call(label string) *Call {
	if i := slices.IndexFunc(s.Calls, func(c Call) bool { return c.Label == label }); i >= 0 {
		return &s.Calls[i]
	}
	return nil
}

// Numbered returns the first of Calls whose Number is at least n, or nil.
func (s *State) Numbered(n int) *Call {
	if i := max(n-s.firstCall, 0); i < len(s.Calls) {
		return &s.Calls[i]
	}
	return nil
}

func (s *State) count(request int64, children int) {
	if s.offspring == nil {
		s.offspring = map[int64]int{}
	}
	s.Children += children
	s.offspring[request] += children
}

func (s *State) hear(m Mail) {
	if m.Genre == Report {
		s.count(m.Request, -1)
	}
	if m.Urgent && m.Genre == Report {
		s.Inbox = slices.Insert(s.Inbox, 0, m)
	} else {
		s.Inbox = append(s.Inbox, m)
	}
}

func (s *State) save(e Save) {
	s.Saved, s.owing, s.History = e.Data, false, append(s.History, e.Log...)
	if s.Inbox = slices.DeleteFunc(s.Inbox, func(m Mail) bool { return e.Before == 0 || m.Seq < e.Before }); len(s.Inbox) == 0 {
		s.Inbox = nil
	}
	if e.Forget && s.Pending == 0 {
		s.firstCall, s.Calls = s.firstCall+len(s.Calls), nil
	}
}

func (s *State) think(seq int64, e Think) {
	s.unseen, s.unseenAt = s.news(), len(s.History)
	s.History = append(s.History, s.unshown(e)...)
	var prompts []string
	for i := range s.Inbox {
		if m := &s.Inbox[i]; m.Genre == Prompt {
			prompts = append(prompts, m.Text)
		}
	}
	if len(prompts) > 0 && !s.Lead && s.Prompt != "" { // it continues another task
		s.Prompt += "\n\n" + strings.Join(prompts, "\n\n")
	} else if len(prompts) > 0 {
		s.Prompt, s.promptAt = strings.Join(prompts, "\n\n"), len(s.History)-1
	}
	s.questioned = s.questioned || slices.ContainsFunc(s.Inbox, func(m Mail) bool { return m.Genre == Question })
	if e.Keep {
		s.kept = report(s)
	}
	if len(prompts) > 0 {
		s.loop = loopWatch{}
	}
	s.hurried, s.ending = s.hurried || e.Hurry, e.Then
	s.carry()
	s.firstCall += len(s.Calls)
	s.Calls, s.Pending, s.Inbox = nil, 0, nil
	s.Thinking, s.Reply, s.owing, s.answered = seq, nil, false, false
}

// carry keeps the text of truncated replies until a whole one has followed them.
func (s *State) carry() {
	switch {
	case s.Reply == nil:
	case s.Reply.Truncated:
		s.cutText += s.Reply.Message.Text
	case !s.Reply.Message.blank():
		s.cutText = ""
	}
}

func (s *State) replied(reply Reply) {
	s.History = append(s.History, reply.Message)
	s.Thinking, s.Reply, s.acted, s.Squeezes = 0, &reply, false, 0
	s.Turns++
	s.Calls = slices.Grow(s.Calls, len(reply.Message.Calls))
	for _, call := range reply.Message.Calls {
		s.open(call, "")
	}
	if len(reply.Message.Calls) > 0 && !s.questioned && s.ending == nil {
		s.earlier.add(reply.Message.Text)
	}
	if reply.Truncated || reply.Garbled || reply.Message.blank() {
		s.stumbles++
	} else {
		s.stumbles = 0
	}
}

func (s *State) open(call ToolCall, label string) {
	s.Calls = append(s.Calls, Call{ToolCall: call, Number: s.firstCall + len(s.Calls), Label: label})
	s.Pending++
}

func (s *State) returned(seq int64, e Returned) {
	call := &Call{} // one with a negative number was made by a running tool, and is not the kind's concern
	if e.Call >= 0 {
		call = s.Numbered(e.Call)
	}
	call.Done, call.Failed, call.Text, call.images, call.seq = true, e.Failed, e.Text, e.Images, seq
	call.isLog = e.Log
	if len(e.Takes) > 0 {
		s.Inbox = slices.DeleteFunc(s.Inbox, func(m Mail) bool {
			_, taken := slices.BinarySearch(e.Takes, m.Seq)
			if taken {
				call.Mail = append(call.Mail, m)
			}
			return taken
		})
	}
	if e.Call < 0 {
		return
	}
	s.Pending--
	if s.Pending == 0 {
		s.loop.add(s.Calls)
	}
}

func (s *State) endTurn(retry bool) {
	for i := range s.Calls {
		if call := &s.Calls[i]; !call.Done {
			call.Done, call.Failed, call.Text = true, true, call.cutOff()
		}
	}
	s.carry()
	if !retry {
		s.cutText = ""
	}
	s.Ended++
	s.Thinking, s.Finishing, s.Reply, s.owing = 0, false, nil, retry
	s.Pending, s.Turns, s.stumbles, s.Squeezes = 0, 0, 0, 0
	s.loop = loopWatch{}
}
