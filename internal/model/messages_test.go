package model

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

const (
	messageStart = `{"type":"message_start","message":{"content":[],"stop_reason":null,` +
		`"usage":{"input_tokens":10,"cache_read_input_tokens":30,"cache_creation_input_tokens":10,"output_tokens":1}}}`
	messageStop = `{"type":"message_stop"}`
	mark        = `"cache_control":{"type":"ephemeral"}`
)

func blockStart(index int, fields string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{%s}}`, index, fields)
}

func blockDelta(index int, field, text string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"x_delta",%q:%s}}`, index, field, quote(text))
}

func stop(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":9}}`
}

var messagesTurn = named(messageStart, `{"type":"ping"}`,
	blockStart(0, `"type":"thinking","thinking":""`), blockDelta(0, "thinking", "h"), blockDelta(0, "thinking", "m"), blockDelta(0, "signature", "s0"),
	blockStart(1, `"type":"text","text":""`), blockDelta(1, "text", "Looking."),
	blockStart(2, `"type":"redacted_thinking","data":"d"`),
	blockStart(3, `"type":"tool_use","id":"toolu_1","name":"Read","input":{}`), blockDelta(3, "partial_json", `{"x":`),
	blockStart(4, `"type":"thinking","thinking":"","signature":""`), blockDelta(4, "signature", "s4"),
	blockStart(5, `"type":"tool_use","id":"toolu_2","name":"Read"`), blockDelta(5, "partial_json", ""), blockDelta(3, "partial_json", "1e999}"),
	`{"type":"content_block_stop","index":0}`, stop("tool_use"), messageStop)

func TestMessagesRoundTrip(t *testing.T) {
	const content = `[{"type":"thinking","thinking":"hm","signature":"s0"},{"type":"text","text":"Looking."},{"type":"redacted_thinking","data":"d"},` +
		`{"type":"tool_use","id":"toolu_1","name":"Read","input":{"x":1e999}},{"type":"thinking","thinking":"","signature":"s4"},` +
		`{"type":"tool_use","id":"toolu_2","name":"Read","input":{}}]`
	for name, stream := range map[string]string{
		"streamed": messagesTurn,
		"plain JSON": `{"type":"message","content":` + content + `,"stop_reason":"tool_use",` +
			`"usage":{"input_tokens":10,"cache_read_input_tokens":30,"cache_creation_input_tokens":10,"output_tokens":9}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r, server := taped(t, config.MessagesAPI, stream)
			r.model.ReasoningEffort = "high"
			reply := r.ask(t, hello...)
			equal(t, reply.Usage, agent.Usage{Input: 50, Cached: 30, CacheWritten: 10, Output: 9})
			r.ask(t, user("one"), user("two"), reply.Message, result("toolu_1", "a"), result("toolu_2", " "), user("more"))
			equal(t, server.head.URL.Path, "/v1/messages")
			equal(t, server.last(), `{"model":"main","stream":true,"max_tokens":100,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},`+
				`"tools":[{"name":"Read","description":"Reads a file.","input_schema":`+string(readTool[0].Schema)+`}],`+
				`"system":[{"type":"text","text":"Be brief.",`+mark+`}],`+
				`"messages":[{"role":"user","content":[{"type":"text","text":"one"},{"type":"text","text":"two",`+mark+`}]},`+
				`{"role":"assistant","content":`+content+`},{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_1","content":"a"},`+
				`{"type":"tool_result","tool_use_id":"toolu_2","content":"(empty)"},{"type":"text","text":"more",`+mark+`}]}]}`)
		})
	}
}

func TestMessagesNeverEndInAReply(t *testing.T) {
	r, server := taped(t, config.MessagesAPI, says(config.MessagesAPI, "hi"))
	r.ask(t, hello[0], agent.Message{Role: agent.Assistant, Text: "so "})
	holds(t, server.last(), `{"role":"user","content":[{"type":"text","text":"Continue."}]}]}`, "!thinking", "!temperature")
}

func TestEffortIsDroppedForAModelWithoutIt(t *testing.T) {
	r, server := taped(t, config.MessagesAPI, "")
	r.model.ReasoningEffort = "high"
	server.play(func(body string) (int, string) {
		if strings.Contains(body, "adaptive") {
			return http.StatusBadRequest, `{"error":{"message":"adaptive thinking is not supported on this model"}}`
		}
		return http.StatusOK, says(config.MessagesAPI, "hi")
	})
	equal(t, r.ask(t, hello...).Message.Text, "hi")
}

func TestCacheMarksMoveAndLeaveThePrefixAlone(t *testing.T) {
	for _, m := range []config.Model{{API: config.MessagesAPI}, {API: config.ChatAPI, Provider: "openrouter", ID: "anthropic/claude"}} {
		r, server := taped(t, m.API, says(m.API, "hi"))
		r.model.Provider, r.model.ID = m.Provider, m.ID
		chat, history, before := r.open(), []agent.Message{user("hello")}, ""
		for turn := range 4 {
			_, err := chat.Ask(t.Context(), history, nil)
			equal(t, err, nil)
			equal(t, strings.Count(server.last(), mark), min(turn+2, 3))
			equal(t, strings.HasSuffix(server.last(), mark+"}]}]}"), true)
			now := strings.TrimSuffix(strings.ReplaceAll(server.last(), ","+mark, ""), "]}")
			equal(t, strings.HasPrefix(now, before), true)
			before, history = now, append(history, agent.Message{Role: agent.Assistant, Calls: []agent.ToolCall{{ID: "a", Name: "Read"}}}, result("a", "x"))
		}
	}
}

func TestMessagesThatDoNotComplete(t *testing.T) {
	failing := func(kind string) string {
		return named(messageStart, `{"type":"error","error":{"type":"`+kind+`","message":"why"}}`)
	}
	for _, c := range []struct {
		stream  string
		cause   supervision.Cause
		message string
	}{
		{named(messageStart, blockDelta(0, "text", "half")), supervision.Outage, "cut off"},
		{named(messageStart, messageStop), supervision.Outage, "cut off"},
		{failing("overloaded_error"), supervision.Outage, ": why"},
		{failing("rate_limit_error"), supervision.RateLimit, ": why"},
		{named(messageStart, stop("refusal"), messageStop), supervision.Rejected, "content filter"},
		{"<html>Sign in</html>", supervision.Outage, "Sign in"},
	} {
		r, _ := taped(t, config.MessagesAPI, c.stream)
		r.fails(t, c.cause, c.message)
	}
	for _, reason := range []string{"max_tokens", "model_context_window_exceeded"} {
		r, _ := taped(t, config.MessagesAPI, strings.Replace(messagesTurn, stop("tool_use"), stop(reason), 1))
		reply := r.ask(t, hello...)
		equal(t, reply.Truncated, true)
		equal(t, reply.Message, agent.Message{Role: agent.Assistant, Text: "Looking.", Model: "mock/main"})
	}
}
