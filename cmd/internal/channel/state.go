package channel

import "slices"

// state is what a room keeps on disk. Only the process that runs the channel writes it.
type state struct {
	// Seen holds the latest messages' ids, and Inbox the messages that have yet to be acted on.
	Seen  []string  `json:",omitempty"`
	Inbox []Message `json:",omitempty"`
	// Begun is the message whose action has been started, if that must not be done twice.
	Begun string `json:",omitempty"`
	// Outbox holds what is to be said and is in no journal.
	Outbox []post `json:",omitempty"`
	// Sent counts the parts that have gone of each post that is under way.
	Sent map[string]int `json:",omitempty"`
	// Questions are those that the chat has been shown and may be open, the oldest first.
	Questions []question `json:",omitempty"`
	// Current is the conversation that /new, /resume or /branch has moved to.
	Current string `json:",omitempty"`
}

const (
	// maxWaiting bounds a room's inbox and questions. Its Seen is as long, which covers any batch that is repeated.
	maxWaiting = 256
	maxOutbox  = 32
)

// A post is something to say, of any length, to a group.
type post struct {
	Key, Group, Agent, Text string
	Buttons                 []Button `json:",omitempty"`
}

// A question comes from a conversation or, if it has a Command, from that.
type question struct {
	Key, Group         string
	Conversation, Task string
	ID, Request        int64
	InWords            bool
	// Command is run again once its Reason has been approved.
	Command, Reason string
}

const repliesDropped = "Too many replies were waiting here, so some were dropped. The commands that they answer were not undone."

// say queues a post. In a full outbox, one notice stands for all that do not fit.
func (s *state) say(p post) {
	switch {
	case p.Text == "":
	case len(s.Outbox) < maxOutbox:
		s.Outbox = append(s.Outbox, p)
	case s.Outbox[len(s.Outbox)-1].Text != repliesDropped:
		s.Outbox = append(s.Outbox, post{Key: p.Key, Group: p.Group, Text: repliesDropped})
	}
}

func (s *state) ask(q question) {
	if !slices.Contains(s.Questions, q) {
		s.Questions = keepLast(append(s.Questions, q))
	}
}

func keepLast[T any](list []T) []T { return list[max(len(list)-maxWaiting, 0):] }
