package main

import (
	"fmt"
	"strings"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) read(request object) (t transcript) {
	for _, item := range request.get("input").items() {
		switch m := item.object(); {
		case m.get("type").is("function_call_output"):
			t.results = append(t.results, m.get("output"))
		case m.get("role").is("user") && t.order == nil:
			t.order = m.get("content")
		}
	}
	t.tools = request.get("tools").each("name")
	return t
}

// write repeats each item as it ends, and all of them at the end, as the real API does.
func (responses) write(s stream, r reply) {
	const response = `,"response":{"id":"resp_%s","object":"response","created_at":1700000000,"model":"standin","error":null,"status":%q,"output":[%s]%s}`
	s.send(named("response.created", response), s.id, "in_progress", "", "")
	var output []string
	item := func(opened, closed string, fill func()) {
		const fields = `,"output_index":%d,"item":%s`
		s.send(named("response.output_item.added", fields), len(output), opened)
		fill()
		s.send(named("response.output_item.done", fields), len(output), closed)
		output = append(output, closed)
	}
	for _, c := range r.calls {
		const call = `{"type":"function_call","id":"fc_%[1]s","call_id":%[1]q,"name":%q,"arguments":%q}`
		item(fmt.Sprintf(call, c.id, c.name, ""), fmt.Sprintf(call, c.id, c.name, c.args), func() {
			s.send(named("response.function_call_arguments.delta", `,"item_id":"fc_%s","output_index":%d,"delta":%q`), c.id, len(output), c.args)
		})
	}
	if len(r.tokens) > 0 {
		const message = `{"type":"message","id":"msg_%s","role":"assistant","content":[%s]}`
		text := fmt.Sprintf(`{"type":"output_text","text":%q,"annotations":[]}`, strings.Join(r.tokens, ""))
		item(fmt.Sprintf(message, s.id, ""), fmt.Sprintf(message, s.id, text), func() {
			s.tokens(named("response.output_text.delta", `,"item_id":"msg_`+s.id+`","output_index":0,"content_index":0,"delta":"%s","logprobs":[]`), r.tokens)
		})
	}
	usage := fmt.Sprintf(`,"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}`, r.input, r.output(), r.input+r.output())
	s.last(named("response.completed", response), s.id, "completed", strings.Join(output, ","), usage)
}
