package gateway

import (
	"html"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	ghtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/aetheel/aetheel/cmd/internal/show"
)

var markdown = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // a style would break the page's policy
			extension.Strikethrough, extension.TaskList, extension.Linkify,
		),
		goldmark.WithRendererOptions(ghtml.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(inert{}, 0))),
	)
})

// render turns a model's Markdown into HTML that runs nothing and loads nothing.
func render(text string) string {
	if text = show.Clean(text); text == "" { // as most events are
		return ""
	}
	var out strings.Builder
	if !show.Parsable(text) || markdown().Convert([]byte(text), &out) != nil {
		return "<pre>" + html.EscapeString(text) + "</pre>"
	}
	return out.String()
}

// inert shows HTML as the text that it is, and an image as a link to it. Links lead only to the web and to mail.
type inert struct{}

func (inert) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindRawHTML, ast.KindHTMLBlock, ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		r.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			before, after := around(source, node)
			if !entering {
				before = after
			}
			_, err := w.WriteString(before)
			return ast.WalkContinue, err
		})
	}
}

// around returns what goes before and after a node's children.
func around(source []byte, node ast.Node) (before, after string) {
	switch n := node.(type) {
	case *ast.RawHTML:
		return html.EscapeString(string(n.Segments.Value(source))), ""
	case *ast.HTMLBlock:
		text := string(n.Lines().Value(source))
		if n.HasClosure() {
			text += string(n.ClosureLine.Value(source))
		}
		return "<pre>" + html.EscapeString(text), "</pre>\n"
	case *ast.Link:
		return anchor(string(util.URLEscape(n.Destination, true)))
	case *ast.Image:
		before, after = anchor(string(util.URLEscape(n.Destination, true)))
		return before + "[image] ", after
	case *ast.AutoLink:
		before, after = anchor(string(n.URL(source)))
		return before + html.EscapeString(string(n.Label(source))), after
	}
	return "", ""
}

func anchor(address string) (open, shut string) {
	if u, err := url.Parse(address); err != nil || !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) {
		return "", ""
	}
	address = html.EscapeString(address)
	return `<a href="` + address + `" title="` + address + `" target="_blank" rel="noopener noreferrer">`, "</a>"
}
