package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// The CLI gets Aetheel's other tools from an MCP server that is played on its standard input and output.
const (
	serverName   = "aetheel"
	bridgePrefix = "mcp__" + serverName + "__"
)

var (
	// waitForFork would wait for a merge into the fork that the CLI has mounted, and so for ever.
	waitForFork = []string{"Join", "Team"}
	// notForGuests would act in the name of the agent that started them.
	notForGuests = []string{"Delegate", "Cancel", "Agents", "Remember", "Schedule", "Ask", "Broadcast"}
	// together may be called side by side. The CLI does that only with tools that claim to change nothing.
	together = []string{"Delegate", "Ask", "Read", "WebFetch", "WebSearch"}
)

// bridged lists the agent's tools that the CLI calls through Aetheel.
func (r *run) bridged() (specs []agent.ToolSpec) {
	for _, spec := range r.setup.Offered {
		switch {
		case spec.Name == "Read":
			spec.Description = `Read what Aetheel names outside the project's files: "journal:N", "fork:ID/PATH", a saved result or the shared folder.`
		case slices.Contains(forkTools, spec.Name) || slices.Contains(waitForFork, spec.Name):
			continue
		}
		specs = append(specs, spec)
	}
	return specs
}

func (r *run) bridge(ctx context.Context, key string, m rpc) json.RawMessage {
	result := json.RawMessage(`{}`)
	switch m.Method {
	case "initialize":
		result = fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":{"tools":{}},"serverInfo":{"name":%q,"version":"1"}}`, encode(m.Params.ProtocolVersion), serverName)
	case "tools/list":
		result = r.listing()
	case "tools/call":
		text, err := r.call(ctx, key, m)
		if err != nil {
			text = err.Error()
		}
		result = fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":%t}`, encode(text), err != nil)
	}
	return fmt.Appendf(nil, `{"mcp_response":{"jsonrpc":"2.0","id":%s,"result":%s}}`, encode(m.ID), result)
}

func (r *run) listing() json.RawMessage {
	type tool struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"inputSchema,omitempty"`
		Annotations map[string]bool `json:"annotations"`
	}
	tools := []tool{}
	for _, spec := range r.bridged() {
		if spec.Schema == nil {
			spec.Schema = json.RawMessage(`{"type":"object"}`)
		}
		tools = append(tools, tool{spec.Name, spec.Description, spec.Schema, map[string]bool{"readOnlyHint": slices.Contains(together, spec.Name)}})
	}
	return encode(map[string][]tool{"tools": tools})
}

func (r *run) call(ctx context.Context, key string, m rpc) (string, error) {
	tool, in := m.Params.Name, decode[input](m.Params.Arguments)
	r.mu.Lock()
	permitted, ok := r.calls[m.Params.Meta.ToolUseID]
	guest := ""
	if ok {
		guest = r.members[permitted.AgentID].guest
	}
	delete(r.calls, m.Params.Meta.ToolUseID)
	r.mu.Unlock()
	switch {
	case !ok || !slices.ContainsFunc(r.bridged(), func(spec agent.ToolSpec) bool { return spec.Name == tool }):
		return "", fmt.Errorf("%s is not among this agent's tools", tool)
	case tool == "Read":
		handle, err := r.env.Handle(in.FilePath)
		if err != nil {
			return "", err
		}
		if handle == nil {
			return "", errors.New("use your own Read for the project's files")
		}
		_ = handle.Close()
	case tool == "SendMessage" && guest != "" && strings.EqualFold(in.To, actors.UserName) && in.Message != "":
		if err := r.host.Permit(ctx, key, tool, m.Params.Arguments, ""); err != nil {
			return "", err
		}
		r.host.Say(guest, in.Message)
		return "Shown to the user.", nil
	}
	return r.host.Call(ctx, key, tool, m.Params.Arguments)
}
