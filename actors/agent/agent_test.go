package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTags(t *testing.T) {
	for _, c := range []struct{ text, shown, tasks string }{
		{"a [ACTION:spawn|x] b", "a  b", ":x"},
		{"[ACTION:delegate| dev |a|b x[0]][ACTION:spawn|y\nz]", "", "dev:a|b x[0],:y\nz"},
		{"`[ACTION:spawn|x]`", "`[ACTION:spawn|x]`", ""},
		{"`` ` [ACTION:spawn|x] ``", "`` ` [ACTION:spawn|x] ``", ""},
		{"a ` b\n\n[ACTION:spawn|x] `", "a ` b\n\n `", ":x"},
		{"```go\n[ACTION:spawn|x]\n```\n[ACTION:spawn|y]", "```go\n[ACTION:spawn|x]\n```", ":y"},
		{"~~~~\n~~~\n[ACTION:spawn|x]", "~~~~\n~~~\n[ACTION:spawn|x]", ""},
		{"[ACTION:spawn|run `ls`]", "", ":run `ls`"},
		{"[ACTION:spawn|check [0, 10)] and [ACTION:spawn|y]", "and", ":check [0, 10),:y"},
		{"- ```\n\n  [ACTION:spawn|x]\n  ```\n[ACTION:spawn|y]", "- ```\n\n  [ACTION:spawn|x]\n  ```", ":y"},
		{"[ACTION:dance|x]", "[ACTION:dance|x]", ""},
		{"[ACTION:spawn|never closed", "[ACTION:spawn|never closed", ""},
	} {
		shown, actions := parseTags(c.text, false)
		var tasks []string
		for _, a := range actions {
			tasks = append(tasks, a.Agent+":"+a.Task)
		}
		if shown != c.shown || strings.Join(tasks, ",") != c.tasks {
			t.Errorf("%q shows %q and starts %q", c.text, shown, tasks)
		}
	}
}

func TestTagIsHiddenWhereverTheStreamSplitsIt(t *testing.T) {
	text, whole := "On it. [ACTION:delegate|dev|fix x[0]] Done.", "On it.  Done."
	for i := range len(text) + 1 {
		if shown := Visible(text[:i]); !strings.HasPrefix(whole, shown) {
			t.Errorf("%q shows %q", text[:i], shown)
		}
	}
}

// Whatever happens to an agent, each call in its history is followed by exactly one result.
func TestHistoryAlwaysPairsCallsWithResults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, seq := NewState(Brief{Lead: true, CanDelegate: true}), int64(0)
		apply := func(e Event) { seq++; s.Apply(seq, 1, e) }
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			switch open := slices.IndexFunc(s.Calls, func(c Call) bool { return !c.Done }); rapid.IntRange(0, 4).Draw(t, "what") {
			case 0:
				apply(Heard{Genre: Prompt, Text: "hi"})
			case 1:
				apply(TurnEnded{Retry: rapid.Bool().Draw(t, "retry")})
			default:
				if s.Thinking != 0 {
					m := Message{Role: Assistant, Text: rapid.SampledFrom([]string{"", "text", "[ACTION:spawn|x]"}).Draw(t, "text")}
					for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
						m.Calls = append(m.Calls, ToolCall{ID: fmt.Sprint(seq, "-", i), Name: "Tool"})
					}
					apply(Replied{Reply: Reply{Message: m}})
				} else if open >= 0 {
					apply(Returned{Call: s.Calls[open].Number, Failed: rapid.Bool().Draw(t, "failed")})
				}
			}
			for _, d := range (LLM{}).Decide(s) {
				apply(d)
			}
			var waiting []ToolCall
			for _, m := range s.Transcript(1000) {
				switch {
				case m.Role == Tool && len(waiting) > 0 && m.CallID == waiting[0].ID && m.Text != "":
					waiting = waiting[1:]
				case m.Role == Tool || len(waiting) > 0:
					t.Fatalf("unpaired: %+v", s.Transcript(1000))
				default:
					waiting = m.Calls
				}
			}
			if len(waiting) > 0 {
				t.Fatalf("unanswered: %+v", waiting)
			}
		}
	})
}

func TestResultsShareTheRoom(t *testing.T) {
	s := NewState(Brief{})
	for i, size := range []int{10, 50_000, 90_000} {
		s.Apply(int64(i+1), 1, Heard{Genre: Report, Text: fmt.Sprint("start-", i, strings.Repeat("é", size), "end-", i)})
	}
	text := s.Transcript(8000)[0].Text
	for _, part := range []string{"start-0", "end-0", "start-1", "end-1", `"journal:2"`, "start-2", "end-2", `"journal:3"`} {
		if !strings.Contains(text, part) {
			t.Errorf("missing %s", part)
		}
	}
	if len(text) > 8400 || len(text) < 7900 {
		t.Errorf("the results take %d bytes", len(text))
	}
}

func TestTruncatedRepliesAreJoined(t *testing.T) {
	s := NewState(Brief{Task: "write"})
	for i, reply := range []Reply{{Message: Message{Text: "first ha"}, Truncated: true}, {}, {Message: Message{Text: "lf"}}} {
		s.Apply(int64(2*i+1), 1, LLM{}.Decide(s)[0])
		s.Apply(int64(2*i+2), 1, Replied{Reply: reply})
	}
	if got := (LLM{}).Decide(s)[0]; got != (Finish{Status: Done, Text: "first half"}) {
		t.Errorf("it decided %+v", got)
	}
}
