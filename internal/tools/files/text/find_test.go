package text

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func edited(text, quote, replacement string) (string, error) {
	change, err := Plan(text, quote, replacement, false)
	if err != nil || change.Indexes == nil {
		return "no match", err
	}
	doc, _ := Parse([]byte(text))
	return doc.Replace(change.Indexes, change.From, change.To).Text, nil
}

func TestEditKeepsTheFilesStyle(t *testing.T) {
	for name, c := range map[string]struct{ text, quote, replacement, want string }{
		"spaces for tabs": {
			"f {\n\tif x {\n\t\ty()\n\t}\n}\n", "    if x {\n        y()\n    }", "    if x {\n        for {\n            z()\n        }\n    }",
			"f {\n\tif x {\n\t\tfor {\n\t\t\tz()\n\t\t}\n\t}\n}\n",
		},
		"no indentation":     {"class A:\n    def f():\n        a\n", "def f():\n    a\n", "def f():\n    b\n\ndef g():\n    c\n", "class A:\n    def f():\n        b\n\n    def g():\n        c\n"},
		"first line trimmed": {"    if x: \n        y\n", "if x:\n        y", "if x:\n        y\n    z", "    if x: \n        y\n    z\n"},
		"indented in full":   {"\t\tx  = 1\n", "x = 1", "x = 1\n\t\ty = 2", "no match"},
		"nested or level":    {"s:\n  - run:  make\n", "- run: make", "- run: make\n  shell: sh", "no match"},
		"nested, then level": {"f:\n    x(“a”)\n", `x("a")`, "if a:\n    b\ny = 2", "f:\n    if a:\n        b\n    y = 2\n"},
		"within Chinese":     {"请点击“保存”按钮继续\n", `点击"保存"按钮`, `点击"退出"按钮`, "请点击“退出”按钮继续\n"},
		"within guillemets":  {"«it’s fine»\n", "it's fine", "it's good", "«it’s good»\n"},
		"part of a name":     {"max_x  = 10\n", "x = 1", "x = 5", "no match"},
		"two for four":       {"def f():\n    a\n", "def f():\n  a", "def f():\n  if b:\n    a", "def f():\n    if b:\n        a\n"},
		"outdent":            {"a\n\tb\n\t\tc\n", "        c\n", "        c\n    d\n", "a\n\tb\n\t\tc\n\td\n"},
		"curly quotes":       {"Press “Save” or “Quit” — now…\n", `"Save" or "Quit" - now...`, `"Store" or "Leave" - soon...`, "Press “Store” or “Leave” — soon…\n"},
		"curled by model":    {"say(\"a\")\n", "say(“a”)", "say(“a”, “b”)", "say(\"a\", \"b\")\n"},
		"aligned":            {"a   = 1\nbcd = 2\n", "a = 1", "a = 3", "a   = 3\nbcd = 2\n"},
		"no-break space":     {"10\u00a0kg of x\n", "10 kg of x", "10 kg of y", "10\u00a0kg of y\n"},
		"blank lines":        {"a\n  \n\nb\n", "a\nb", "a\nc", "a\n  \n\nc\n"},
		"deleted line":       {"a\n\tb \nc\n", "  b\n", "", "a\nc\n"},
		"no last newline":    {"a\n\tb", "  b\n", "  c\n", "a\n\tc"},
		"part of a number":   {"x  = 10\n", "x = 1\n", "x = 2\n", "no match"},
		"other nesting":      {"if a:\n    b\nc\n", "if a:\n  b\n  c", "if a:\n  d\n  c", "no match"},
		"other word":         {"return a + b\n", "return a - b", "return 0", "no match"},
		"no space at all":    {"a b\n", "ab", "c", "no match"},
	} {
		if got, err := edited(c.text, c.quote, c.replacement); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestLooseMatchMustBeTheOnlyOne(t *testing.T) {
	_, err := Plan("\tx  = 1\n\ny\tx =  1\n", "x = 1", "x = 2", true)
	if many, _ := errors.AsType[AmbiguousError](err); many != (AmbiguousError{2, 1, 3}) {
		t.Errorf("got %#v", err)
	}
}

func TestNearest(t *testing.T) {
	lines, first := Nearest("def add(a, b):\n  return a + b\ndef sub(a, b):\n  return a + b\n", "def sub(x, b):\n  return a - b")
	if first != 3 || !slices.Equal(lines, []string{"def sub(a, b):", "  return a + b"}) {
		t.Errorf("got %q at %d", lines, first)
	}
}

// A forgiven edit differs from what was asked for in nothing but white space and punctuation.
func FuzzPlan(f *testing.F) {
	f.Add("a\n\tb “c”…\n", "  b \"c\"...\n", "  d\n    \"c\"\n")
	f.Fuzz(func(t *testing.T, text, quote, replacement string) {
		if quote == "" || !utf8.ValidString(text+" "+quote+" "+replacement) {
			return
		}
		Nearest(text, quote)
		change, err := Plan(text, quote, replacement, false)
		if err != nil || change.Indexes == nil {
			return
		}
		plain := func(s string) string { return strings.TrimSpace(Plain(s)) }
		if !strings.HasPrefix(text[change.Indexes[0]:], change.From) || plain(change.From) != plain(quote) || plain(change.To) != plain(replacement) {
			t.Fatalf("%+v", change)
		}
	})
}

func TestAStrayByteDoesNotGarbleUTF8(t *testing.T) {
	if got := Decode([]byte(strings.Repeat("x", 2000) + "café über \xff")); !strings.HasSuffix(string(got), "café über \uFFFD") {
		t.Errorf("got %q", got[2000:])
	}
}
