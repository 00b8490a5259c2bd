package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ actors.Models = (*Client)(nil)

var (
	hello    = []agent.Message{user("hello")}
	readTool = []agent.ToolSpec{{
		Name: "Read", Description: "Reads a file.",
		Schema: json.RawMessage(`{"type":"object","properties":{"file_path":{"type":"string"}},"required":["file_path"]}`),
	}}
)

func user(text string) agent.Message { return agent.Message{Role: agent.User, Text: text} }

func result(id, text string) agent.Message {
	return agent.Message{Role: agent.Tool, CallID: id, Text: text}
}

// A rig is a client and one model for it to call.
type rig struct {
	*Client
	model config.Model
	env   map[string]string
}

func newRig(t testing.TB, baseURL string) *rig {
	r := &rig{model: config.Model{Provider: "mock", ID: "main", BaseURL: baseURL, MaxOutput: 100}, env: map[string]string{}}
	cfg := config.Default()
	cfg.Getenv = func(name string) string { return r.env[name] }
	r.Client = New(cfg)
	t.Cleanup(r.Close)
	return r
}

func scripted(t testing.TB, steps ...aetheeltest.Step) (*rig, *aetheeltest.Server) {
	server := aetheeltest.NewServer()
	t.Cleanup(server.Close)
	server.On("", steps...)
	return newRig(t, server.URL), server
}

// serving is for what a script cannot do: look at headers, or misbehave below the level of events.
func serving(t testing.TB, handler http.HandlerFunc) *rig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newRig(t, server.URL+"/v1")
}

func (r *rig) open() actors.Chat { return r.Open(r.model, "Be brief.", readTool) }

func (r *rig) ask(t testing.TB, history ...agent.Message) agent.Reply {
	t.Helper()
	reply, err := r.open().Ask(t.Context(), history, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// fails asks, and demands a failure with this cause whose message has this text.
func (r *rig) fails(t testing.TB, cause supervision.Cause, text string) supervision.ModelError {
	t.Helper()
	_, err := r.open().Ask(t.Context(), hello, nil)
	e, ok := errors.AsType[*supervision.ModelError](err)
	if !ok || e.Cause != cause || !strings.Contains(e.Message, text) {
		t.Fatalf("got %#v, want cause %d and %q", err, cause, text)
	}
	return *e
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func part(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// whole is a stream of these events that then finishes properly.
func whole(events ...string) string { return sse(append(events, finish("stop"), "[DONE]")...) }

func raw(body string) aetheeltest.Reply { return aetheeltest.Reply{Raw: body} }

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

var apis = []string{config.ChatAPI, config.ResponsesAPI, config.MessagesAPI}

// A tape is a server of any API. It records each request, and answers it with answer.
type tape struct {
	mu     sync.Mutex
	answer func(body string) (status int, reply string)
	bodies []string
	head   *http.Request
}

func taped(t testing.TB, api, reply string) (*rig, *tape) {
	p := &tape{}
	p.play(func(string) (int, string) { return http.StatusOK, reply })
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		body, _ := io.ReadAll(q.Body)
		if !json.Valid(body) {
			t.Errorf("the request is not JSON: %s", body)
		}
		p.mu.Lock()
		p.bodies, p.head = append(p.bodies, string(body)), q.Clone(q.Context())
		status, reply := p.answer(string(body))
		p.mu.Unlock()
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	})
	r.model.API = api
	return r, p
}

func (p *tape) play(answer func(body string) (int, string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer, p.bodies = answer, nil
}

func (p *tape) all() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.bodies)
}

func (p *tape) last() string { return p.all()[len(p.all())-1] }

// named is a stream whose events are named after their types, as Responses and Messages send them.
func named(events ...string) (stream string) {
	for _, e := range events {
		stream += "event: " + strings.Split(e, `"`)[3] + "\n" + sse(e)
	}
	return stream
}

// saying is a reply of these pieces of text in three parts: what comes before them, their events, and its end.
func saying(api string, pieces ...string) (start, text, end string) {
	for _, piece := range pieces {
		text += map[string]string{
			config.ChatAPI:      sse(part(`"content":` + quote(piece))),
			config.ResponsesAPI: named(outputText(piece)),
			config.MessagesAPI:  named(blockDelta(0, "text", piece)),
		}[api]
	}
	switch api {
	case config.ResponsesAPI:
		return named(`{"type":"response.created","response":{"status":"in_progress"}}`), text, named(completed)
	case config.MessagesAPI:
		return named(messageStart, blockStart(0, `"type":"text","text":""`)), text, named(stop("end_turn"), messageStop)
	}
	return sse(part(`"role":"assistant"`)), text, whole()
}

func says(api string, pieces ...string) string {
	start, text, end := saying(api, pieces...)
	return start + text + end
}
