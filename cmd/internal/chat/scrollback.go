package chat

import (
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/aetheel/aetheel/cmd/internal/chat/markdown"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// A block is an entry that has been laid out.
type block struct {
	entry
	lines []string
}

func layOut(page markdown.Page, e entry) block {
	b := block{entry: e}
	switch e.kind {
	case said:
		if e.who != "" {
			b.lines = []string{speaker(page, e.who)}
		}
		b.lines = append(b.lines, page.Render(e.text)...)
	case typed:
		page.Width -= 2
		mark := page.Paint(markdown.Bold+markdown.Cyan, ">")
		for _, line := range page.Wrap(page.Paint(markdown.Bold, e.text)) {
			b.lines, mark = append(b.lines, mark+" "+line), " "
		}
	case output:
		b.lines = page.Verbatim("", e.text)
	case asked:
		b.lines = layOutQuestion(page, e.text)
	case note:
		b.lines = page.Wrap(page.Paint(markdown.Dim, e.text))
	case problem:
		b.lines = page.Wrap(page.Paint(markdown.Red, "✗ "+e.text))
	}
	return b
}

// layOutQuestion keeps the indented subject exact, and indented on every row, so that it cannot pass for the rest.
func layOutQuestion(page markdown.Page, text string) (lines []string) {
	const indent = "    "
	inner := markdown.Page{Width: page.Width - len(indent), Color: page.Color}
	for line := range strings.SplitSeq(text, "\n") {
		subject, ok := strings.CutPrefix(line, indent)
		if !ok {
			lines = append(lines, page.Wrap(page.Paint(markdown.Yellow, strings.TrimSpace(line)))...)
			continue
		}
		for _, row := range inner.Verbatim(markdown.Bold, subject) {
			lines = append(lines, indent+row)
		}
	}
	return lines
}

func speaker(page markdown.Page, who string) string {
	color := markdown.Yellow
	if who == lead {
		color = markdown.Green
	}
	return page.Paint(markdown.Bold+color, "● "+show.Gist(who, page.Width-2))
}

func (m *model) print(e entry) { m.add(layOut(m.terminal.page(), e)) }

// add puts a block in the backlog. A blank line goes before it, unless it continues a run of notes.
func (m *model) add(b block) {
	if b.who == lead {
		m.dropDraft()
	}
	if len(b.lines) == 0 {
		return
	}
	if b.kind != note || m.last != note && m.last != problem {
		m.backlog = append(m.backlog, "")
	}
	m.backlog, m.last = append(m.backlog, b.lines...), b.kind
}

type flushMsg struct{}

func (m *model) flush() tea.Cmd {
	if m.flushing || len(m.backlog) == 0 {
		return nil
	}
	m.flushing = true
	return func() tea.Msg { return flushMsg{} }
}

// filter turns a flushMsg into the printing of as much backlog as fits above the frame, since printing more at once
// would scroll the frame away. Only here is it certain that the frame stays as it is until then.
func (m *model) filter(_ tea.Model, msg tea.Msg) tea.Msg {
	if _, ok := msg.(flushMsg); !ok {
		return msg
	}
	frame, _ := m.frame()
	n, room, width := 0, m.height-len(frame), int(m.terminal.width.Load())
	for ; n < len(m.backlog); n++ {
		if room -= rows(m.backlog[n], width); room < 0 && n > 0 {
			break
		}
	}
	text := strings.Join(m.backlog[:n], "\n")
	if m.backlog, m.flushing = m.backlog[n:], false; text == "" {
		text = " " // an empty string would not be printed
	}
	return tea.Println(text)()
}

// rows counts those that a line takes up. It is more than one only if the terminal has narrowed since its layout.
func rows(line string, width int) int { return max(ansi.StringWidth(line)-1, 0)/width + 1 }
