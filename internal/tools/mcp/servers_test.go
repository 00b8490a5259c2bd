package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

const secret = "hunter2-token"

type section = map[string]config.MCPServer

func start(t *testing.T, servers section, env map[string]string) *Servers {
	cfg := config.Default()
	cfg.Project, cfg.MCP, cfg.Getenv = t.TempDir(), servers, func(name string) string { return env[name] }
	s := New(cfg, hclog.NewNullLogger())
	t.Cleanup(s.Close)
	return s
}

func call(ctx context.Context, s *Servers, name, args string) (string, error) {
	for _, tool := range s.Tools(ctx) {
		if tool.Name == name {
			return tool.Run(ctx, actors.Env{}, json.RawMessage(args))
		}
	}
	return "", errors.Join(append(s.Problems(), errors.New("no tool "+name))...)
}

func wantText(t *testing.T, s *Servers, name, args, want string) string {
	t.Helper()
	got, err := call(t.Context(), s, name, args)
	if err != nil || !strings.Contains(got, want) {
		t.Fatalf("%s: got %.300q, %v; want %q", name, got, err, want)
	}
	return got
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Fatalf("got %v; want %q", err, want)
	}
}

// serve runs a server whose one tool is "do", for those who have the secret.
func serve(t *testing.T, do sdk.ToolHandler) *httptest.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	server.AddTool(&sdk.Tool{Name: "do", InputSchema: json.RawMessage(`{"type":"object"}`)}, do)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web
}

func connectTo(t *testing.T, url string) *Servers {
	return start(t, section{"s": {URL: url, TokenEnv: "TOKEN"}}, map[string]string{"TOKEN": secret})
}

func TestNoServersCostNothing(t *testing.T) {
	s := start(t, nil, nil)
	if n := testing.AllocsPerRun(10, func() { s.Tools(t.Context()) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestResultsAndErrors(t *testing.T) {
	s := connectTo(t, serve(t, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		switch string(r.Params.Arguments) {
		case `{"long":1}`:
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.Repeat("x", maxResult+7)}}}, nil
		case `{"fail":1}`:
			return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: "no access for " + secret}}}, nil
		case `{"refuse":1}`:
			return nil, errors.New("not today")
		}
		return &sdk.CallToolResult{StructuredContent: map[string]int{"n": 1}}, nil
	}).URL)
	wantText(t, s, "mcp__s__do", `{"long":1}`, "x\n[Cut: 7 bytes more.]")
	_, err := call(t.Context(), s, "mcp__s__do", `{"fail":1}`)
	wantError(t, err, "no access for ***")
	_, err = call(t.Context(), s, "mcp__s__do", `{"refuse":1}`)
	wantError(t, err, "not today")
	wantText(t, s, "mcp__s__do", `{}`, `{"n":1}`)
	if tool := s.Tools(t.Context())[0]; string(tool.Schema) != `{"properties":{},"type":"object"}` || tool.Repeatable || !tool.Outside {
		t.Errorf("the tool is %+v", tool)
	}
}

func TestCutOffCallIsNotSentAgain(t *testing.T) {
	var calls atomic.Int32
	var web atomic.Pointer[httptest.Server]
	web.Store(serve(t, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if calls.Add(1) == 1 {
			web.Load().CloseClientConnections()
		}
		return &sdk.CallToolResult{}, nil
	}))
	s := connectTo(t, web.Load().URL)
	_, err := call(t.Context(), s, "mcp__s__do", `{}`)
	wantError(t, err, "unknown")
	wantText(t, s, "mcp__s__do", `{}`, "No output")
	if calls.Load() != 2 || len(s.Problems()) != 0 {
		t.Errorf("%d calls arrived; problems: %v", calls.Load(), s.Problems())
	}
}

func TestProblemsOverHTTP(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token followed a redirect") }))
	defer elsewhere.Close()
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for want, settings := range map[string]config.MCPServer{
		"Unauthorized":     {URL: serve(t, nil).URL},
		"OTHER is not set": {URL: redirect.URL, TokenEnv: "OTHER"},
		"redirects":        {URL: redirect.URL, TokenEnv: "TOKEN"},
		"?***":             {URL: hangsUp.URL + "/mcp?key=" + secret},
	} {
		s := start(t, section{"s": settings}, map[string]string{"TOKEN": secret})
		s.Tools(t.Context())
		wantError(t, errors.Join(s.Problems()...), want)
	}
}

func TestNamesAreValidAndUnique(t *testing.T) {
	valid := regexp.MustCompile(`^mcp__[a-zA-Z0-9_-]{1,59}$`)
	part := rapid.StringMatching(`(x{60})?[a_.é]{1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string][2]string{}
		for range 100 {
			pair := [2]string{part.Draw(t, "server"), part.Draw(t, "tool")}
			name := toolName(pair[0], pair[1])
			if owner, taken := owners[name]; !valid.MatchString(name) || taken && owner != pair {
				t.Fatalf("%q is named %q, which %q has", pair, name, owner)
			}
			owners[name] = pair
		}
	})
}
