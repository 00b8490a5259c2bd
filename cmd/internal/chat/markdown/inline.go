package markdown

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"
)

// inline paints what is inside a paragraph, a heading or a cell.
func (w *writer) inline(parent ast.Node, style Style) string {
	var out strings.Builder
	w.spans(&out, parent, style)
	return out.String()
}

func (w *writer) spans(out *strings.Builder, parent ast.Node, style Style) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			out.WriteString(w.Paint(style, w.text(n)))
			if n.SoftLineBreak() || n.HardLineBreak() { // in a chat, a new line is meant as one
				out.WriteByte('\n')
			}
		case *ast.CodeSpan:
			w.marked(out, "`", n, style.with(Cyan))
		case *ast.Emphasis:
			w.spans(out, n, style.with([]Style{Italic, Bold}[n.Level-1]))
		case *east.Strikethrough:
			w.marked(out, "~~", n, style.with(Struck))
		case *ast.Link:
			w.link(out, n, style, unescape(n.Destination))
		case *ast.Image:
			w.link(out, n, style, unescape(n.Destination))
		case *ast.AutoLink:
			out.WriteString(w.Paint(style.with(Underline), string(n.Label(w.source))))
		case *ast.RawHTML:
			tag := string(n.Segments.Value(w.source))
			if strings.Trim(tag, "</ >") == "br" {
				tag = "\n"
			}
			out.WriteString(w.Paint(style, tag))
		case *east.TaskCheckBox:
			out.WriteString(map[bool]string{false: "[ ] ", true: "[x] "}[n.IsChecked])
		}
	}
}

func (s Style) with(other Style) Style {
	if strings.Contains(string(s)+";", string(other)+";") {
		return s
	}
	return s + other
}

func (w *writer) text(n *ast.Text) string {
	if n.IsRaw() {
		return strings.ReplaceAll(string(n.Value(w.source)), "\n", " ")
	}
	return unescape(n.Value(w.source))
}

func unescape(text []byte) string {
	return string(util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(text))))
}

func (w *writer) marked(out *strings.Builder, mark string, n ast.Node, style Style) {
	out.WriteString(w.unlessColor(mark))
	w.spans(out, n, style)
	out.WriteString(w.unlessColor(mark))
}

// link always shows the address, so that a label cannot pass for another place.
func (w *writer) link(out *strings.Builder, n ast.Node, style Style, address string) {
	label := w.inline(n, style.with(Underline))
	out.WriteString(label)
	if address != "" && ansi.Strip(label) != address {
		out.WriteString(w.Paint(Dim, " ("+address+")"))
	}
}
