package model

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

func lastBody(s *aetheeltest.Server) string { return s.All()[len(s.All())-1].Body }

// holds demands each text in body, or its absence if it begins with "!".
func holds(t *testing.T, body string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if absent, negated := strings.CutPrefix(text, "!"); strings.Contains(body, absent) == negated {
			t.Errorf("want %s in %s", text, body)
		}
	}
}

func TestRequestInFull(t *testing.T) {
	r, server := scripted(t, aetheeltest.Say("ok"))
	r.model.Temperature = new(0.0)
	calls := []agent.ToolCall{{ID: "a", Name: "Read", Args: "[1]"}}
	r.ask(t, user("one"), user("two"), agent.Message{Role: agent.Assistant, Model: "mock/main", Calls: calls}, result("a", ""),
		agent.Message{Role: agent.Assistant}, user("<3"))
	equal(t, lastBody(server), `{"model":"main","stream":true,"stream_options":{"include_usage":true},"max_tokens":100,"temperature":0,`+
		`"tools":[{"function":{"name":"Read","description":"Reads a file.","parameters":`+string(readTool[0].Schema)+`},"type":"function"}],`+
		`"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"one\n\ntwo"},`+
		`{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"Read","arguments":"{}"}}]},`+
		`{"role":"tool","content":"(empty)","tool_call_id":"a"},{"role":"assistant","content":"(empty)"},{"role":"user","content":"<3"}]}`)
}

func TestBadArgumentsStayAsWritten(t *testing.T) {
	r, _ := scripted(t, raw(whole(callPart(`"id":"a",`, "R", `{"x":`), callPart(`"id":"b",`, "R", ""))))
	equal(t, r.ask(t, hello...).Message.Calls, []agent.ToolCall{{ID: "a", Name: "R", Args: `{"x":`}, {ID: "b", Name: "R", Args: "{}"}})
}

func TestDialects(t *testing.T) {
	const id = "functions.Read:0"
	foreign := agent.Message{Role: agent.Assistant, Model: "other/model", Calls: []agent.ToolCall{{ID: id, Name: "Read", Args: "{}"}}}
	for _, c := range []struct {
		provider, id, effort string
		want                 []string
	}{
		{"local", "gpt-5.6", "", []string{`"max_tokens"`, "!reasoning", "!temperature", "!extra_content", "!" + bridge}},
		{"openai", "gpt-5.4", "", []string{`"max_completion_tokens":100`, `!"max_tokens"`, "!reasoning_effort"}},
		{"openai", "gpt-5.6-sol", "", []string{`"reasoning_effort":"none"`}},
		{"openai", "gpt-6-sol", "low", []string{`"reasoning_effort":"low"`}},
		{"gemini", "g", "", []string{"skip_thought_signature_validator"}},
		{"deepseek", "d", "", []string{`"reasoning_content":""`}},
		{"moonshot", "k", "low", []string{`"reasoning_content":""`, `"max_tokens"`, "!temperature", "!thinking"}},
		{"groq", "g", "", []string{`"max_completion_tokens":100`, "!reasoning"}},
		{"openrouter", "openai/gpt-5", "", []string{`"max_tokens"`, "!cache_control"}},
		{"vllm", "o3-local", "", []string{`"max_tokens"`}},
		{"azure", "gpt-6-sol", "", []string{`"max_completion_tokens":100`, `"reasoning_effort":"none"`}},
		{"mistral", "m", "", []string{"!stream_options", `{"role":"assistant","content":"Noted."},{"role":"user"`}},
	} {
		t.Run(c.provider+"/"+c.id, func(t *testing.T) {
			r, server := scripted(t, aetheeltest.Say("ok"))
			r.model.Provider, r.model.ID, r.model.ReasoningEffort = c.provider, c.id, c.effort
			r.ask(t, hello[0], foreign, result(id, "x"), foreign, result(id, "y"), user("more"))
			holds(t, lastBody(server), c.want...)
			ids := regexp.MustCompile(`"id":"([a-zA-Z0-9]{9})"`).FindAllString(lastBody(server), -1)
			if len(ids) != 2 || ids[0] == ids[1] {
				t.Errorf("another model's ids went out as %q", ids)
			}
		})
	}
	equal(t, config.Model{Provider: "work", BaseURL: "https://team.openai.azure.com/openai/v1"}.Dialect().KeyHeader, "Api-Key")
}

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	details := func(fields string) string { return part(`"reasoning":"x","reasoning_details":[{` + fields + `}]`) }
	for want, parts := range map[string][]string{
		`"reasoning_content":"ab"`:    {part(`"reasoning_content":"a"`), part(`"reasoning_content":"b"`)},
		`"reasoning":"ab"`:            {part(`"reasoning":"a"`), part(`"reasoning":"b"`)},
		`"extra_content":{"sig":"s"}`: {part(`"tool_calls":[{"extra_content":{"sig":"s"}}]`)},
		`"reasoning_details":[{"type":"t","index":0,"text":"ab","signature":"s"},{"type":"e","index":0,"data":"d"}]`: {
			details(`"type":"t","text":"a"`), details(`"type":"t","text":"b","signature":"s"`), details(`"type":"e","data":"d"`),
		},
	} {
		r, server := scripted(t, raw(whole(append([]string{callPart(`"id":"a",`, "Read", "{}")}, parts...)...)))
		history := []agent.Message{hello[0], r.ask(t, hello...).Message, result("a", "ok")}
		r.ask(t, history...)
		holds(t, lastBody(server), want)
		r.model.ID = "other"
		r.ask(t, history...)
		holds(t, lastBody(server), "!reasoning", "!extra_content")
		for _, r.model.Provider = range []string{"groq", "mistral"} { // which refuse even their own
			history[1].Model = r.model.Name()
			r.ask(t, history...)
			holds(t, lastBody(server), "!reasoning")
		}
	}
}

