// Package markdown lays Markdown out for a terminal. Whatever the text holds, the only escape codes in the result
// are the package's own.
package markdown

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/aetheel/aetheel/cmd/internal/show"
)

// A Page is where text is laid out. Without Color, there are no escape codes at all.
type Page struct {
	Width int
	Color bool
}

// A Style is the parameters of an ANSI graphics code. Styles add up with +.
type Style string

// The styles use the terminal's own palette, so they suit light and dark themes alike.
const (
	Bold      Style = ";1"
	Dim       Style = ";2"
	Italic    Style = ";3"
	Underline Style = ";4"
	Struck    Style = ";9"
	Red       Style = ";31"
	Green     Style = ";32"
	Yellow    Style = ";33"
	Magenta   Style = ";35"
	Cyan      Style = ";36"
)

const (
	// narrowest is the width at which nested blocks stop being indented.
	narrowest = 12
	// tailBytes fill any screen.
	tailBytes = 16 << 10
)

// Paint makes text safe to print, and styles it.
func (p Page) Paint(style Style, text string) string {
	text = strings.ReplaceAll(show.Clean(text), "\t", "    ")
	if !p.Color || style == "" || text == "" {
		return text
	}
	return "\x1b[" + string(style[1:]) + "m" + text + ansi.ResetStyle
}

// Wrap breaks painted text into lines between words. Each line carries its own styles.
func (p Page) Wrap(painted string) []string {
	var out strings.Builder
	width, styled := max(p.Width, 2), lipgloss.NewWrapWriter(&out)
	fmt.Fprint(styled, ansi.Hardwrap(ansi.Wrap(painted, width, ""), width, true)) // ansi.Wrap overshoots at some hyphens
	styled.Close()
	return strings.Split(out.String(), "\n")
}

// Verbatim paints text and breaks it only at the edge, so that every space in it is kept.
func (p Page) Verbatim(style Style, text string) []string {
	lines := strings.Split(ansi.Hardwrap(p.Paint("", text), max(p.Width, 2), true), "\n")
	for i, line := range lines {
		lines[i] = p.Paint(style, line)
	}
	return lines
}

// Render returns lines that are no wider than the page. A text that runs on for too long is only wrapped.
func (p Page) Render(markdown string) []string {
	markdown = show.Clean(markdown)
	if !show.Parsable(markdown) {
		return p.Wrap(p.Paint("", markdown))
	}
	w := writer{Page: p, source: []byte(markdown)}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Parser()
	w.blocks(parser.Parse(text.NewReader(w.source)), true)
	return w.lines
}

// Tail returns the last lines of a text that is still growing, and lays out little more than those.
func (p Page) Tail(markdown string, rows int) []string {
	if cut := len(markdown) - tailBytes; cut > 0 {
		before := markdown[:cut]
		markdown = strings.ToValidUTF8(markdown[cut:], "")
		if strings.Count("\n"+before, "\n```")%2 == 1 {
			markdown = "```\n" + markdown
		}
	}
	lines := p.Render(markdown)
	return lines[max(len(lines)-rows, 0):]
}

// A writer's Width is what is left beside its margins: first for the next line, and rest for those after it.
type writer struct {
	Page
	source      []byte
	lines       []string
	first, rest string
}

func (w *writer) write(lines ...string) {
	for _, line := range lines {
		w.lines, w.first = append(w.lines, strings.TrimRight(w.first+line, " ")), w.rest
	}
}

// indent widens the margins, by two strings of one width, while body runs.
func (w *writer) indent(first, rest string, body func()) {
	width, outer, written := w.Width, w.rest, len(w.lines)
	if left := width - ansi.StringWidth(first); left >= narrowest {
		w.Width, w.first, w.rest = left, w.first+first, w.rest+rest
	}
	if body(); len(w.lines) == written {
		w.write("")
	}
	w.Width, w.first, w.rest = width, outer, outer
}

func (w *writer) blocks(parent ast.Node, spaced bool) {
	start := len(w.lines)
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if n.Kind() == ast.KindLinkReferenceDefinition {
			continue
		}
		if spaced && len(w.lines) > start {
			w.write("")
		}
		w.block(n)
	}
}

func (w *writer) block(node ast.Node) {
	switch n := node.(type) {
	case *ast.Heading:
		style := Bold
		if n.Level <= 2 {
			style += Magenta
		}
		w.write(w.Wrap(w.unlessColor(strings.Repeat("#", n.Level)+" ") + w.inline(n, style))...)
	case *ast.Blockquote:
		bar := w.Paint(Dim, "│") + " "
		w.indent(bar, bar, func() { w.blocks(n, true) })
	case *ast.List:
		w.list(n)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		w.indent("  ", "  ", func() { w.write(w.Verbatim(Cyan, w.literal(n))...) })
	case *ast.HTMLBlock:
		w.write(w.Verbatim("", w.literal(n))...)
		if n.HasClosure() {
			w.write(w.Verbatim("", strings.TrimSuffix(string(n.ClosureLine.Value(w.source)), "\n"))...)
		}
	case *ast.ThematicBreak:
		w.write(w.Paint(Dim, strings.Repeat("─", min(w.Width, 40))))
	case *east.Table:
		w.table(n)
	default:
		w.write(w.Wrap(w.inline(n, ""))...)
	}
}

func (w *writer) list(list *ast.List) {
	number, digits := list.Start, len(fmt.Sprint(list.Start+list.ChildCount()-1))
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		if !list.IsTight && item != list.FirstChild() {
			w.write("")
		}
		mark := "• "
		if list.IsOrdered() {
			mark = fmt.Sprintf("%*d. ", digits, number)
		}
		w.indent(mark, strings.Repeat(" ", ansi.StringWidth(mark)), func() { w.blocks(item, !list.IsTight) })
	}
}

func (w *writer) literal(n ast.Node) string {
	return strings.TrimSuffix(string(n.Lines().Value(w.source)), "\n")
}

// unlessColor keeps a mark whose meaning a style would otherwise carry.
func (p Page) unlessColor(mark string) string {
	if p.Color {
		return ""
	}
	return mark
}
