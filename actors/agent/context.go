package agent

import (
	"fmt"
	"slices"
	"strings"
)

// A Context is what a model is shown of an agent's past.
type Context struct {
	// History only grows, between one compaction and the next.
	History []Message
	// Prompt is the task, or the user's latest words. Compaction keeps it word for word.
	Prompt string
	// Compactions counts them all, and Squeezes those since the last reply.
	Compactions, Squeezes int

	promptAt int // the message that holds Prompt
	// unseen are the events whose texts the model has yet to see, in the messages from unseenAt on.
	unseen   []int64
	unseenAt int
}

// imageSize stands for a picture's tokens, in bytes of text.
const imageSize = 5000

// Size is about how many bytes of text a message is worth.
func (m *Message) Size() int {
	size := len(m.Text) + len(m.Opaque) + len(m.Images)*imageSize + 16
	for i := range m.Calls {
		size += len(m.Calls[i].Args) + 64
	}
	return size
}

// Cut returns how many of the first messages to replace with a summary, or zero if nothing would be gained. About
// keep bytes stay, or up to most if the last step, which the model has yet to see, takes that. A call is never parted
// from its results.
func (c *Context) Cut(keep, most int) int {
	cut, size := len(c.History), 0
	for i, m := range slices.Backward(c.History) {
		if size += m.Size(); size > keep && cut < len(c.History) || size > most {
			break
		}
		if m.Role != Tool {
			cut = i
		}
	}
	if cut == 1 && c.promptAt == 0 && len(c.History[0].Text) == len(c.Prompt) {
		return 0
	}
	return cut
}

// maxUnseen bounds the handles that follow the notes.
const maxUnseen = 50

func (c *Context) compact(e Compacted) {
	text := "[The earlier part of this conversation has been replaced with these notes.]\n" + e.Summary
	if c.unseenAt < e.Cut && len(c.unseen) > 0 {
		lines := []string{"[These had only just come, and did not fit. Read them, in parts, where the notes fall short.]"}
		for _, seq := range c.unseen[:min(len(c.unseen), maxUnseen)] {
			lines = append(lines, Handle(seq))
		}
		text += "\n\n" + strings.Join(lines, "\n")
	}
	if c.promptAt < e.Cut && c.Prompt != "" {
		text += "\n\n[What you were asked, word for word.]\n" + c.Prompt
	}
	c.History = slices.Concat([]Message{{Role: User, Text: text}}, c.History[e.Cut:])
	c.promptAt, c.unseenAt = max(c.promptAt-e.Cut+1, 0), max(c.unseenAt-e.Cut+1, 0)
	c.Compactions++
	c.Squeezes++
}

// Recount words a history as one text of about limit bytes at most. The longest messages are shortened first.
func Recount(history []Message, limit int) string {
	parts, sizes := make([]string, len(history)), make([]int, len(history))
	for i, m := range history {
		parts[i] = fmt.Sprintf("[%s] %s", m.Role, m.Text)
		for _, call := range m.Calls {
			parts[i] += fmt.Sprintf("\n[calls %s] %s", call.Name, call.Args)
		}
		sizes[i] = len(parts[i])
	}
	each := max(fairShare(sizes, limit-32*len(parts)), 64)
	for i := range parts {
		parts[i] = Excerpt(parts[i], each)
	}
	return Excerpt(strings.Join(parts, "\n\n"), limit)
}

// Excerpt keeps the start and the end of a text that is too long, and says so.
func Excerpt(text string, limit int) string {
	if limit = max(limit, 0); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:limit/2], len(text)-limit, text[len(text)-limit/2:]), "")
}
