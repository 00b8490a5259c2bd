package web

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Without these bounds a small page could make Markdown of any size.
const (
	maxIndents = 16 // of lists, items and quotes within each other
	maxColumns = 40 // of a table
)

// markdown converts a page's main content, under its title and address.
func markdown(ctx context.Context, page string, address *url.URL) (string, error) {
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return "", err
	}
	heading := "URL: " + address.Redacted() + "\n\n"
	if title := first(root, atom.Title); title != nil && title.FirstChild != nil {
		heading = "Title: " + oneLine(title.FirstChild.Data) + "\n" + heading
	}
	if element := first(root, atom.Base); element != nil {
		if named, err := address.Parse(attribute(element, "href")); err == nil {
			address = named
		}
	}
	t := tidier{base: address, room: 2 * maxResult}
	if main := first(root, atom.Main); main != nil && main.FirstChild != nil {
		root = main
	}
	t.tidy(root, 0)
	text, err := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithHeaderPromotion(true)),
	)).ConvertNode(root, converter.WithContext(ctx))
	if err != nil || len(text) == 0 {
		return "", err
	}
	if t.room < 0 {
		text = append(text, cutNotice...)
	}
	return heading + string(text), nil
}

// A tidier takes out of a page what is not content, and what could not fit in a result.
type tidier struct {
	base *url.URL
	room int // a rough count of the bytes that may still be kept
}

func (t *tidier) tidy(parent *html.Node, indents int) {
	columns := 0
	for _, n := range slices.Collect(parent.ChildNodes()) {
		depth := indents
		switch n.DataAtom {
		case atom.Td, atom.Th:
			columns++
		case atom.Blockquote, atom.Ul, atom.Ol, atom.Li:
			if depth++; depth > maxIndents {
				n.DataAtom, n.Data = atom.Div, "div"
			}
		}
		if t.room < 0 || columns > maxColumns || clutter(n) {
			parent.RemoveChild(n)
			continue
		}
		t.room -= len(strings.TrimSpace(n.Data)) + 1
		for i, a := range n.Attr {
			n.Attr[i].Val = t.value(a)
		}
		t.tidy(n, depth)
	}
}

// value makes a link absolute, and drops embedded data and outsize spans.
func (t *tidier) value(a html.Attribute) string {
	switch a.Key {
	case "href", "src":
		link, err := t.base.Parse(strings.TrimSpace(a.Val))
		if err != nil || link.Scheme == "data" || link.Scheme == "javascript" {
			return ""
		}
		link.User = nil
		absolute := link.String()
		t.room -= len(absolute)
		return absolute
	case "colspan", "rowspan":
		if len(a.Val) > 1 {
			return ""
		}
	}
	return a.Val
}

func clutter(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Head, atom.Script, atom.Style, atom.Template, atom.Svg, atom.Nav, atom.Footer, atom.Dialog, atom.Select:
		return true
	}
	return n.Type == html.CommentNode || attribute(n, "role") == "navigation"
}

func first(root *html.Node, element atom.Atom) *html.Node {
	for n := range root.Descendants() {
		if n.DataAtom == element && n.Namespace == "" {
			return n
		}
	}
	return nil
}

func attribute(n *html.Node, key string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(clip(text, 1000)), " ") }
