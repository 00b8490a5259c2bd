package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

const (
	maxName = 64
	// codeRejected is the SDK's own code for a message that its transport could not deliver.
	codeRejected = -32005
)

// list returns a server's tools in order of name, and never nil.
func (s *server) list(ctx context.Context, session *sdk.ClientSession) ([]actors.Tool, error) {
	tools := []actors.Tool{}
	if offers := session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return tools, nil
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, actors.Tool{
			ToolSpec: agent.ToolSpec{Name: toolName(s.name, tool.Name), Description: tool.Description, Schema: schema(tool)},
			Outside:  true,
			Risk:     func(actors.Env) string { return s.risk(tool) },
			Timeout:  s.settings.Timeout.Duration(),
			Run: func(ctx context.Context, _ actors.Env, args json.RawMessage) (string, error) {
				return s.call(ctx, &sdk.CallToolParams{Name: tool.Name, Arguments: args})
			},
		})
	}
	slices.SortStableFunc(tools, func(a, b actors.Tool) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b actors.Tool) bool { return a.Name == b.Name }), nil
}

// risk is the reason to ask before a call. No fork or sandbox confines a server, whichever agent calls it.
func (s *server) risk(tool *sdk.Tool) string {
	if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
		return ""
	}
	return fmt.Sprintf("it may change things outside the sandbox, and [tools] allow does not list %s", toolName(s.name, tool.Name))
}

// toolName makes a name that every provider accepts. One that had to be changed, or that another server and tool
// could spell too, ends in a checksum. So a name never depends on which other tools there are.
func toolName(server, tool string) string {
	plain := "mcp__" + server + "__" + tool
	name := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, plain)
	if name == plain && len(name) <= maxName && !strings.Contains(server+"_", "__") {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(server+"\x00"+tool)))
	return name[:min(len(name), maxName-len(sum))] + sum
}

// schema fills in what providers insist on and servers may leave out.
func schema(tool *sdk.Tool) json.RawMessage {
	given, _ := tool.InputSchema.(map[string]any)
	full := map[string]any{"type": "object", "properties": struct{}{}}
	maps.Copy(full, given)
	delete(full, "$schema")
	encoded, _ := json.Marshal(full) // it was decoded from JSON
	return encoded
}

// call sends a call once, whatever becomes of it.
func (s *server) call(ctx context.Context, params *sdk.CallToolParams) (string, error) {
	c, err := s.await(ctx)
	if err != nil {
		return "", fmt.Errorf("the call was not sent to MCP server %s: %w", s.name, err)
	}
	result, err := c.send(ctx, params)
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		s.mu.Lock()
		s.failures = 0
		s.mu.Unlock()
		if result.IsError {
			return "", s.redact(errors.New(render(result)))
		}
		return render(result), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case answered && !errors.Is(err, &jsonrpc.Error{Code: codeRejected}):
		return "", s.redact(errors.New(capped(refusal.Message)))
	}
	s.drop(c, err)
	return "", fmt.Errorf("MCP server %s failed during the call, whose outcome is unknown: %w", s.name, context.Cause(c.ctx))
}

// await returns a connection that has started.
func (s *server) await(ctx context.Context) (*connection, error) {
	c, err := s.connection()
	if err != nil {
		return nil, err
	}
	select {
	case <-c.ready:
	case <-c.ctx.Done():
	case <-ctx.Done():
	}
	return c, errors.Join(ctx.Err(), context.Cause(c.ctx))
}

// send returns as soon as ctx or the connection ends, even while the SDK is stuck writing to a server that has
// stopped reading.
func (c *connection) send(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	var result *sdk.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = c.session.CallTool(ctx, params)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
