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

type callPatterns struct {
	// afterMark is what can follow a mark in a call, and wrapper what stands around and between calls.
	afterMark, wrapper *regexp.Regexp
	// These begin a call in XML, one of its arguments, and a call whose name stands before its JSON.
	function, parameter, named *regexp.Regexp
	// These find the name in a call that has no mark: as a line of code or XML, and as JSON.
	notation, object *regexp.Regexp
}

var callSyntax = sync.OnceValue(func() callPatterns {
	return callPatterns{
		afterMark: regexp.MustCompile(`^(?:\s*(?:[{\[<]|` + "```" + `)|\s*[\w.-]+(?:[{(\[<]|\s*\n)|"?[\w.▁-]*(?:"?>|[|｜]>| <))`),
		wrapper:   regexp.MustCompile(`^(?:\s|[,;]|` + "```(?:json)?" + `|</?(?:minimax:)?(?:tool|function)_calls?>|</function>|\[TOOL_CALLS\]|\[(?:END_)?TOOL_REQUEST\]|<\|python_tag\|>)+`),
		function:  regexp.MustCompile(`^<(?:function=|invoke name=")([\w.-]+)"?>`),
		parameter: regexp.MustCompile(`(?s)^\s*<parameter(?:=| name=")([\w-]+)"?>\n?(.*?)\n?</parameter>(\s*</(?:function|invoke)>)?`),
		named:     regexp.MustCompile(`^([\w.-]+)(?:\[ARGS\])?\s*\{`),
		notation:  regexp.MustCompile(`(?m)^(?:\[|<|print\()?([\w.-]+)(?:\s*\(\s*(?:\{|\w+\s*=)|\s*\{\s*"|>\s*<\w+>)`),
		object:    regexp.MustCompile(`\{\s*"(?:name|tool)"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters|input|args)"\s*:\s*[{"]`),
	}
})

// RecoverCalls turns the calls that a reply has written as text into real ones, which have no IDs yet. If they cannot
// be read with certainty, it marks the reply as Garbled. isTool says which names are the agent's tools. If the model
// may be quoting, a call is taken only if it is the whole reply.
func RecoverCalls(reply *Reply, isTool func(name string) bool, mayQuote func() bool) {
	text := strings.TrimSpace(reply.Message.Text)
	if len(reply.Message.Calls) > 0 || reply.Truncated || text == "" {
		return
	}
	before, written, marked := splitAtCall(text)
	if !marked && !looksLikeCall(written, isTool) {
		return
	}
	calls, whole := parseCalls(written)
	reply.Garbled = !whole || before != "" && (!marked || mayQuote())
	if !reply.Garbled {
		reply.Message.Text, reply.Message.Calls = before, calls
	}
}

// splitAtCall splits a text at its first mark or, if it has none, before the last part that could be a call.
func splitAtCall(text string) (before, written string, marked bool) {
	if at := findCallMark(text); at >= 0 {
		return strings.TrimSpace(text[:at]), text[at:], true
	}
	if open, fenced := strings.CutSuffix(text, "```"); fenced && strings.Contains(open, "```") {
		start := strings.LastIndex(open, "```")
		before = strings.TrimSpace(open[:start])
		language, code, _ := strings.Cut(open[start+3:], "\n")
		isLoneLine := before == "" && !strings.Contains(strings.TrimSpace(code), "\n")
		if !isLoneLine && !slices.Contains([]string{"", "json", "xml", "tool_code", "tool_call"}, language) {
			return text, "", false // a program, which may well have a function named read
		}
		return before, strings.TrimSpace(code), false
	}
	start := max(strings.LastIndex(text, "\n\n"), 0)
	if strings.ContainsAny(text[:1], "{[") {
		start = 0
	}
	return text[:start], strings.TrimSpace(text[start:]), false
}

// looksLikeCall judges a text that has no mark. Only the name of a tool then tells a call from an answer.
func looksLikeCall(text string, isTool func(string) bool) bool {
	if text == "" || strings.HasPrefix(text, ">") {
		return false
	}
	if json.Valid([]byte(text)) {
		calls, _ := parseObjects(text)
		return slices.ContainsFunc(calls, func(call ToolCall) bool {
			return isTool(call.Name) && strings.IndexAny(call.Args, `{"`) == 0
		})
	}
	endsInBracket := strings.ContainsAny(text[len(text)-1:], ")]}>")
	if m := callSyntax().notation.FindStringSubmatch(text); m != nil && isTool(m[1]) && endsInBracket {
		return true
	}
	m := callSyntax().object.FindStringSubmatch(text)
	return m != nil && isTool(m[1]) && (endsInBracket || strings.HasPrefix(text, m[0]))
}

// HasCallMark reports whether a text holds anything that a model could copy as a call.
func HasCallMark(text string) bool {
	return slices.ContainsFunc(callMarks, func(mark string) bool { return strings.Contains(text, mark) })
}

// findCallMark returns where the first call begins that is not in code or in a quotation, or -1.
func findCallMark(text string) int {
	if !HasCallMark(text) {
		return -1
	}
	scan := codeScanner{text: text, unclosed: map[int]int{}}
	var quoted bool
	for i := 0; i < len(text); i += max(scan.codeAt(i), 1) {
		startsLine := i == 0 || text[i-1] == '\n'
		if startsLine {
			// As in Markdown, indentation makes a block of code only after a blank line.
			indented := text[i] == '\t' || strings.HasPrefix(text[i:], "    ")
			quoted = text[i] == '>' || indented && (quoted || strings.HasSuffix(text[:i], "\n\n"))
		}
		if quoted || text[i] != '<' && text[i] != '[' {
			continue
		}
		for _, mark := range callMarks {
			rest, found := strings.CutPrefix(text[i:], mark)
			beginsSentence := strings.HasPrefix(rest, " ") // as in "<tool_call> is the tag"
			if found && (startsLine && !beginsSentence || callSyntax().afterMark.MatchString(rest[:min(len(rest), 200)])) {
				return i
			}
		}
	}
	return -1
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
	Name, Tool                         string
	Arguments, Parameters, Input, Args json.RawMessage
	Function                           *writtenCall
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
		call := ToolCall{Name: cmp.Or(w.Name, w.Tool), Args: cmp.Or(string(w.Arguments), string(w.Parameters), string(w.Input), string(w.Args))}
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
