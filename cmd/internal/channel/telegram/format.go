package telegram

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-telegram/bot/models"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

// maxEntities is where Telegram stops applying them.
const maxEntities = 100

// formatted is text with its styles beside it. It has no markup, so nothing in it can be taken for any.
type formatted struct {
	strings.Builder
	units    int
	entities []models.MessageEntity
}

type style = models.MessageEntityType

var (
	heading = regexp.MustCompile(`^#{1,6} +`)
	// mention is wider than what Telegram makes a notification of.
	mention = regexp.MustCompile(`\B@\w+`)
)

// format lays Markdown out line by line, so that lists and spacing stay as they were written. Apart from the speaker's
// name, the text never grows.
func format(speaker, markdown string) *formatted {
	f := &formatted{}
	if speaker != "" {
		f.prose(speaker+":", models.MessageEntityTypeBold)
		f.write("\n")
	}
	inline := parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 0), util.Prioritized(parser.NewLinkParser(), 1),
			util.Prioritized(parser.NewEmphasisParser(), 2), util.Prioritized(extension.NewStrikethroughParser(), 3)),
	)
	for lines := strings.Split(markdown, "\n"); len(lines) > 0; {
		taken := 1
		if fence := channel.Fence("").After(lines[0]); fence != "" {
			taken = 1 + count(lines[1:], func(line string) bool { return fence.After(line) != "" })
			f.block(lines[1:taken], fence.Language())
			taken = min(taken+1, len(lines))
		} else if rows := count(lines, func(line string) bool { return strings.HasPrefix(line, "|") }); rows > 1 {
			f.block(lines[:rows], "")
			taken = rows
		} else {
			f.line(inline, lines[0])
		}
		if lines = lines[taken:]; len(lines) > 0 {
			f.write("\n")
		}
	}
	return f
}

// count returns how many lines match from the start.
func count(lines []string, match func(string) bool) (n int) {
	for n < len(lines) && match(lines[n]) {
		n++
	}
	return n
}

func (f *formatted) block(lines []string, language string) {
	if code := strings.Join(lines, "\n"); code != "" {
		f.write(code, models.MessageEntityTypePre)
		f.entities[len(f.entities)-1].Language = language
	}
}

func (f *formatted) line(inline parser.Parser, line string) {
	var styles []style
	if marks := heading.FindString(line); marks != "" {
		line, styles = line[len(marks):], []style{models.MessageEntityTypeBold}
	}
	source := []byte(strings.TrimLeft(line, " \t"))
	f.write(line[:len(line)-len(source)])
	var run strings.Builder // the parser cuts text at every mark, also in the middle of a mention
	var current []style
	flush := func() { f.prose(run.String(), current...); run.Reset() }
	add := func(text string, styles []style) {
		if !slices.Equal(styles, current) {
			flush()
			current = styles
		}
		run.WriteString(text)
	}
	spans(inline.Parse(text.NewReader(source)), source, styles, add)
	flush()
}

func spans(parent ast.Node, source []byte, styles []style, add func(string, []style)) {
	with := func(s style) []style {
		if slices.Contains(styles, s) {
			return styles
		}
		return append(slices.Clip(styles), s)
	}
	link := func(n ast.Node, address []byte) { // the address is shown, so that a label cannot pass for another place
		spans(n, source, styles, add)
		add(" ("+string(address)+")", styles)
	}
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			value := n.Value(source)
			if !n.IsRaw() {
				value = util.UnescapePunctuations(value)
			}
			add(string(value), styles)
		case *ast.CodeSpan:
			spans(n, source, []style{models.MessageEntityTypeCode}, add) // it cannot be inside another style
		case *ast.Emphasis:
			spans(n, source, with([]style{models.MessageEntityTypeItalic, models.MessageEntityTypeBold}[n.Level-1]), add)
		case *east.Strikethrough:
			spans(n, source, with(models.MessageEntityTypeStrikethrough), add)
		case *ast.Link:
			link(n, n.Destination)
		case *ast.Image:
			link(n, n.Destination)
		default:
			spans(n, source, styles, add)
		}
	}
}

// prose sets each mention as code, where it notifies nobody.
func (f *formatted) prose(text string, styles ...style) {
	from := 0
	if !slices.Contains(styles, models.MessageEntityTypeCode) {
		for _, at := range mention.FindAllStringIndex(text, -1) {
			f.write(text[from:at[0]], styles...)
			f.write(text[at[0]:at[1]], models.MessageEntityTypeCode)
			from = at[1]
		}
		if rest, split := strings.CutSuffix(text[from:], "@"); split { // a name may follow in another style
			f.write(rest, styles...)
			text, from, styles = "@", 0, []style{models.MessageEntityTypeCode}
		}
	}
	f.write(text[from:], styles...)
}

func (f *formatted) write(text string, styles ...style) {
	length := channel.Units(text)
	for _, s := range styles {
		if length > 0 {
			f.entities = append(f.entities, models.MessageEntity{Type: s, Offset: f.units, Length: length})
		}
	}
	f.WriteString(text)
	f.units += length
}

// plain is the text for when no style can be used. A wide at sign stands in where one would mention somebody.
func (f *formatted) plain() string {
	return mention.ReplaceAllStringFunc(f.String(), func(name string) string { return "＠" + name[1:] })
}
