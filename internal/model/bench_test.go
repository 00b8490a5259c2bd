package model

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

var twoHundredTokens = strings.Repeat(sse(`{"id":"chatcmpl-000000000000000000000001","created":1700000000,"model":"main",`+
	`"system_fingerprint":"fp","object":"chat.completion.chunk",`+
	`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}]}`), 200) + whole()

// BenchmarkStream sets reading and decoding a reply beside go-openai's reader, which here only splits it into events.
func BenchmarkStream(b *testing.B) {
	for _, api := range apis {
		body := says(api, slices.Repeat([]string{" word"}, 200)...)
		if api == config.ChatAPI {
			body = twoHundredTokens
		}
		b.Run(api, func(b *testing.B) {
			for b.Loop() {
				s := newStream(wireOf(config.Model{API: api}, &config.Dialect{}), time.Hour, func() {}, nil)
				equal(b, s.read(strings.NewReader(body)), nil)
				s.watchdog.Stop()
			}
		})
	}
	b.Run("RecvRaw", func(b *testing.B) {
		client := api("", func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(twoHundredTokens))}, nil
		})
		for b.Loop() {
			s, err := client.CreateChatCompletionStream(b.Context(), openai.ChatCompletionRequest{})
			for err == nil {
				_, err = s.RecvRaw()
			}
			equal(b, err, io.EOF)
		}
	})
}

func BenchmarkOpen(b *testing.B) {
	r, system := newRig(b, "http://127.0.0.1/v1"), strings.Repeat("Be brief. ", 800)
	for b.Loop() {
		r.Open(r.model, system, readTool)
	}
}

// BenchmarkTurn asks again with a history of 4 KB results. It includes the server's work.
func BenchmarkTurn(b *testing.B) {
	for _, api := range apis {
		for _, length := range []int{3, 500} {
			b.Run(fmt.Sprint(api, "/", length), func(b *testing.B) {
				reply, history := says(api, "ok"), []agent.Message{user("hello")}
				r := serving(b, func(w http.ResponseWriter, q *http.Request) {
					_, _ = io.Copy(io.Discard, q.Body)
					fmt.Fprint(w, reply)
				})
				r.model.API = api
				chat := r.open()
				for range length {
					calls := []agent.ToolCall{{ID: "a", Name: "Read", Args: "{}"}}
					history = append(history, agent.Message{Role: agent.Assistant, Calls: calls}, result("a", strings.Repeat("x", 4096)))
				}
				for b.Loop() {
					_, err := chat.Ask(b.Context(), history, nil)
					equal(b, err, nil)
				}
			})
		}
	}
}
