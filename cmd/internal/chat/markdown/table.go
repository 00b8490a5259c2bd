package markdown

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	east "github.com/yuin/goldmark/extension/ast"
)

// narrowestColumn is the least that a column is squeezed to. Past it, a table is shown as records.
const narrowestColumn = 10

func (w *writer) table(table *east.Table) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row, style := table.FirstChild(), Bold; row != nil; row, style = row.NextSibling(), "" {
		cells := make([]string, len(widths))
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = w.inline(cell, style)
			widths[i] = max(widths[i], lipgloss.Width(cells[i]))
		}
		rows = append(rows, cells)
	}
	if !squeeze(widths, w.Width-3*(len(widths)-1)) {
		w.records(rows[0], rows[min(1, len(rows)-1):])
		return
	}
	var rule []string
	for _, width := range widths {
		rule = append(rule, strings.Repeat("─", width))
	}
	w.row(rows[0], widths, table.Alignments)
	w.write(w.Paint(Dim, strings.Join(rule, "─┼─")))
	for _, cells := range rows[1:] {
		w.row(cells, widths, table.Alignments)
	}
}

// squeeze narrows the widest columns until all fit in room, and reports whether they do.
func squeeze(widths []int, room int) bool {
	for most := min(slices.Max(widths), room); ; most-- {
		total := 0
		for i := range widths {
			widths[i] = min(widths[i], most)
			total += widths[i]
		}
		if total <= room || most <= narrowestColumn {
			return total <= room && room > 0
		}
	}
}

func (w *writer) row(cells []string, widths []int, alignments []east.Alignment) {
	wrapped, height := make([][]string, len(cells)), 0
	for i, cell := range cells {
		wrapped[i] = Page{Width: widths[i]}.Wrap(cell)
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		parts := make([]string, len(cells))
		for i, lines := range wrapped {
			if y < len(lines) {
				parts[i] = lines[y]
			}
			parts[i] = align(parts[i], widths[i], alignments[i])
		}
		w.write(strings.Join(parts, " "+w.Paint(Dim, "│")+" "))
	}
}

func align(text string, width int, alignment east.Alignment) string {
	spare, left := max(width-ansi.StringWidth(text), 0), 0
	switch alignment {
	case east.AlignRight:
		left = spare
	case east.AlignCenter:
		left = spare / 2
	}
	return strings.Repeat(" ", left) + text + strings.Repeat(" ", spare-left)
}

func (w *writer) records(heading []string, rows [][]string) {
	for y, cells := range rows {
		if y > 0 {
			w.write("")
		}
		for i, cell := range cells {
			if cell != "" {
				w.write(w.Wrap(heading[i] + ": " + cell)...)
			}
		}
	}
}
