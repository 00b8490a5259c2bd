package chat

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func testHistory(t *testing.T, home string) *history {
	t.Helper()
	h, err := loadHistory(home)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func testEditor(t *testing.T) *editor {
	words := map[source][]candidate{
		agents: {{word: "coder"}, {word: "designer"}}, patterns: {{word: "parallel"}}, tasks: {{word: "t1-1"}}, forks: {{word: "t1-2"}},
		conversations: {{word: "idea"}},
	}
	return newEditor(testHistory(t, t.TempDir()), func(from source) []candidate { return words[from] })
}

func TestTab(t *testing.T) {
	for keys, want := range map[string]string{
		"/q\t": "/quit ", "/te\t": "/team ", "/te\t\t\t": "/team status ", "/team ru\t\tc\t,d\t": "/team run parallel coder,designer",
		"@D\t": "@designer ", "/delegate c\t": "/delegate coder ", "/delegate coder c\t": "/delegate coder c",
		"/cancel \t": "/cancel t1-1 ", "/fork diff \t": "/fork diff t1-2 ", "/resume \t": "/resume idea ",
		"/branch m\t\t": "/branch merge idea ", "/branch --a\td\t": "/branch --agent designer ", "ask @d\t": "ask @d",
	} {
		e := testEditor(t)
		for _, r := range keys {
			key := tea.KeyPressMsg{Code: r}
			if r != '\t' {
				key.Text = string(r)
			}
			e.press(key)
		}
		if e.text() != want {
			t.Errorf("%q gives %q, want %q", keys, e.text(), want)
		}
	}
}

func TestPastesAreKeptWhole(t *testing.T) {
	for _, text := range []string{"a\nb", "all:\n\tgo build\n", strings.Repeat("a line\n", 100_000)} {
		e := testEditor(t)
		e.paste("see ")
		e.paste(strings.ReplaceAll(text, "\n", "\r"))
		if e.text() != "see "+text || len(e.area.Value()) > 100 {
			t.Errorf("%.40q became %.40q, shown as %.100q", text, e.text(), e.area.Value())
		}
	}
}

func TestHistoryIsPrivateAndBounded(t *testing.T) {
	home := t.TempDir()
	h := testHistory(t, home)
	lines := []string{"two\nlines", "again", "again", " secret"}
	for i := range 40 {
		lines = slices.Insert(lines, 0, fmt.Sprint(i, strings.Repeat("x", maxRemembered-2)))
	}
	for _, line := range lines {
		if err := h.add(line); err != nil {
			t.Fatal(err)
		}
	}
	info, err := os.Stat(h.path)
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() > maxHistory || info.Mode() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file has %d bytes and mode %v", info.Size(), info.Mode())
	}
	h = testHistory(t, home)
	current := "unsent"
	for i, want := range []string{"again", "two\nlines", "again", "unsent"} {
		if current, _ = h.move([]int{-1, -1, 1, 1}[i], current); current != want {
			t.Errorf("step %d gives %.20q, want %q", i, current, want)
		}
	}
}
