package agent

import (
	"encoding/json"
	"slices"
	"strings"
)

// An action is an [ACTION:spawn|task] or [ACTION:delegate|agent|task] tag, with which a model that has no tool
// calling delegates.
type action struct {
	Agent      string `json:"agent,omitempty"`
	Task       string `json:"task"`
	Background bool   `json:"background"`
}

func (a action) use() Use {
	args, _ := json.Marshal(a) // strings and a bool
	return Use{Name: "Delegate", Args: string(args)}
}

// TagGuide is added to the prompt of an agent that may delegate, if its model cannot call tools.
const TagGuide = "You cannot call tools. To delegate, write [ACTION:delegate|agent|task] or [ACTION:spawn|task] in your reply: " +
	"the task runs in the background, and its report arrives as a message."

// CanDelegateWith reports whether an agent with these tools may use action tags.
func CanDelegateWith(tools []ToolSpec) bool {
	return slices.ContainsFunc(tools, func(tool ToolSpec) bool { return tool.Name == "Delegate" })
}

const tagStart = "[ACTION:"

// Visible is what the user may see of a reply that is still streaming: no tag, nor what may become one, and no
// call that is written as text.
func Visible(partial string) string {
	if at := findCallMark(partial); at >= 0 {
		partial = partial[:at]
	}
	text, _ := parseTags(partial, true)
	return text
}

// parseTags takes the tags out of text, but for those in code spans and fences.
func parseTags(text string, partial bool) (string, []action) {
	if !partial && !strings.Contains(text, tagStart) {
		return strings.TrimSpace(text), nil
	}
	var shown strings.Builder
	var actions []action
	scan := codeScanner{text: text, unclosed: map[int]int{}}
	for i, balanced := 0, true; i < len(text); {
		rest, size := text[i:], scan.codeAt(i)
		if size == 0 && partial && strings.HasPrefix(tagStart, rest) {
			break
		}
		if size == 0 && strings.HasPrefix(rest, tagStart) {
			if balanced {
				size = closingBracket(rest) + 1
			}
			if size == 0 && partial {
				break
			}
			if size == 0 { // its task has a stray [, as in "[0, 10)", so it runs to the last ] before any next tag
				own, _, _ := strings.Cut(rest[1:], tagStart)
				size, balanced = strings.LastIndex(own, "]")+2, false
			}
			if a, ok := parseAction(rest[:size]); ok {
				actions, i = append(actions, a), i+size
				continue
			}
		}
		size = max(size, 1)
		shown.WriteString(rest[:size])
		i += size
	}
	return strings.TrimSpace(shown.String()), actions
}

func closingBracket(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func parseAction(tag string) (action, bool) {
	body := strings.TrimSuffix(strings.TrimPrefix(tag, tagStart), "]")
	a := action{Background: true}
	verb, rest, _ := strings.Cut(body, "|")
	switch strings.ToLower(strings.TrimSpace(verb)) {
	case "spawn":
	case "delegate":
		a.Agent, rest, _ = strings.Cut(rest, "|")
	default:
		return a, false
	}
	a.Agent, a.Task = strings.TrimSpace(a.Agent), strings.TrimSpace(rest)
	return a, true
}

// A codeScanner finds Markdown code in a text that is read from start to end.
type codeScanner struct {
	text string
	// unclosed maps the length of a run of backticks to where the last search for its partner gave up.
	unclosed map[int]int
}

// margins may stand before a fence: indentation, and the marks of quotes and lists.
const margins = " \t>-*+.)0123456789"

// codeAt returns the length of the fence or span that starts at i, of a run of backticks that starts none, or zero.
func (c codeScanner) codeAt(i int) int {
	mark := c.text[i : i+1]
	if mark != "`" && mark != "~" {
		return 0
	}
	rest := c.text[i:]
	run := runOf(rest, mark)
	if before := strings.TrimRight(c.text[:i], margins); run >= 3 && (before == "" || before[len(before)-1] == '\n') {
		if opening, body, _ := strings.Cut(rest[run:], "\n"); !strings.Contains(opening, "`") {
			return len(rest) - len(afterFence(body, mark, run))
		}
	}
	if mark == "~" || c.unclosed[run] > i {
		return run
	}
	end := run
	for end < len(rest) && !strings.HasPrefix(rest[end:], "\n\n") {
		n := runOf(rest[end:], mark)
		if n == run {
			return end + n
		}
		end += max(n, 1)
	}
	c.unclosed[run] = i + end
	return run
}

func runOf(text, mark string) int { return len(text) - len(strings.TrimLeft(text, mark)) }

// afterFence returns what follows the closing line. A fence that is never closed runs to the end.
func afterFence(body, mark string, run int) string {
	for line := range strings.Lines(body) {
		body = body[len(line):]
		if line = strings.TrimSpace(strings.TrimLeft(line, " \t>")); len(line) >= run && runOf(line, mark) == len(line) {
			break
		}
	}
	return body
}
