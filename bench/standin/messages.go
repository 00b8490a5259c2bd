package main

// messages is Anthropic's Messages API.
type messages struct{}

func (messages) read(request object) (t transcript) {
	for _, content := range request.get("messages").each("content") {
		if t.order == nil {
			t.order = content
			continue
		}
		for _, item := range content.items() {
			if block := item.object(); block.get("type").is("tool_result") {
				t.results = append(t.results, block.get("content"))
			}
		}
	}
	t.tools = request.get("tools").each("name")
	return t
}

func (messages) write(s stream, r reply) {
	s.send(named("message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"standin","content":[],`+
		`"stop_reason":null,"usage":{"input_tokens":%d,"output_tokens":1}}`), s.id, r.input)
	finish, stop := "end_turn", named("content_block_stop", `,"index":%d`)
	for i, c := range r.calls {
		finish = "tool_use"
		s.send(named("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":%q,"name":%q,"input":{}}`), i, c.id, c.name)
		s.send(named("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":%q}`), i, c.args)
		s.send(stop, i)
	}
	if len(r.tokens) > 0 {
		s.send(named("content_block_start", `,"index":%d,"content_block":{"type":"text","text":""}`), 0)
		s.tokens(named("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"%s"}`), r.tokens)
		s.send(stop, 0)
	}
	s.send(named("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":%d}`), finish, r.output())
	s.last("%s", named("message_stop", ""))
}
