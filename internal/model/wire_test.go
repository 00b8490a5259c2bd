package model

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// turns holds, for each API, a reply with text, reasoning and calls.
var turns = map[string]string{
	config.ChatAPI: whole(part(`"content":"Looking.","reasoning_content":"hm"`),
		callPart(`"id":"functions.Read:0","extra_content":{"sig":"s"},`, "functions.Read", `{"x":`)),
	config.ResponsesAPI: responsesTurn,
	config.MessagesAPI:  messagesTurn,
}

func answered(history []agent.Message, reply agent.Message) []agent.Message {
	history = append(history, reply)
	for _, c := range reply.Calls {
		history = append(history, result(c.ID, "ok"))
	}
	return history
}

func TestHistoryMovesBetweenAPIsAndModels(t *testing.T) {
	secrets := map[string]string{config.ChatAPI: "reasoning_content", config.ResponsesAPI: "gAAA", config.MessagesAPI: "signature"}
	made, answers := regexp.MustCompile(`"(?:id|call_id)":"([^"]*)",(?:"type":"function"|"name")`), regexp.MustCompile(`"(?:tool_call_id|tool_use_id|function_call_output","call_id)":"([^"]*)"`)
	for _, from := range apis {
		maker, _ := taped(t, from, turns[from])
		reply := maker.ask(t, hello...).Message
		history := answered(answered([]agent.Message{user("summary"), user("hello")}, reply), reply) // so its ids repeat
		for _, to := range apis {
			for _, id := range []string{"main", "other"} {
				t.Run(from+" to "+to+" of "+id, func(t *testing.T) {
					r, server := taped(t, to, says(to, "hi"))
					r.model.ID = id
					r.ask(t, history...)
					equal(t, strings.Contains(server.last(), secrets[from]), from == to && id == "main")
					holds(t, server.last(), "Looking.", `"name":"`+strings.ReplaceAll(reply.Calls[0].Name, ".", "_"))

					calls, results := made.FindAllStringSubmatch(server.last(), -1), answers.FindAllStringSubmatch(server.last(), -1)
					equal(t, []int{len(calls), len(results)}, []int{2 * len(reply.Calls), 2 * len(reply.Calls)})
					seen := map[string]bool{}
					for i, c := range calls {
						equal(t, results[i][1], c[1])
						if id == "other" && len(c[1]) != idLength || (to != config.ChatAPI || id == "other") && seen[c[1]] ||
							to == config.MessagesAPI && strings.ContainsAny(c[1], ".:") {
							t.Errorf("id %q in %s", c[1], server.last())
						}
						seen[c[1]] = true
					}
				})
			}
		}
	}
}

func TestRefusedReasoningIsLeftOut(t *testing.T) {
	for api, c := range map[string]struct{ secret, complaint string }{
		config.ResponsesAPI: {"gAAA", "The encrypted content for item rs_1 could not be verified."},
		config.MessagesAPI:  {"signature", "messages.1.content.0: Invalid `signature` in `thinking` block"},
	} {
		r, server := taped(t, api, turns[api])
		history := answered(hello[:1:1], r.ask(t, hello...).Message)
		server.play(func(body string) (int, string) {
			if strings.Contains(body, c.secret) {
				return http.StatusBadRequest, `{"error":{"message":"` + c.complaint + `"}}`
			}
			return http.StatusOK, says(api, "hi")
		})
		equal(t, r.ask(t, history...).Message.Text, "hi")
		equal(t, len(server.all()), 2)
	}
}

func TestKeysGoInTheRightHeaders(t *testing.T) {
	for _, c := range []struct {
		provider, api string
		want          [4]string
	}{
		{"openai", config.ResponsesAPI, [4]string{"Bearer k"}},
		{"azure", config.ResponsesAPI, [4]string{"Bearer k", "k"}},
		{"azure", config.ChatAPI, [4]string{"Bearer k", "k"}},
		{"anthropic", config.MessagesAPI, [4]string{"", "", "k", "2023-06-01"}},
		{"anthropic", config.ChatAPI, [4]string{"Bearer k", "", "k"}},
		{"gateway", config.MessagesAPI, [4]string{"Bearer k", "", "k", "2023-06-01"}},
	} {
		r, server := taped(t, c.api, says(c.api, "hi"))
		r.model.Provider, r.model.KeyEnv, r.env["KEY"] = c.provider, "KEY", "k"
		r.ask(t, hello...)
		h := server.head.Header
		equal(t, [4]string{h.Get("Authorization"), h.Get("Api-Key"), h.Get("X-Api-Key"), h.Get("Anthropic-Version")}, c.want)
		equal(t, h.Get("Content-Type"), "application/json")
	}
}

