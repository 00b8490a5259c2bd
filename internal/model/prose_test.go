package model

import (
	"cmp"
	"testing"
)

func TestLaterReasoningIsLeftOutButNotTalkOfIt(t *testing.T) {
	for said, want := range map[string]string{
		"a\n<think>hm</think>\nb":            "a\nb",
		"a\n```\n<think>hm</think>\n```":     "",
		"End it with </think> or `</think>`": "",
		"Use `(?s)^.*?</think>` on it.":      "",
		"It splits foo_</think>bar.":         "",
		"<think>hm</think><thin":             "<thin",
	} {
		var p prose
		p.add(said)
		p.flush()
		if got := p.String(); got != cmp.Or(want, said) {
			t.Errorf("%q became %q", said, got)
		}
	}
}
