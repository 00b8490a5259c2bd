package agent

import (
	"slices"
	"strings"
	"unicode"
)

// report is what an agent passes on: the reply's text, after any report that a late message or a last tool call
// interrupted.
func report(s *State) string {
	text, _ := spoken(s)
	if s.Reply != nil && s.Reply.Garbled {
		text = Visible(text)
	}
	if earlier := s.earlier.longest(); !s.Lead && outweighs(earlier, text) && !strings.Contains(s.kept, earlier) {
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
	r[len(r)-1], _ = parseTags(text, false)
}

func (r *recentTexts) longest() string {
	return slices.MaxFunc(r[:], func(a, b string) int { return len(a) - len(b) })
}

// outweighs reports whether an earlier text may be the real report, and the final one only a postscript.
func outweighs(earlier, final string) bool {
	const substantial = 80
	return earlier != "" && IsSignOff(final) || len(earlier) >= substantial && len(earlier) > 2*len(final)
}

// signOffWords are those of "All done, see my report above. Let me know if you need anything else."
const signOffWords = " done finished complete completed ok okay all set that is s it task the my report see above as sent saved noted " +
	"i have has been am ve m work thanks let me know if you need anything else nothing more further to add message and " +
	"review findings are any questions "

// IsSignOff reports whether a text says no more than that its writer has finished.
func IsSignOff(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !strings.Contains(signOffWords, " "+strings.ToLower(word)+" ") {
			return false
		}
	}
	return true
}

// joinText puts the separator only between two texts that are not empty.
func joinText(first, separator, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}
