package agent

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	// maxShown caps any one result or message, at every depth.
	maxShown = 64 << 10
	// maxLog caps a result that is a log.
	maxLog = 30_000
	// minShown keeps the gist of each, however many there are.
	minShown = 256
)

// Unknown is the result of a call that was cut off after it began.
const Unknown = "The call was interrupted, and its outcome is unknown. It was not run again: check what it did before you repeat it."

func (c *Call) cutOff() string {
	switch {
	case c.Waiting:
		return "The wait was interrupted. Any results will arrive as messages."
	case c.Began:
		return Unknown
	}
	return "The call was interrupted before it had any effect."
}

// Transcript is the history with everything that the model has not been shown yet, for another agent to start from.
func (s *State) Transcript(room int) []Message {
	return slices.Concat(s.History, s.unshown(Think{Room: room}))
}

// Checkpoint sums up the state of a lead that has nothing to do.
func (s *State) Checkpoint(room int) Checkpoint {
	return Checkpoint{History: s.Transcript(room), Saved: s.Saved, Calls: s.firstCall + len(s.Calls), Ended: s.Ended}
}

// unshown words what has happened since the model's last reply: first one result for each of its calls, whatever
// became of them, then all else as one user message. So every history pairs calls with results.
func (s *State) unshown(e Think) []Message {
	limit := s.share(e.Room)
	messages := make([]Message, 0, len(s.Calls)+1)
	var parts []string
	var images []Image
	for i := range s.Calls {
		switch call := &s.Calls[i]; {
		case call.ID != "":
			messages = append(messages, Message{Role: Tool, CallID: call.ID, Text: call.Show(limit), Images: call.images})
		case call.Failed || len(call.Mail) > 0:
			parts = append(parts, "["+call.Name+" "+call.Args+"]\n"+call.Show(limit))
		}
	}
	for _, m := range s.Inbox {
		parts, images = append(parts, m.Show(limit)), append(images, m.Images...)
	}
	if e.Note != "" {
		parts = append(parts, "[Notice] "+e.Note)
	}
	if len(parts) > 0 {
		messages = append(messages, Message{Role: User, Text: strings.Join(parts, "\n\n"), Images: images})
	}
	return messages
}

// news returns the events whose texts [State.unshown] shows, prompts aside.
func (s *State) news() (events []int64) {
	add := func(mail []Mail) {
		for i := range mail {
			if m := &mail[i]; m.Genre != Prompt && m.Text != "" {
				events = append(events, m.Seq)
			}
		}
	}
	for i := range s.Calls {
		call := &s.Calls[i]
		if add(call.Mail); call.seq > 0 && call.Text != "" {
			events = append(events, call.seq)
		}
	}
	add(s.Inbox)
	return events
}

// Show words the call's result for a model, with each text in it cut to about limit bytes.
func (c *Call) Show(limit int) string {
	text := Clip(c.Text, limit, c.seq)
	if c.isLog {
		limit = min(limit, maxLog)
		text = clip(c.Text, limit/3, limit-limit/3, c.seq)
	}
	switch {
	case !c.Done:
		return c.cutOff()
	case c.Failed:
		return "Error: " + text
	case len(c.Mail) == 0:
		return cmp.Or(text, "(no output)")
	}
	parts := make([]string, 0, len(c.Mail)+1)
	for _, m := range c.Mail {
		parts = append(parts, m.Show(limit))
	}
	return strings.TrimSpace(strings.Join(append(parts, text), "\n\n"))
}

// share is the most that one text may take so that all fit in room.
func (s *State) share(room int) int {
	sizes := make([]int, 0, len(s.Calls)+len(s.Inbox))
	for i := range s.Calls {
		sizes = append(sizes, len(s.Calls[i].Text))
		for _, m := range s.Calls[i].Mail {
			sizes = append(sizes, len(m.Text))
		}
	}
	for _, m := range s.Inbox {
		sizes = append(sizes, len(m.Text))
	}
	return min(max(fairShare(sizes, room), minShown), maxShown)
}

// fairShare is the most that any size may be for all to fit in room. Small ones leave what they do not need.
func fairShare(sizes []int, room int) int {
	slices.Sort(sizes)
	for i, size := range sizes {
		if fair := room / (len(sizes) - i); size > fair {
			return fair
		}
		room -= size
	}
	return math.MaxInt
}
