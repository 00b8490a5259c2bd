package markdown_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/cmd/internal/chat/markdown"
)

func TestRender(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"nothing", "", ""},
		{"paragraphs", "one two three four five six seven\n\neight\nnine", "one two three four five\nsix seven\n\neight\nnine"},
		{"heading", "Title\n=====\n### Part", "# Title\n\n### Part"},
		{"emphasis", "*a* **b** `c*d*` ~~e~~", "a b `c*d*` ~~e~~"},
		{"escapes", `\*a\* &amp; ` + "`\\* &amp;`", "*a* & `\\* &amp;`"},
		{"list", "- one two three four five six\n  - inner\n- [x] done\n-", "• one two three four\n  five six\n  • inner\n• [x] done\n•"},
		{"numbers", "9. a\n\n10. b", " 9. a\n\n10. b"},
		{"quote", "> one two three four five six\n>\n> - item", "│ one two three four\n│ five six\n│\n│ • item"},
		{"code", "```go\nif a {\n\tb  *c*\n}\n```", "  if a {\n      b  *c*\n  }"},
		{"long code", "    0123456789012345678901234", "  0123456789012345678901\n  234"},
		{"open fence", "```\na", "  a"},
		{"links", "[a](http://b) <http://c>", "a (http://b) http://c"},
		{"reference", "[r]: http://b\n\n[a][r]", "a (http://b)"},
		{"html", "<div>\nx\n</div>\n\nVec<T> a<br>b", "<div>\nx\n</div>\n\nVec<T> a\nb"},
		{"rule", "---", strings.Repeat("─", 24)},
		{"wide", strings.Repeat("語", 13), strings.Repeat("語", 12) + "\n語"},
		{"controls", "a\x1b[2Jb &#27;c \u202e", "a␛[2Jb ␛c \ufffd"},
		{"table", "a|n\n-|-:\n林檎|1\nb|22", "a    │  n\n─────┼───\n林檎 │  1\nb    │ 22"},
		{"squeezed table", "a|b\n-|-\nx|one two three four five", "a │ b\n──┼─────────────────────\nx │ one two three four\n  │ five"},
		{"records", "a|b|c\n-|-|-\nfirst cell|second cell|third cell\n1|2|3", "a: first cell\nb: second cell\nc: third cell\n\na: 1\nb: 2\nc: 3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strings.Join(markdown.Page{Width: 24}.Render(c.text), "\n"); got != c.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
		})
	}
}

func TestEachLineCarriesItsStyle(t *testing.T) {
	got := markdown.Page{Width: 12, Color: true}.Render("**one two three *four*** `x`")
	want := []string{"\x1b[1mone two\x1b[m", "\x1b[1mthree \x1b[m\x1b[1;3mfour\x1b[m \x1b[36mx\x1b[m"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTailOfALongCodeBlockIsStillCode(t *testing.T) {
	got := markdown.Page{Width: 40}.Tail("```\n"+strings.Repeat("# *a*\n", 10_000)+"end", 2)
	if want := []string{"  # *a*", "  end"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEndlessParagraphIsOnlyWrapped(t *testing.T) {
	if got := (markdown.Page{Width: 12}).Render(strings.Repeat("**a** [b](  ", 100_000)); got[0] != "**a** [b](" {
		t.Errorf("it begins with %q", got[0])
	}
}

func TestAnyTextFitsAndStaysText(t *testing.T) {
	pieces := []string{
		"word", "long-hyphenated-word", " ", "  ", "\t", "\n", "\n\n", "# ", "- ", "1. ", "> ", "*", "**", "`", "```", "~~", "|", "\n-|-\n",
		"[", "](", ")", "<", ">", "語語", "🎉", "\x1b]0;", "&#27;", "&#13;", "\r", "\xff",
	}
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	rapid.Check(t, func(t *rapid.T) {
		page := markdown.Page{Width: rapid.IntRange(12, 60).Draw(t, "width"), Color: rapid.Bool().Draw(t, "color")}
		for _, line := range page.Render(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 20, 200).Draw(t, "text"), "")) {
			if page.Color {
				line = styles.ReplaceAllString(line, "")
			}
			if ansi.StringWidth(line) > page.Width || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("%q is too wide, or is not plain text", line)
			}
		}
	})
}

func BenchmarkRenderMegabyte(b *testing.B) {
	for _, unit := range []string{"Some **bold** words and `code`.\n\n- an item\n\n", "x", "a|b\n-|-\n", "> ", "*a_ ", "[a]("} {
		text := strings.Repeat(strings.Repeat(unit, 4000/len(unit))+"\n\n", 256) // the longest runs that are parsed
		b.Run(fmt.Sprintf("%.8q", unit), func(b *testing.B) {
			for b.Loop() {
				markdown.Page{Width: 100, Color: true}.Render(text)
			}
		})
	}
}
