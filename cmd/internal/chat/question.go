package chat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// pause is how long the keyboard must rest, with a question in view and the line empty, before a line can answer it.
const pause = 500 * time.Millisecond

// A question waits for the user. Only a line begun after it is armed answers it, so nothing typed for another
// purpose can.
type question struct {
	actors.Question
	armed bool
	// answer has room for one response. It is closed if the user breaks off a command's question.
	answer chan actors.Response
}

type (
	// droppedMsg says that a question no longer needs its answer.
	droppedMsg struct{ *question }
	// restedMsg says that a pause has passed since the keystroke with this number.
	restedMsg int
)

// Ask is the terminal's [actors.User]. A question that is open when the user leaves is asked again on resuming.
func (t *Terminal) Ask(ctx context.Context, asked actors.Question) (actors.Response, error) {
	q := &question{Question: asked, answer: make(chan actors.Response, 1)}
	t.program.Send(q)
	select {
	case response, ok := <-q.answer:
		if !ok {
			return response, errors.New("cancelled")
		}
		return response, nil
	case <-ctx.Done():
		t.program.Send(droppedMsg{q})
		return actors.Response{}, ctx.Err()
	}
}

// fromCommand reports whether the user's own command is waiting for the answer.
func (q *question) fromCommand() bool { return q != nil && q.Conversation == "" }

// response reads a line as an answer, if it is one.
func (q *question) response(line string) (actors.Response, bool) {
	if q.Tool == "" {
		return actors.Response{Verdict: actors.Once, Text: line}, q.fromCommand() || line != "" && !isCommand(line)
	}
	switch strings.ToLower(line) {
	case "o", "once", "y", "yes":
		return actors.Response{Verdict: actors.Once}, true
	case "a", "always":
		return actors.Response{Verdict: actors.Always}, len(q.Always) > 0
	case "n", "no":
		return actors.Response{Verdict: actors.No}, true
	}
	return actors.Response{}, false
}

// text is the question in full, for the scrollback.
func (q *question) text() string {
	if len(q.Always) == 0 {
		return show.Question(q.Question)
	}
	return show.Question(q.Question) + "\n  Always allows, " + show.Scope(q.Question) + ": " + strings.Join(q.Always, ", ")
}

// hint stays above the line for as long as the question is open.
func (q *question) hint() string {
	who := show.Gist(q.Agent, 24)
	switch {
	case !q.armed:
		return who + " is waiting. You can answer once the line is empty."
	case q.Tool == "":
		return "Your answer to " + who + ":"
	}
	hint := "Let " + who + " use " + show.Gist(q.Tool+": "+q.Text, 60) + "? Type "
	if len(q.Always) > 0 {
		return hint + "once, always or no."
	}
	return hint + "once or no."
}

// question returns the one whose turn it is, or nil.
func (m *model) question() *question {
	if len(m.questions) == 0 {
		return nil
	}
	return m.questions[0]
}

// enqueue lets a command's question go first, since no other line is acted on until it is answered.
func (m *model) enqueue(q *question) tea.Cmd {
	if len(m.questions) > 0 && !q.fromCommand() {
		m.questions = append(m.questions, q)
		return nil
	}
	m.questions = slices.Insert(m.questions, 0, q)
	return m.pose()
}

func (m *model) dequeue(q *question) tea.Cmd {
	first := q == m.question()
	m.questions = slices.DeleteFunc(m.questions, func(other *question) bool { return other == q })
	if !first || len(m.questions) == 0 {
		return nil
	}
	return m.pose()
}

func (m *model) pose() tea.Cmd {
	q := m.question()
	q.armed = q.fromCommand() && q.Tool == "" // the user is expecting it
	m.print(entry{kind: asked, text: q.text()})
	return m.awaitRest()
}

// awaitRest starts the pause again.
func (m *model) awaitRest() tea.Cmd {
	if q := m.question(); q == nil || q.armed {
		return nil
	}
	m.keystroke++
	keystroke := m.keystroke
	return tea.Tick(pause, func(time.Time) tea.Msg { return keystroke })
}

func (m *model) arm(rested restedMsg) tea.Cmd {
	q := m.question()
	if q == nil || rested != m.keystroke || !m.editor.empty() {
		return nil
	}
	if len(m.backlog) > 0 { // it may not be in view yet
		return m.awaitRest()
	}
	q.armed = true
	return nil
}
