package channel

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"word ", "a line\n", "😀", "👨‍👩‍👧‍👦", "\u0301", "```go\ncode\n", "```\nx\n```\n", "~~~~\n```\n~~~\n", "\n", "`", "🇩🇪 "} {
		f.Add(seed, uint8(200), uint8(0))
	}
	f.Fuzz(func(t *testing.T, seed string, times, spare uint8) {
		text, limit := strings.Repeat(strings.ToValidUTF8(seed[:min(len(seed), 512)], "?"), int(times)), 128+int(spare)
		rest, open := text, Fence("")
		for _, p := range split(text, limit) {
			message := p.String()
			if Units(message) > limit || !utf8.ValidString(message) || strings.TrimSpace(message) == "" {
				t.Fatalf("%q is not a message of at most %d units", message, limit)
			}
			skipped, after, found := strings.Cut(rest, p.body)
			if !found || strings.TrimSpace(skipped) != "" || p.before != open {
				t.Fatalf("%q does not come next in %q", p.body, rest)
			}
			rest, open = after, p.after
			if open != "" && open.After(message[strings.LastIndex(message, "\n")+1:]) != "" {
				t.Fatalf("%q leaves its block open", message)
			}
		}
		if strings.TrimSpace(rest) != "" {
			t.Fatalf("%q is lost", rest)
		}
	})
}

func TestSplitKeepsWhatBelongsTogether(t *testing.T) {
	for _, whole := range []string{"👨‍👩‍👧‍👦", "🇩🇪", "e\u0301", "several ", "a whole line\n"} {
		for _, p := range split(strings.Repeat(whole, 500), 301) {
			if strings.ReplaceAll(p.body, whole, "") != "" {
				t.Errorf("%q is cut in %q", whole, p.body)
			}
		}
	}
	for _, p := range split("```go\n"+strings.Repeat("code\n", 200)+"```", 300) {
		if text := p.String(); !strings.HasPrefix(text, "```go\ncode") || !strings.HasSuffix(text, "code\n```") {
			t.Errorf("%q is not a block of its own", text)
		}
	}
}

func TestVerbatimCannotBeLeft(t *testing.T) {
	if text := verbatim("a\n```\n||hidden||\n`````"); strings.Count(text, "```") != 2 {
		t.Errorf("%q", text)
	}
}
