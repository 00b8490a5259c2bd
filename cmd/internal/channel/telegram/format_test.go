package telegram

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

func TestFormat(t *testing.T) {
	for markdown, want := range map[string]string{
		"😀 **bold _both_** ~~gone~~":    "😀 bold both gone |bold:bold |bold:both|italic:both|strikethrough:gone",
		"## Title\n\n  - a `*b*`":       "Title\n\n  - a *b* |bold:Title|code:*b*",
		"```go\nx := <b>\n```\nafter":   "x := <b>\nafter |pre:x := <b>",
		"|a|b|\n|-|-|":                  "|a|b|\n|-|-| |pre:|a|b|\n|-|-|",
		"[me](tg://user?id=1) <i>&amp;": "me (tg://user?id=1) <i>&amp; ",
		"@some_one, a@b.org, 2 * 3":     "@some_one, a@b.org, 2 * 3 |code:@some_one",
		"@**someone**":                  "@someone |code:@|bold:someone",
	} {
		f := format("", markdown)
		got, units := f.String()+" ", utf16.Encode([]rune(f.String()))
		for _, e := range f.entities {
			got += fmt.Sprintf("|%s:%s", e.Type, string(utf16.Decode(units[e.Offset:e.Offset+e.Length])))
		}
		if got != want {
			t.Errorf("%q gave %q", markdown, got)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("# **a** _b_ `c` [d](e) ![f](<g>) @someone\n```go\n😀\n```\n|a|\n|b|\n~~\\*~~")
	f.Fuzz(func(t *testing.T, markdown string) {
		markdown = strings.ToValidUTF8(markdown[:min(len(markdown), 4096)], "")
		text := format("", markdown)
		size := channel.Units(text.String())
		if size > channel.Units(markdown) || channel.Units(text.plain()) != size || !utf8.ValidString(text.String()) {
			t.Fatalf("%q became %q", markdown, text)
		}
		for _, e := range text.entities {
			if e.Length <= 0 || e.Offset+e.Length > size {
				t.Fatalf("%+v is outside %q", e, text)
			}
		}
	})
}
