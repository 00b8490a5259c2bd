package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/supervision"
)

func TestTextStreamsAndUsageIsReported(t *testing.T) {
	r, _ := scripted(t, aetheeltest.Reply{Text: "hé \"you\"\n", ChunkSize: 3, Usage: aetheeltest.Usage{Input: 7, Output: 3}})
	var pieces []string
	reply, err := r.open().Ask(t.Context(), hello, func(s string) { pieces = append(pieces, s) })
	equal(t, err, nil)
	equal(t, pieces, []string{"hé ", `"yo`, "u\"\n"})
	equal(t, reply, agent.Reply{
		Message: agent.Message{Role: agent.Assistant, Text: "hé \"you\"\n", Model: "mock/main"},
		Usage:   agent.Usage{Input: 7, Output: 3},
	})
}

func TestStreamsThatSayHi(t *testing.T) {
	hi := part(`"content":"hi"`)
	for name, body := range map[string]string{
		"keep-alives":                  strings.Repeat(": wait\n\n", 400) + "data:\n\nevent: message\nid: 1\n" + whole(hi),
		"empty first chunk":            whole(`{"choices":[]}`, part(`"content":null`), hi),
		"null fields":                  whole(`{"error":null,"usage":null,"x_groq":null,"choices":[{"delta":{"content":"hi","tool_calls":null}}]}`),
		"no DONE":                      sse(hi, finish("stop")),
		"no last newline":              sse(hi) + "data:" + finish("stop"),
		"CRLF":                         strings.ReplaceAll(whole(hi), "\n", "\r\n"),
		"array content":                whole(part(`"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"hi"}]`)),
		"refusal":                      whole(part(`"refusal":"hi"`)),
		"think block":                  whole(part(`"content":"\n<thi"`), part(`"content":"nk>hm</th"`), part(`"content":"ink>\n\n"`), hi),
		"closing tag alone":            whole(part(`"content":"hm\n</think>\n\n"`), hi),
		"closing tag after a sentence": whole(part(`"content":"So hm.</think>"`), hi),
		"two blocks":                   whole(part(`"content":"<thinking>a</thinking>\n[THINK]b[/THINK]"`), hi),
		"channels":                     whole(part(`"content":"<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>"`), hi),
		"plain JSON":                   "{\n \"choices\": [{\"message\": {\"content\": \"hi\"},\n \"finish_reason\": \"stop\"}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := scripted(t, raw(body))
			equal(t, r.ask(t, hello...).Message.Text, "hi")
		})
	}
}

func TestUsageIsFoundWhereverItIs(t *testing.T) {
	const used = `"usage":{"prompt_tokens":5,"completion_tokens":9}`
	for name, body := range map[string]string{
		"running total":          whole(`{"usage":{"prompt_tokens":5,"completion_tokens":1}}`, "{"+used+"}"),
		"in the choice":          whole(`{"choices":[{` + used + `}]}`),
		"under x_groq":           whole(`{"x_groq":{` + used + `}}`),
		"thinking only in total": whole(`{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":14}}`),
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := scripted(t, raw(body))
			equal(t, r.ask(t, hello...).Usage, agent.Usage{Input: 5, Output: 9})
		})
	}
	t.Run("estimated", func(t *testing.T) {
		r, server := scripted(t, raw(whole(part(`"content":"12345678"`))))
		usage := r.ask(t, hello...).Usage
		equal(t, usage, agent.Usage{Input: (len(server.All()[0].Body) + 3) / 4, Output: 2})
	})
}

