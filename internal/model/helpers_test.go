package model

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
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
