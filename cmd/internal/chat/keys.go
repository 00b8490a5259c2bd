package chat

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/aetheel/aetheel/actors"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	switch name := key.String(); {
	case name == "enter":
		return m.submit()
	case name == "ctrl+c":
		return m.interrupt()
	case name == "ctrl+d" && m.editor.empty():
		m.jobs = append(m.jobs, func() { m.talk.done = true })
		if m.question().fromCommand() {
			return m.interrupt()
		}
	case name == "ctrl+l":
		return tea.ClearScreen
	case name == "ctrl+z":
		return tea.Suspend
	default:
		m.editor.press(key)
	}
	return nil
}

func (m *model) submit() tea.Cmd {
	if m.editor.continued() {
		return nil
	}
	line, shown := m.editor.text(), m.editor.area.Value()
	m.editor.clear()
	if q := m.question(); q != nil && q.armed {
		if response, ok := q.response(strings.TrimSpace(line)); ok {
			m.print(entry{kind: typed, text: shown})
			q.answer <- response
			return m.dequeue(q)
		}
		q.armed = false
	}
	if strings.TrimSpace(line) == "" {
		return nil
	}
	m.print(entry{kind: typed, text: shown})
	if err := m.editor.history.add(line); err != nil {
		m.hint = "The history was not saved: " + err.Error()
	}
	m.jobs = append(m.jobs, func() { m.talk.enter(m.ctx, line) })
	return nil
}

func (m *model) interrupt() tea.Cmd {
	switch q := m.question(); {
	case q.fromCommand():
		m.editor.clear()
		close(q.answer)
		return m.dequeue(q)
	case q != nil:
		m.jobs = append(m.jobs, func() { m.talk.withdraw(m.ctx, q.Question) })
	case m.status.running > 0 || m.working:
		m.jobs = append(m.jobs, func() { m.talk.withdraw(m.ctx, actors.Question{}) })
	default:
		m.editor.clear()
		m.hint = "To leave, press Ctrl-D or type /quit."
	}
	return nil
}
