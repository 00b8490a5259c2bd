package agent

import (
	"strings"
	"testing"
)

func recovered(text string) Reply {
	reply := Reply{Message: Message{Text: text}}
	RecoverCalls(&reply, func(name string) bool { return strings.EqualFold(name, "Read") }, func() bool { return strings.Contains(text, "It says") })
	return reply
}

const readCall = `{"name":"Read","arguments":{"file_path":"a"}}`

func TestCallsWrittenAsTextAreRun(t *testing.T) {
	for text, count := range map[string]int{
		"Looking.\n<tool_call>\n" + readCall + "\n</tool_call>":                                                   1,
		"<tool_call>[" + readCall + "," + readCall + "]</tool_call>":                                              2,
		"<tool_call>" + readCall + "</tool_call>\n<tool_call>" + readCall:                                         2,
		`{"args":{"file_path":"a"},"name":"Read"}`:                                                                1,
		"[TOOL_CALLS] [" + readCall + "]":                                                                         1,
		`[TOOL_CALLS]Read[ARGS]{"file_path":"a"}`:                                                                 1,
		`<|python_tag|>{"name":"Read","parameters":{"file_path":"a"}}`:                                            1,
		`<function=Read>{"file_path":"a"}</function>`:                                                             1,
		"<tool_call>\n<function=Read>\n<parameter=file_path>\na\n</parameter>\n</function>\n</tool_call>":         1,
		`<function_calls><invoke name="Read"><parameter name="file_path">a</parameter></invoke></function_calls>`: 1,
		readCall: 1,
		"Now.\n    " + `<function=Read>{"file_path":"a"}</function>`:         1,
		"```json\n" + `{"type":"function","function":` + readCall + "}\n```": 1,
	} {
		reply := recovered(text)
		if len(reply.Message.Calls) != count || reply.Garbled || strings.Contains(reply.Message.Text, "Read") {
			t.Errorf("%s became %+v", text, reply)
		}
		for _, call := range reply.Message.Calls {
			if call.Name != "Read" || call.Args != `{"file_path":"a"}` {
				t.Errorf("%s has the call %+v", text, call)
			}
		}
	}
}

func TestDoubtfulCallsAreAskedForAgain(t *testing.T) {
	for _, text := range []string{
		`<tool_call>{"name":"Read","arguments":{"file_path":`,
		"<tool_call>" + readCall + "</tool_call>\nThe file says hello.",
		"<tool_call>Read\n<arg_key>file_path</arg_key><arg_value>a</arg_value></tool_call>",
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.Read:0",
		"I will look.\n```json\n" + readCall + "\n```",
		"I will look.\n" + readCall,
		`{"name":"Read","arguments":{"file_path":'a'}}`,
		`[Read(file_path="a")]`,
		"<tool_call>\nRead a.go\n</tool_call>",
		"<tool_call>Bash: ls</tool_call>",
		"Let me check.\n<tool_call>",
		`<|channel|>commentary to=functions.Read json<|message|>{"file_path":"a"}`,
		`<function=Read {"file_path":"a"}</function>`,
		`{"name":"Read","arguments":{"file_path":"a"`,
		"Let me look.\nRead(file_path=\"a\")",
		"Let me read it. " + readCall,
		"<Read><file_path>a</file_path></Read>",
		"Now:\n```tool_code\nprint(Read(file_path='a'))\n```",
		"It says: <tool_call>" + readCall + "</tool_call>",
		"Next:\n\nread({file_path: 'a'})",
	} {
		if reply := recovered(text); !reply.Garbled || reply.Message.Calls != nil {
			t.Errorf("%s became %+v", text, reply)
		}
	}
}

func TestTalkOfCallsIsAnAnswer(t *testing.T) {
	for _, text := range []string{
		"The parser looks for <tool_call> tags, or for [TOOL_CALLS].",
		"It writes `<tool_call>" + readCall + "`.",
		"```\n<tool_call>" + readCall + "</tool_call>\n```\nThat is the format.",
		`Qwen wraps each call in "<tool_call>" or **<tool_call>** tags.`,
		"The page has:\n\n> <tool_call>" + readCall + "</tool_call>",
		`{"name":"Oslo","arguments":{"a":1}}`,
		`{"name":"Read","pages":300}`,
		`{"name":"read","args":["-r","x"]}`,
		"The config:\n```json\n" + `{"steps":[{"name":"read","args":{"a":1}}]}` + "\n```",
		"```python\nimport io\nread(size=3)\n```",
		"The format:\n\n    <tool_call>" + readCall + "\n\nThat is all.",
		"Use this:\n```python\nread(size=3)\n```",
	} {
		if reply := recovered(text); reply.Garbled || reply.Message.Calls != nil || reply.Message.Text != text {
			t.Errorf("%s became %+v", text, reply)
		}
	}
}

func FuzzRecoverCalls(f *testing.F) {
	f.Add("<tool_call>" + readCall)
	f.Add("<function=Read><parameter=a>b</parameter></function>")
	f.Fuzz(func(t *testing.T, text string) {
		if reply := recovered(text); reply.Message.Calls == nil && reply.Message.Text != text {
			t.Fatalf("the text became %q", reply.Message.Text)
		}
	})
}
