package agent

import (
	"slices"
	"strings"
)

// report is what an agent passes on: the reply's text, after any report that a late message or a last tool call
// interrupted.
func report(s *State) string {
	text, _ := spoken(s)
	if earlier := s.earlier.longest(); !s.Lead && len(earlier) > len(text) && !strings.Contains(s.kept, earlier) {
		text = joinText(earlier, AfterLastCall, text)
	}
	if strings.Contains(text, s.kept) {
		return text
	}
	return joinText(s.kept, "\n\n", text)
}

// AfterLastCall stands in a report between what the agent said before its last tool calls and what it said after them.
const AfterLastCall = "\n\n[After its last tool call:]\n"

// recentTexts holds what an agent said beside its last few rounds of calls. Models often give their report, make a
// call or two to tidy up, and then say only "Done."
type recentTexts [3]string

func (r *recentTexts) add(text string) {
	copy(r[:], r[1:])
	text, _ = parseTags(text, false)
	if isLeadIn(text) {
		text = ""
	}
	r[len(r)-1] = text
}

func (r *recentTexts) longest() string {
	return slices.MaxFunc(r[:], func(a, b string) int { return len(a) - len(b) })
}

// isLeadIn reports whether a text only announces the calls that come with it. In doubt it does not, which costs
// the reader a line.
func isLeadIn(text string) bool {
	const longest = 200
	if len(text) > longest || strings.Contains(text, "\n") {
		return false
	}
	text = strings.ToLower(text)
	openings := []string{"let me ", "let's ", "i'll ", "i will ", "i need to ", "i'm going to ", "now ", "first", "next"}
	return strings.HasSuffix(text, ":") || slices.ContainsFunc(openings, func(opening string) bool { return strings.HasPrefix(text, opening) })
}

// joinText puts the separator only between two texts that are not empty.
func joinText(first, separator, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}