func TestEveryAPIStreamsOverOneConnection(t *testing.T) {
	for _, api := range apis {
		r, _ := taped(t, api, says(api, "a", "é\n"))
		var reused []bool
		var pieces []string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = append(reused, c.Reused) }})
		for range 2 {
			_, err := r.Open(r.model, "", nil).Ask(ctx, hello, func(s string) { pieces = append(pieces, s) })
			equal(t, err, nil)
		}
		equal(t, pieces, []string{"a", "é\n", "a", "é\n"})
		equal(t, reused, []bool{false, true})
	}
}

func TestPingsAreSilence(t *testing.T) {
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		_, _ = io.Copy(io.Discard, q.Body)
		for tick := time.Tick(time.Millisecond); http.NewResponseController(w).Flush() == nil; <-tick {
			fmt.Fprint(w, named(`{"type":"ping"}`))
		}
	})
	r.model.API, r.idle = config.MessagesAPI, 50*time.Millisecond
	r.fails(t, supervision.Stalled, "idle_timeout_seconds")
}

func TestUnseenReasoningMayTakeLonger(t *testing.T) {
	for api, c := range map[string]struct{ reasoning, text string }{
		config.ResponsesAPI: {itemEvent("added", "0", `{"type":"reasoning"}`), itemEvent("added", "1", `{"type":"message"}`)},
		config.MessagesAPI:  {blockStart(0, `"type":"thinking"`), blockStart(1, `"type":"text"`)},
	} {
		for events, want := range map[string]time.Duration{named(c.reasoning): 5 * time.Minute, named(c.reasoning, c.text): time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				silence, server := io.Pipe()
				began, s := time.Now(), newStream(wireOf(config.Model{API: api}, nil), time.Minute, func() { _ = server.Close() }, nil)
				equal(t, s.read(io.MultiReader(strings.NewReader(events), silence)) != nil, true)
				equal(t, time.Since(began), want)
			})
		}
	}
}

func TestBrokenAttemptsAreCounted(t *testing.T) {
	for _, api := range apis {
		start, text, _ := saying(api, "12345678")
		check := func(r *rig, cancels bool) {
			t.Helper()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.model.API = api
			reply, err := r.open().Ask(ctx, hello, func(string) {
				if cancels {
					cancel()
				}
			})
			if u := reply.Usage; err == nil || u.Input < 50 || u.Output != 2 || reply.Message.Text != "" || api == config.MessagesAPI && u.Cached != 30 {
				t.Errorf("%s: %+v, %v", api, reply, err)
			}
		}
		check(serving(t, lingering(start+text)), true)
		check(serving(t, func(w http.ResponseWriter, _ *http.Request) { // the connection is aborted
			fmt.Fprint(w, start+text)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}), false)

		r, server := taped(t, api, "")
		server.play(func(string) (int, string) { return http.StatusServiceUnavailable, "down" })
		reply, _ := r.open().Ask(t.Context(), hello, nil)
		equal(t, reply.Usage, agent.Usage{})
	}
}

func TestCachedTokensAndCost(t *testing.T) {
	for fields, want := range map[string]agent.Usage{
		`"prompt_tokens_details":{"cached_tokens":30}`:                                     {Cached: 30},
		`"prompt_cache_hit_tokens":30`:                                                     {Cached: 30},
		`"cached_tokens":30,"prompt_tokens_details":null`:                                  {Cached: 30},
		`"prompt_tokens_details":{"cached_tokens":30,"cache_write_tokens":10},"cost":0.25`: {Cached: 30, CacheWritten: 10, USD: 0.25},
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`:          {USD: 1.25},
		`"cost":0.25,"is_byok":false,"cost_details":{"upstream_inference_cost":0.25}`:      {USD: 0.25},
		`"cost":{"total":1}`: {},
		`"cost":-1,"prompt_tokens_details":{"cached_tokens":999,"cache_write_tokens":-9999}`: {Cached: 50},
	} {
		r, _ := scripted(t, raw(sse(finish("stop"), `{"choices":[],"usage":{"prompt_tokens":50,"completion_tokens":9,`+fields+`}}`, "[DONE]")))
		want.Input, want.Output = 50, 9
		equal(t, r.ask(t, hello...).Usage, want)
	}
}
