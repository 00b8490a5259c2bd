package model

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/supervision"
)

// readsAndAnswers takes the tiny model through a call and its result, and returns its second reply.
func (r *rig) readsAndAnswers(t *testing.T, system string) agent.Reply {
	t.Helper()
	chat := r.Open(r.model, system, append([]agent.ToolSpec{{Name: "Other"}}, readTool...))
	first, err := chat.Ask(t.Context(), hello, nil)
	equal(t, err, nil)
	if len(first.Message.Calls) != 1 || first.Usage.Input < len(system) {
		t.Fatalf("got %+v", first)
	}
	call := first.Message.Calls[0]
	equal(t, call.Name+strings.ReplaceAll(call.Args, " ", ""), `Read{"file_path":"`+testenv.LlamaFile+`"}`)

	var pieces []string
	second, err := chat.Ask(t.Context(), answered(hello[:1:1], first.Message), func(s string) { pieces = append(pieces, s) })
	equal(t, err, nil)
	equal(t, []string{second.Message.Text, strings.Join(pieces, "")}, []string{testenv.LlamaAnswer, testenv.LlamaAnswer})
	equal(t, len(pieces) > 1, true)
	equal(t, second.Usage.Output, len(strings.Fields(testenv.LlamaAnswer))+1)
	return second
}

func (r *rig) overflows(t *testing.T, bytes, window int) agent.Usage {
	t.Helper()
	reply, err := r.open().Ask(t.Context(), []agent.Message{user(strings.Repeat("x", bytes))}, nil)
	if e, ok := errors.AsType[*supervision.ModelError](err); !ok || e.Cause != supervision.Overflow || e.Window != window || e.Input < window*7/8-r.model.MaxOutput {
		t.Fatalf("past the window, got %#v", err)
	}
	return reply.Usage
}

func TestLlamaServer(t *testing.T) {
	baseURL := testenv.Llama(t)
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			r := newRig(t, baseURL)
			r.model.API = api
			equal(t, r.Probe(t.Context(), r.model), nil)
			equal(t, r.readsAndAnswers(t, strings.Repeat("Be brief. ", 300)).Usage.Cached > 3000, true)

			toolless, err := r.Open(r.model, "", nil).Ask(t.Context(), hello, nil)
			equal(t, err, nil)
			equal(t, toolless.Message.Text, testenv.LlamaAnswer)
			equal(t, r.ask(t, pictured()...).Message.Text, testenv.LlamaAnswer) // which it cannot view
			r.overflows(t, 70_000, 65_536)

			if api != config.ResponsesAPI { // there, this server calls a reply that was cut short complete
				r.model.MaxOutput = 3
				if cut := r.ask(t, hello...); !cut.Truncated || cut.Message.Calls != nil {
					t.Errorf("at the output cap, got %+v", cut)
				}
			}
		})
	}
}

func TestOllama(t *testing.T) {
	const window = 2048
	baseURL := testenv.Ollama(t, window)
	fresh := func(t *testing.T) *rig {
		r := newRig(t, baseURL)
		r.model.Provider, r.model.ID = "ollama", testenv.OllamaModel
		return r
	}
	t.Run("too much is not sent, even before the model is loaded", func(t *testing.T) {
		equal(t, fresh(t).overflows(t, 20_000, window), agent.Usage{})
	})
	t.Run("a prompt that was cut short corrects the estimate", func(t *testing.T) {
		r := fresh(t) // this model takes a token for each byte, far more than is first assumed
		equal(t, r.overflows(t, 3000, window).Input, window)
		equal(t, r.overflows(t, 3000, window), agent.Usage{})
	})
	t.Run("a talk", func(t *testing.T) {
		r := fresh(t)
		r.model.MaxOutput = 8192
		r.readsAndAnswers(t, "Be brief.")
		equal(t, r.overflows(t, 4000, window), agent.Usage{})
		equal(t, r.ask(t, pictured()...).Usage.Input > 2*len(unseen), true)
	})
	t.Run("an unknown model", func(t *testing.T) {
		r := fresh(t)
		equal(t, r.Probe(t.Context(), r.model), nil)
		r.model.ID = "absent"
		r.fails(t, supervision.Rejected, "not found")
		holds(t, fmt.Sprint(r.Probe(t.Context(), r.model)), "ollama pull absent", "tiny:latest")
	})
}

func TestLMStudioIsAskedForItsWindow(t *testing.T) {
	var loaded atomic.Bool
	var lastCap atomic.Int64
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		switch {
		case q.URL.Path != "/api/v1/models":
			var limit int64
			_, _ = fmt.Fscanf(q.Body, `{"model":"main","stream":true,"stream_options":{"include_usage":true},"max_tokens":%d`, &limit)
			lastCap.Store(limit)
			loaded.Store(true)
			fmt.Fprint(w, whole())
		case loaded.Load():
			fmt.Fprint(w, `{"models":[{"key":"main","max_context_length":131072,"loaded_instances":[{"id":"main","config":{"context_length":4096}}]}]}`)
		default:
			fmt.Fprint(w, `{"models":[{"key":"main","max_context_length":131072,"loaded_instances":[]}]}`)
		}
	})
	r.model.Provider, r.model.MaxOutput = "lmstudio", 8192
	r.ask(t, hello...)
	equal(t, lastCap.Load(), 8192)
	r.overflows(t, 20_000, 4096)
	r.ask(t, hello...)
	equal(t, lastCap.Load() > 3900 && lastCap.Load() < 4096, true)
}
