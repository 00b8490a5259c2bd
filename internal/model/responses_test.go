package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

const (
	completed = `{"type":"response.completed","response":{"status":"completed","error":null,"incomplete_details":null,` +
		`"usage":{"input_tokens":50,"input_tokens_details":{"cached_tokens":30,"cache_write_tokens":10},"output_tokens":9}}}`
	sealed   = `{"id":"rs_1","type":"reasoning","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"gAAA","later":1}`
	readItem = `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"Read","arguments":"{\"x\":1}"}`
	textItem = `{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}`
)

func outputText(text string) string {
	return `{"type":"response.output_text.delta","delta":` + quote(text) + `}`
}

func itemEvent(kind, index, item string) string {
	return `{"type":"response.output_item.` + kind + `","output_index":` + index + `,"item":` + item + `}`
}

var responsesTurn = named(
	itemEvent("added", "0", `{"id":"rs_1","type":"reasoning","summary":[]}`), itemEvent("done", "0", sealed),
	itemEvent("added", "1", `{"type":"message","content":[]}`), outputText("Look"), outputText("ing."), itemEvent("done", "1", textItem),
	itemEvent("done", "2", `{"id":"rs_2","type":"reasoning","summary":[],"encrypted_content":null}`),
	itemEvent("added", "3", `{"type":"function_call","call_id":"call_1","name":"Read","arguments":""}`),
	`{"type":"response.function_call_arguments.delta","output_index":3,"delta":"{\"x\":"}`,
	`{"type":"response.function_call_arguments.delta","output_index":3,"delta":"1}"}`,
	itemEvent("done", "3", readItem), completed)

func TestResponsesRoundTrip(t *testing.T) {
	output := `"output":[` + sealed + "," + textItem + "," + readItem + `],"usage"`
	for name, stream := range map[string]string{
		"streamed":        responsesTurn,
		"items only":      named(itemEvent("done", "0", sealed), itemEvent("done", "1", textItem), itemEvent("done", "2", readItem), completed),
		"only at the end": named(strings.Replace(completed, `"usage"`, output, 1)),
		"plain JSON":      strings.Replace(completed[strings.Index(completed, `{"status"`):len(completed)-1], `"usage"`, output, 1),
	} {
		t.Run(name, func(t *testing.T) {
			r, server := taped(t, config.ResponsesAPI, stream)
			r.model.Temperature, r.model.ReasoningEffort = new(0.0), "low"
			reply := r.ask(t, hello...)
			equal(t, reply.Usage, agent.Usage{Input: 50, Cached: 30, CacheWritten: 10, Output: 9})
			r.ask(t, user("one"), user("two"), reply.Message, result("call_1", ""))
			equal(t, server.head.URL.Path, "/v1/responses")
			equal(t, server.last(), `{"model":"main","stream":true,"store":false,"include":["reasoning.encrypted_content"],`+
				`"max_output_tokens":100,"temperature":0,"reasoning":{"effort":"low"},`+
				`"tools":[{"type":"function","name":"Read","description":"Reads a file.","parameters":`+string(readTool[0].Schema)+`,"strict":false}],`+
				`"instructions":"Be brief.","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"one\n\ntwo"}]},`+sealed+
				`,{"type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]},`+
				`{"type":"function_call","call_id":"call_1","name":"Read","arguments":"{\"x\":1}"},`+
				`{"type":"function_call_output","call_id":"call_1","output":"(empty)"}]}`)
		})
	}
}

func TestResponsesThatDoNotComplete(t *testing.T) {
	failed := func(code string) string {
		return named(`{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"why"}}}`)
	}
	incomplete := func(reason string) string {
		return named(itemEvent("done", "0", sealed), itemEvent("done", "1", readItem),
			`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"`+reason+`"}}}`)
	}
	for _, c := range []struct {
		stream  string
		cause   supervision.Cause
		message string
	}{
		{named(outputText("half")), supervision.Outage, "cut off"},
		{sse(outputText("half"), "[DONE]"), supervision.Outage, "cut off"},
		{named(`{"type":"error","code":"server_error","message":"why"}`), supervision.Outage, ": why"},
		{sse(`{"type":"error","error":{"type":"insufficient_quota","message":"why"}}`), supervision.Quota, ": why"},
		{failed("rate_limit_exceeded"), supervision.RateLimit, ": why"},
		{failed("context_length_exceeded"), supervision.Overflow, ": why"},
		{failed("invalid_prompt"), supervision.Rejected, ": why"},
		{named(`{"type":"response.failed","response":{}}`), supervision.Outage, "broke off"},
		{incomplete("content_filter"), supervision.Rejected, "content filter"},
		{`{"error":{"message":"why"}}`, supervision.Outage, ": why"},
	} {
		r, _ := taped(t, config.ResponsesAPI, c.stream)
		r.fails(t, c.cause, c.message)
	}
	r, _ := taped(t, config.ResponsesAPI, incomplete("max_output_tokens"))
	reply := r.ask(t, hello...)
	equal(t, reply.Truncated, true)
	equal(t, reply.Message, agent.Message{Role: agent.Assistant, Model: "mock/main"})
}

func TestModelWithoutReasoningIsNotAskedForIt(t *testing.T) {
	r, server := taped(t, config.ResponsesAPI, "")
	server.play(func(body string) (int, string) {
		if strings.Contains(body, "encrypted_content") {
			return http.StatusBadRequest, `{"error":{"message":"Encrypted content is not supported with this model.","param":"include"}}`
		}
		return http.StatusOK, says(config.ResponsesAPI, "hi")
	})
	r.ask(t, hello...)
	r.ask(t, hello...)
	equal(t, len(server.all()), 3)
}
