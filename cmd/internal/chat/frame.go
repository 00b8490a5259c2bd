package chat

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/aetheel/aetheel/cmd/internal/chat/markdown"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

const menuRows = 8

func (m *model) View() tea.View {
	if m.height == 0 || m.leaving && len(m.backlog) == 0 {
		return tea.NewView("")
	}
	lines, editorRow := m.frame()
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = m.editor.area.Cursor()
	view.Cursor.Y += editorRow
	return view
}

// resize erases a frame that the terminal has rewrapped. The program would erase only as many rows above the cursor
// as it drew, and leave the top behind.
func (m *model) resize(size tea.WindowSizeMsg) {
	if m.height > 0 {
		lines, editorRow := m.frame()
		cursor := m.editor.area.Cursor()
		drawn, now := min(editorRow+cursor.Y, len(lines)), cursor.X/size.Width
		for _, line := range lines[:drawn] {
			now += rows(line, size.Width)
		}
		if now > drawn { // from the second column, as tmux takes erasing from the very first for a clear, and saves a copy
			fmt.Print(ansi.CursorUp(now), ansi.EraseEntireLine, "\r ", ansi.EraseScreenBelow, "\r", strings.Repeat("\n", drawn))
		}
	}
	m.terminal.width.Store(int32(size.Width))
	m.height = size.Height
}

func (m *model) fitEditor() {
	page := m.terminal.page()
	prompt := page.Paint(markdown.Bold+markdown.Cyan, ">")
	if q := m.question(); q != nil && q.armed {
		prompt = page.Paint(markdown.Bold+markdown.Yellow, "?")
	}
	m.editor.layOut(prompt, page.Width, max(m.height/3, 1))
}

// frame is all that is still changing: the draft, the tree, a question, the line and what is below it. Where rows
// run short, the top gives way. One row is always left for printing above it.
func (m *model) frame() (lines []string, editorRow int) {
	page := m.terminal.page()
	above := []string{""}
	if tasks := m.live.tasks; len(tasks) > 0 {
		above = slices.Concat(above, show.Tree{Width: page.Width, Height: max(m.height/3, 2), Color: page.Color}.Lines(tasks), above)
	}
	if q := m.question(); q != nil {
		above = append(above, page.Wrap(page.Paint(markdown.Bold+markdown.Yellow, q.hint()))...)
	}
	below := append(strings.Split(m.editor.area.View(), "\n"), m.footer(page)...)

	room := max(m.height-1-len(below), 0)
	if draft, spare := m.live.draft, max(m.height*2/3-len(below)-len(above)-2, 3); len(draft) > 0 {
		heading := speaker(page, lead)
		if len(draft) > spare {
			heading, draft = heading+page.Paint(markdown.Dim, " …"), draft[len(draft)-spare:]
		}
		above = slices.Concat([]string{"", heading}, draft, above)
	}
	above = above[max(len(above)-room, 0):]
	lines = slices.Concat(above, below)
	for i, line := range lines {
		lines[i] = ansi.Truncate(strings.TrimRight(line, " "), page.Width, "…")
	}
	return lines, len(above)
}

// footer is the completions, a hint or the status.
func (m *model) footer(page markdown.Page) []string {
	if len(m.editor.menu.candidates) > 0 {
		return menu(page, m.editor.menu.candidates, m.editor.chosen, min(menuRows, max(m.height/3, 1)))
	}
	if m.hint != "" {
		return []string{page.Paint(markdown.Dim, "  "+show.Gist(m.hint, 200))}
	}
	s := m.status
	parts := []string{s.conversation, s.model}
	if s.running > 0 {
		parts = slices.Insert(parts, 0, fmt.Sprint(s.running, " running, Ctrl-C cancels"))
	}
	if s.spent.Tokens() > 0 {
		parts = append(parts, show.Cost(s.spent))
	}
	return []string{page.Paint(markdown.Dim, "  "+strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · "))}
}

func menu(page markdown.Page, all []candidate, chosen, rows int) (lines []string) {
	first := max(chosen+1-rows, 0)
	shown, width := all[first:min(first+rows, len(all))], 0
	for _, c := range shown {
		width = max(width, ansi.StringWidth(c.word))
	}
	for i, c := range shown {
		mark, style := "  ", markdown.Style("")
		if first+i == chosen {
			mark, style = "› ", markdown.Bold+markdown.Cyan
		}
		gap := strings.Repeat(" ", width-ansi.StringWidth(c.word)+2)
		lines = append(lines, page.Paint(style, mark+c.word)+gap+page.Paint(markdown.Dim, c.about))
	}
	if more := len(all) - first - len(shown); more > 0 {
		lines = append(lines, page.Paint(markdown.Dim, fmt.Sprintf("  and %d more", more)))
	}
	return lines
}
