package main

import "fmt"

// chat is OpenAI's Chat Completions API.
type chat struct{}

func (chat) read(request object) (t transcript) {
	for _, item := range request.get("messages").items() {
		switch m := item.object(); {
		case m.get("role").is("tool"):
			t.results = append(t.results, m.get("content"))
		case m.get("role").is("user") && t.order == nil:
			t.order = m.get("content")
		}
	}
	for _, tool := range request.get("tools").items() {
		t.tools = append(t.tools, tool.object().get("function").object().get("name"))
	}
	return t
}

// write sends a call as one event, the cheapest form for a client.
func (chat) write(s stream, r reply) {
	head := fmt.Sprintf(`data: {"id":"chatcmpl-%s","created":1700000000,"model":"standin","system_fingerprint":"fp_standin",`+
		`"object":"chat.completion.chunk","choices":[`, s.id)
	chunk := func(delta, finish string) string {
		return head + `{"index":0,"delta":{` + delta + `},"logprobs":null,"finish_reason":` + finish + "}]}\n\n"
	}
	s.send(chunk(`"role":"assistant","content":%q`, "null"), "")
	finish := "stop"
	for i, c := range r.calls {
		finish = "tool_calls"
		s.send(chunk(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]`, "null"), i, c.id, c.name, c.args)
	}
	s.tokens(chunk(`"content":"%s"`, "null"), r.tokens)
	s.send(chunk("", "%q"), finish)
	s.last(`%s],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`+"\n\ndata: [DONE]\n\n", head, r.input, r.output(), r.input+r.output())
}
