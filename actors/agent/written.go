package agent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Local models often write a tool call in their text, in the form that they were trained on, and their server passes
// it on as an answer. Such a call is run if the reply plainly ends with it, and is otherwise asked for again.

// callMarks begin a call, if what follows them can.
var callMarks = []string{
	"<tool_call>", "<tool_calls>", "<function_call>", "<function_calls>", "<function=", "<invoke name=", "<minimax:tool_call>",
	"[TOOL_CALLS]", "[TOOL_REQUEST]", "<|python_tag|>", "<|tool_call", "<｜tool▁call", "<|channel|>commentary to=",
}

var callSyntax = sync.OnceValue(func() (s struct{ wrapper, function, parameter, named, notation, object *regexp.Regexp }) {
	s.wrapper = regexp.MustCompile(`^(?:\s|[,;]|` + "```(?:json)?" + `|</?(?:minimax:)?(?:tool|function)_calls?>|</function>|\[TOOL_CALLS\]|\[(?:END_)?TOOL_REQUEST\]|<\|python_tag\|>)+`)
	s.function = regexp.MustCompile(`^<(?:function=|invoke name=")([\w.-]+)"?>`)
	s.parameter = regexp.MustCompile(`(?s)^\s*<parameter(?:=| name=")([\w-]+)"?>\n?(.*?)\n?</parameter>(\s*</(?:function|invoke)>)?`)
	s.named = regexp.MustCompile(`^([\w.-]+)(?:\[ARGS\])?\s*\{`)
	s.notation = regexp.MustCompile(`^\[?([\w.-]+)\s*(?:\(\s*(?:\{|\w+\s*=)|\{\s*")`)
	s.object = regexp.MustCompile(`^\[?\s*\{(?:[^{}]*"function"\s*:\s*\{)?[^{}]*"(?:name|tool)"\s*:\s*"([\w.-]+)"[^{}]*"(?:arguments|parameters|input)"`)
	return s
})

// RecoverCalls turns the calls that a reply has written as text into real ones, which have no IDs yet. If they cannot
// be read with certainty, it marks the reply as Garbled. isTool says which names are the agent's tools.
func RecoverCalls(reply *Reply, isTool func(name string) bool) {
	text := strings.TrimSpace(reply.Message.Text)
	if len(reply.Message.Calls) > 0 || reply.Truncated || text == "" {
		return
	}
	if at := findCallMark(text); at >= 0 {
		calls, whole := parseCalls(text[at:])
		reply.Garbled = !whole
		if whole {
			reply.Message.Text, reply.Message.Calls = strings.TrimSpace(text[:at]), calls
		}
		return
	}
	// With no mark, only the name of a tool tells a call from an answer, and only its place tells it from an example.
	before, last := lastBlock(text)
	if !strings.ContainsAny(last, "{(") {
		return
	}
	if m := callSyntax().notation.FindStringSubmatch(last); m != nil {
		isProgram := before != "" && strings.HasSuffix(text, "```") // which may well have a function named read
		reply.Garbled = isTool(m[1]) && strings.ContainsAny(last[len(last)-1:], ")]}") && !isProgram
		return
	}
	if m := callSyntax().object.FindStringSubmatch(last); m == nil || !isTool(m[1]) {
		return
	}
	calls, whole := parseCalls(last)
	reply.Garbled = !whole || before != ""
	if !reply.Garbled {
		reply.Message.Text, reply.Message.Calls = "", calls
	}
}

// findCallMark returns where the first call begins that is not in a code span or fence, or -1.
func findCallMark(text string) int {
	scan := codeScanner{text: text, unclosed: map[int]int{}}
	for i := 0; i < len(text); i += max(scan.codeAt(i), 1) {
		if text[i] != '<' && text[i] != '[' {
			continue
		}
		for _, mark := range callMarks {
			// A sentence about a mark goes on with a space and a word, or with punctuation.
			if rest, ok := strings.CutPrefix(text[i:], mark); ok && !continuesSentence(rest) {
				return i
			}
		}
	}
	return -1
}

func continuesSentence(rest string) bool {
	if next, spaced := strings.CutPrefix(rest, " "); spaced {
		return next != "" && !strings.ContainsAny(next[:1], "{[<\n")
	}
	return rest != "" && strings.ContainsAny(rest[:1], ".,;:)'")
}

// lastBlock splits off the contents of the code fence that a text ends with, or else its last paragraph.
func lastBlock(text string) (before, last string) {
	if open, fenced := strings.CutSuffix(text, "```"); fenced {
		if start := strings.LastIndex(open, "```"); start >= 0 {
			_, last, _ = strings.Cut(open[start:], "\n")
			return strings.TrimSpace(open[:start]), strings.TrimSpace(last)
		}
	}
	if strings.ContainsAny(text[:1], "{[") {
		return "", text
	}
	start := max(strings.LastIndex(text, "\n\n"), strings.LastIndex(text, "\n{"), 0)
	return text[:start], strings.TrimSpace(text[start:])
}

// parseCalls reads the calls at the start of text. whole says that there is at least one, and nothing else.
func parseCalls(text string) (calls []ToolCall, whole bool) {
	syntax := callSyntax()
	for {
		text = text[len(syntax.wrapper.FindString(text)):]
		if text == "" {
			return calls, len(calls) > 0
		}
		var found []ToolCall
		if m := syntax.function.FindStringSubmatch(text); m != nil {
			found, text = parseParameters(m[1], text[len(m[0]):])
		} else if m := syntax.named.FindStringSubmatch(text); m != nil {
			found, text = parseArguments(m[1], text[len(m[0])-1:])
		} else {
			found, text = parseObjects(text)
		}
		if found == nil {
			return calls, false
		}
		calls = append(calls, found...)
	}
}

// parseParameters reads the arguments of a call in XML. They are all text, and the tool's schema gives them types.
func parseParameters(name, text string) (calls []ToolCall, rest string) {
	args := map[string]string{}
	for {
		m := callSyntax().parameter.FindStringSubmatch(text)
		if m == nil && len(args) == 0 {
			return parseArguments(name, text)
		}
		if m == nil {
			return nil, text
		}
		args[m[1]], text = m[2], text[len(m[0]):]
		if closed := m[3] != ""; closed {
			encoded, _ := json.Marshal(args) // strings
			return []ToolCall{{Name: name, Args: string(encoded)}}, text
		}
	}
}

func parseArguments(name, text string) (calls []ToolCall, rest string) {
	value, rest := nextJSON(text)
	if value == nil {
		return nil, text
	}
	return []ToolCall{{Name: name, Args: string(value)}}, rest
}

// A writtenCall is a call as JSON, in any model's spelling.
type writtenCall struct {
	Name, Tool                   string
	Arguments, Parameters, Input json.RawMessage
	Function                     *writtenCall
}

// parseObjects reads a call as a JSON object, or several as an array.
func parseObjects(text string) (calls []ToolCall, rest string) {
	value, rest := nextJSON(text)
	if value != nil && value[0] == '{' {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	var written []writtenCall
	if json.Unmarshal(value, &written) != nil {
		return nil, text
	}
	for _, w := range written {
		w = *cmp.Or(w.Function, &w)
		call := ToolCall{Name: cmp.Or(w.Name, w.Tool), Args: cmp.Or(string(w.Arguments), string(w.Parameters), string(w.Input))}
		if call.Name == "" {
			return nil, text
		}
		calls = append(calls, call)
	}
	return calls, rest
}

func nextJSON(text string) (value json.RawMessage, rest string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&value) != nil {
		return nil, text
	}
	return value, text[decoder.InputOffset():]
}
