package agent

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzTags(f *testing.F) {
	f.Add("On it. [ACTION:delegate|dev|fix x[0]] Done.", uint(20))
	f.Add("`` ` [ACTION:spawn|x] `` [ACTION:spawn|check [0, 10)] [ACTION:dance|x]", uint(50))
	f.Add("- ```\n[ACTION:spawn|x]\n```\n~~~\n[ACTION:spawn|never closed", uint(3))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		shown, actions := parseTags(text, false)
		if !within(shown, text) || len(actions) == 0 && shown != strings.TrimSpace(text) {
			t.Fatalf("it shows %q and starts %v", shown, actions)
		}
		if len(actions)+strings.Count(shown, tagStart) > strings.Count(text, "[") {
			t.Fatalf("a tag is both shown and obeyed: %q, %v", shown, actions)
		}
		for _, a := range actions {
			if !strings.Contains(text, a.Task) || !strings.Contains(text, a.Agent) || !json.Valid([]byte(a.use().Args)) {
				t.Fatalf("it starts %+v", a)
			}
		}

		fence := strings.Repeat("`", strings.Count(text, "`")+3)
		if _, got := parseTags(fence+"\n"+text+"\n"+fence+"\n[ACTION:spawn|after]", false); len(got) != 1 || got[0].Task != "after" {
			t.Fatalf("in a fence, with one tag after it, it starts %v", got)
		}
		if _, got := parseTags("[ACTION:spawn|before]\n"+text, false); len(got) != len(actions)+1 || got[0].Task != "before" {
			t.Fatalf("alone it starts %v, and after a tag %v", actions, got)
		}

		// A backtick that is yet to come can turn code back into text, so only other replies are sure to stream cleanly.
		partial := text[:cut%uint(len(text)+1)]
		early := Visible(partial)
		if !within(early, partial) || !strings.ContainsAny(text, "`~") && !strings.Contains(shown, "[") && strings.Contains(early, tagStart) {
			t.Fatalf("%q shows %q, and the whole %q", partial, early, shown)
		}
	})
}

// within reports whether part is whole with some bytes taken out.
func within(part, whole string) bool {
	for i := range len(whole) {
		part = strings.TrimPrefix(part, whole[i:i+1])
	}
	return part == ""
}