func callPart(keys, name, args string) string {
	return part(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%s}}]`, keys, name, quote(args)))
}

func TestCallsAreAssembled(t *testing.T) {
	const a0, b0, a1, b1, at0, at1 = `"index":0,"id":"a",`, `"index":0,"id":"b",`, `"index":1,"id":"a",`, `"index":1,"id":"b",`, `"index":0,`, `"index":1,`
	const x, y = `{"x":1}`, `{"y":2}`
	for name, parts := range map[string][]string{
		"interleaved":      {callPart(a0, "R", `{"x"`), callPart(b1, "R", `{"y"`), callPart(at0, "", ":1}"), callPart(at1, "", ":2}")},
		"no index or id":   {callPart("", "R", `{"x"`), callPart("", "", ":1}"), callPart("", "R", y)},
		"one index":        {callPart(a0, "R", x), callPart(b0, "R", y)},
		"one index, no id": {callPart(at0, "R", x), callPart(at0, "R", y)},
		"one id":           {callPart(a0, "R", x), callPart(a1, "R", y)},
		"one id, no index": {callPart(`"id":"a",`, "R", x), callPart(`"id":"a",`, "R", y)},
		"name repeated":    {callPart(a0, "R", `{"x"`), callPart(a0, "R", ":1}"), callPart(b1, "R", ""), callPart(b1, "R", y)},
		"object arguments": {callPart(a0, "R", x), part(`"tool_calls":[{"id":"b","function":{"name":"R","arguments":` + y + `}}]`)},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := scripted(t, raw(whole(parts...)))
			calls := r.ask(t, hello...).Message.Calls
			if len(calls) != 2 || calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID {
				t.Fatalf("want two calls with ids of their own, got %+v", calls)
			}
			equal(t, calls, []agent.ToolCall{{ID: calls[0].ID, Name: "R", Args: x}, {ID: calls[1].ID, Name: "R", Args: y}})
		})
	}
}

func TestTruncatedReplyHasNoCalls(t *testing.T) {
	r, _ := scripted(t, raw(sse(part(`"content":"so"`), callPart(`"id":"a",`, "R", "{"), finish("length"), "[DONE]")))
	reply := r.ask(t, hello...)
	if !reply.Truncated || reply.Message.Text != "so" || reply.Message.Calls != nil {
		t.Fatalf("got %+v", reply)
	}
}

func TestOversizeRepliesAreRefused(t *testing.T) {
	mebibyte := strings.Repeat("x", 1<<20)
	for name, body := range map[string]string{
		"one line":    "data: " + strings.Repeat(mebibyte, 17),
		"many chunks": strings.Repeat(sse(part(`"reasoning":"`+mebibyte+`"`)), 17),
		"not events":  strings.Repeat(mebibyte+"\n", 17),
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := scripted(t, raw(body))
			r.fails(t, supervision.Rejected, "16 MiB")
		})
	}
}

func split(t *rapid.T, s string) (pieces []string) {
	for piece := range slices.Chunk([]rune(s), rapid.IntRange(1, 9).Draw(t, "size")) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func TestChunkingNeverChangesAReply(t *testing.T) {
	r, server := scripted(t)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "<", "<thin", " a", "a <think>b\n</think>\nc"}).Draw(t, "start") + rapid.String().Draw(t, "text")
		said := text
		if rapid.Bool().Draw(t, "thinks") {
			said, text = " <think>"+rapid.String().Draw(t, "thought")+"</think>\n"+text, strings.TrimLeft(text, whitespace)
		}
		var events []string
		for _, piece := range split(t, said) {
			events = append(events, part(`"content":`+quote(piece)))
		}
		var calls []agent.ToolCall
		for i, value := range rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "values") {
			c := agent.ToolCall{ID: fmt.Sprint("id", i), Name: "R", Args: `{"v":` + quote(value) + "}"}
			calls, events = append(calls, c), append(events, callPart(fmt.Sprintf(`"index":%d,"id":%q,`, i, c.ID), c.Name, ""))
			for _, piece := range split(t, c.Args) {
				events = append(events, callPart(fmt.Sprintf(`"index":%d,`, i), "", piece))
			}
		}
		server.On("", raw(whole(events...)))
		var shown string
		reply, err := r.open().Ask(t.Context(), hello, func(s string) { shown += s })
		equal(t, err, nil)
		equal(t, []string{reply.Message.Text, shown}, []string{text, text})
		equal(t, reply.Message.Calls, calls)
	})
}

// Whatever a damaged stream gives, it is an error, or a reply that can be stored and sent back.
func TestDamagedStreamsAreSafe(t *testing.T) {
	good := whole(part(`"content":"a\u00e9\n","reasoning_details":[{"type":"t","text":"x"}]`),
		callPart(`"index":0,"id":"a","extra_content":{"s":["i",1]},`, "R", `{"x":1}`), `{"usage":{"prompt_tokens":1}}`)
	r, server := scripted(t)
	rapid.Check(t, func(t *rapid.T) {
		body := []byte(good)
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			body[rapid.Uint32().Draw(t, "at")*2654435761%uint32(len(body))] = rapid.SampledFrom([]byte("\"\\{}[],:n0u \n\x00\xff")).Draw(t, "byte")
		}
		server.On("", raw(string(body)), aetheeltest.Say("fine"))
		chat := r.open()
		reply, err := chat.Ask(t.Context(), hello, nil)
		if err != nil {
			return
		}
		_, err = json.Marshal(reply)
		equal(t, err, nil)
		history := []agent.Message{hello[0], reply.Message}
		for _, c := range reply.Message.Calls {
			history = append(history, result(c.ID, "ok"))
		}
		_, err = chat.Ask(t.Context(), history, nil)
		equal(t, err, nil)
	})
}