func TestGrowingAHistoryEqualsSendingItWhole(t *testing.T) {
	r, server := taped(t, "", "")
	rapid.Check(t, func(t *rapid.T) {
		r.model.Provider = rapid.SampledFrom([]string{"mock", "mistral", "gemini", "deepseek"}).Draw(t, "provider")
		r.model.API = rapid.SampledFrom(apis).Draw(t, "api")
		reply := says(r.model.API, "ok")
		server.play(func(string) (int, string) { return http.StatusOK, reply })
		system, text := rapid.SampledFrom([]string{"", "Be brief."}).Draw(t, "system"), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
		grown, history := r.Open(r.model, system, readTool), []agent.Message{user("hello")}
		for range rapid.IntRange(0, 8).Draw(t, "steps") {
			if rapid.Bool().Draw(t, "asks") {
				_, err := grown.Ask(t.Context(), history, nil)
				equal(t, err, nil)
			}
			if rapid.Bool().Draw(t, "user speaks") {
				history = append(history, user(text.Draw(t, "text")))
				continue
			}
			m := agent.Message{Role: agent.Assistant, Model: rapid.SampledFrom([]string{"mock/main", "x/y"}).Draw(t, "by"), Text: text.Draw(t, "text")}
			var results []agent.Message
			for _, id := range []string{"a", "b"}[:rapid.IntRange(0, 2).Draw(t, "calls")] {
				m.Calls = append(m.Calls, agent.ToolCall{ID: id, Name: "Read", Args: text.Draw(t, "args")})
				results = append(results, result(id, text.Draw(t, "result")))
			}
			history = append(append(history, m), results...)
		}
		_, err := grown.Ask(t.Context(), history, nil)
		equal(t, err, nil)
		body := server.last()
		_, err = r.Open(r.model, system, readTool).Ask(t.Context(), history, nil)
		equal(t, err, nil)
		equal(t, body, server.last())
	})
}

func TestChatsShareAnEqualPromptOnly(t *testing.T) {
	var cache promptCache
	first, changed := cache.get(chatWire{}, "system", readTool), readTool[0]
	changed.Schema = json.RawMessage("{}")
	equal(t, cache.get(chatWire{}, strings.Clone("system"), []agent.ToolSpec{readTool[0]}) == first, true)
	equal(t, cache.get(chatWire{}, "other", readTool) == first, false)
	equal(t, cache.get(chatWire{}, "system", []agent.ToolSpec{changed}) == first, false)
}

func TestBadSchemaIsNamed(t *testing.T) {
	r, _ := scripted(t)
	_, err := r.Open(r.model, "", []agent.ToolSpec{{Name: "Broken", Schema: json.RawMessage("{")}}).Ask(t.Context(), hello, nil)
	equal(t, err, error(fail(supervision.Rejected, "mock/main: the schema of tool Broken is not a JSON object")))
}

func TestModelsWithoutTools(t *testing.T) {
	r, server := scripted(t, aetheeltest.Func(func(q aetheeltest.Request) aetheeltest.Reply {
		if len(q.Tools) > 0 {
			return aetheeltest.Fail(400, "library/tiny:latest does not support tools")
		}
		return aetheeltest.Say("ok")
	}))
	r.ask(t, hello...)
	r.ask(t, hello...)
	r.model.ID, r.model.NoTools = "declared", true
	r.ask(t, hello...)
	var offered []int
	for _, q := range server.All() {
		offered = append(offered, len(q.Tools))
	}
	equal(t, offered, []int{1, 0, 0, 0})
}
