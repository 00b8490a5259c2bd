package chat

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/aetheel/aetheel/cmd/internal/show"
)

// An editor is the line being written, with its history and its completions.
type editor struct {
	area    textarea.Model
	history *history
	// pastes alternates the labels in the line with the texts that they stand for.
	pastes []string

	lookUp func(source) []candidate
	known  map[source][]candidate // until the line is empty again
	menu   completion
	chosen int // of the menu's candidates, or -1
}

func newEditor(h *history, lookUp func(source) []candidate) *editor {
	area := textarea.New()
	area.ShowLineNumbers, area.DynamicHeight, area.MaxWidth, area.MaxContentHeight = false, true, 0, 5000
	area.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	area.Focus()
	e := &editor{area: area, history: h, lookUp: lookUp}
	e.clear()
	return e
}

func (e *editor) layOut(prompt string, width, rows int) {
	e.area.SetPromptFunc(2, func(line textarea.PromptInfo) string {
		if line.LineNumber == 0 {
			return prompt + " "
		}
		return ""
	})
	e.area.MaxHeight = rows
	e.area.SetWidth(width)
}

func (e *editor) empty() bool { return e.area.Value() == "" }

// text is the line with its pastes in full.
func (e *editor) text() string { return strings.NewReplacer(e.pastes...).Replace(e.area.Value()) }

func (e *editor) clear() {
	e.history.rewind()
	e.set("")
}

func (e *editor) set(text string) {
	e.pastes = nil
	e.area.Reset()
	e.paste(text)
}

// paste inserts text. If it is long, or has tabs, which the text area would not keep, a label stands for it.
func (e *editor) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > 20 || len(text) > 4000 || strings.Contains(text, "\t") {
		label := fmt.Sprintf("[paste %d: %s, %s]", len(e.pastes)/2+1, show.Count(lines, "line"), show.Gist(text, 20))
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.edit(tea.PasteMsg{Content: text})
}

func (e *editor) press(key tea.KeyPressMsg) {
	row := e.area.LineInfo()
	switch name := key.String(); {
	case name == "tab":
		e.tab(+1)
	case name == "shift+tab":
		e.tab(-1)
	case name == "esc":
		e.menu = completion{}
	case (name == "up" || name == "ctrl+p") && e.area.Line() == 0 && row.RowOffset == 0:
		e.recall(-1)
	case (name == "down" || name == "ctrl+n") && e.area.Line() == e.area.LineCount()-1 && row.RowOffset == row.Height-1:
		e.recall(+1)
	default:
		e.edit(key)
	}
}

func (e *editor) edit(msg tea.Msg) {
	e.area, _ = e.area.Update(msg) // its commands only reach for a clipboard program
	if e.empty() {
		e.known = map[source][]candidate{}
	}
	e.chosen, e.menu = -1, complete(e.area.Value(), func(from source) []candidate {
		if _, ok := e.known[from]; !ok {
			e.known[from] = e.lookUp(from)
		}
		return e.known[from]
	})
}

// continued turns a backslash at the end of the line into a new line, and reports whether there was one.
func (e *editor) continued() bool {
	line, ok := strings.CutSuffix(e.area.Value(), `\`)
	if ok {
		e.replace(line + "\n")
	}
	return ok
}

func (e *editor) replace(line string) {
	e.area.Reset()
	e.edit(tea.PasteMsg{Content: line})
}

func (e *editor) recall(step int) {
	if line, ok := e.history.move(step, e.text()); ok {
		e.set(line)
	}
}

// tab completes as far as the candidates agree, and from there on goes round them.
func (e *editor) tab(step int) {
	menu, n := e.menu, len(e.menu.candidates)
	switch {
	case n == 0:
	case n == 1:
		e.replace(menu.common() + menu.suffix)
	case e.chosen < 0 && len(menu.common()) > len(e.area.Value()):
		e.replace(menu.common())
	default:
		chosen := (e.chosen + step) % n
		if chosen < 0 {
			chosen = n - 1
		}
		e.replace(menu.stem + menu.candidates[chosen].word + menu.suffix)
		e.menu, e.chosen = menu, chosen
	}
}
