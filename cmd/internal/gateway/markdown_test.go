package gateway

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func FuzzRenderIsInert(f *testing.F) {
	for _, seed := range []string{
		"<script>go()</script>", "a <img src=x onerror=go()> b", "<!-- open", "<textarea>\n<b>\n</textarea>", "[a](javascript:go())",
		"[a](JaVa&#x53;cript:go())", "<javascript:go()>", "![a](https://example.com/a.png)", "[a](/api/session)", "[a](//example.com)",
		`[a](https://example.com/"onclick="go())`, "```\"><b>\nx\n```", "|a|\n|:-:|\n|b|", "- [x] done", "[a]: data:text/html,x\n\n[a]",
		"[![a](https://example.com/a)](https://example.com/b)", strings.Repeat("[", 70_000) + "<b>",
	} {
		f.Add(seed)
	}
	tags := strings.Fields("p br hr h1 h2 h3 h4 h5 h6 em strong del code pre blockquote ul ol li a table thead tbody tr th td input")
	attributes := strings.Fields("href title target rel class align start checked disabled type")
	f.Fuzz(func(t *testing.T, text string) {
		for tokens := html.NewTokenizer(strings.NewReader(render(text))); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken && !slices.Contains(tags, token.Data) {
				t.Errorf("made %v", token)
			}
			for _, a := range token.Attr {
				scheme, _, _ := strings.Cut(strings.ToLower(a.Val), ":")
				if !slices.Contains(attributes, a.Key) || a.Key == "href" && !slices.Contains([]string{"http", "https", "mailto"}, scheme) {
					t.Errorf("made %v", token)
				}
			}
		}
	})
}

func TestRenderLosesNoText(t *testing.T) {
	for text, want := range map[string]string{
		"Use List<T> here":                 "Use List&lt;T&gt; here",
		"<script>\ngo()\n</script>":        "&lt;script&gt;\ngo()\n&lt;/script&gt;",
		"![a cat](https://example.com/c)":  `href="https://example.com/c"`,
		"[the file](cart/total.go)":        "the file",
		"see https://example.com/?a=1&b=2": `>https://example.com/?a=1&amp;b=2</a>`,
	} {
		has(t, render(text), want)
	}
}
