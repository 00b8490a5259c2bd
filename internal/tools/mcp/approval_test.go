package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/aetheel/aetheel"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestAToolThatMayWriteAsksFirst(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	var calls script.Reply
	for name, hints := range map[string]*sdk.ToolAnnotations{"look": {ReadOnlyHint: true}, "allowed": nil, "erase": nil, "add": {DestructiveHint: new(false)}} {
		tool := &sdk.Tool{Name: name, Annotations: hints, InputSchema: json.RawMessage(`{"type":"object"}`)}
		server.AddTool(tool, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "ran-" + name}}}, nil
		})
		calls.Calls = append(calls.Calls, script.Call{Name: "mcp__s__" + name, Args: script.Args{}})
	}
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	defer site.Close()

	model, cfg := script.New(t, nil)
	cfg.MCP = map[string]config.MCPServer{"s": {URL: site.URL}}
	cfg.Tools.Allow = []string{"mcp__s__allowed"}
	cfg.Subagents.Types = map[string]config.Type{"reader": {Prompt: "Read.", ForkStrategy: config.ReadOnly}}
	model.On("", calls, script.Echo)
	rt, err := aetheel.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	for _, agent := range []string{"", "reader"} {
		result, err := rt.Run(t.Context(), aetheel.Prompt{Agent: agent, Text: "go"})
		if err != nil || !strings.Contains(result.Text, "ran-look") || !strings.Contains(result.Text, "ran-allowed") || strings.Count(result.Text, "needs approval") != 2 {
			t.Errorf("agent %q: %s, %v", agent, result.Text, err)
		}
	}
}
