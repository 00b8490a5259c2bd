package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
)

// forkTools are those that the CLI has its own of, under the same names as Aetheel's.
var forkTools = []string{"Read", "Glob", "Grep", "Write", "Edit", "Bash"}

// settings make the CLI ask before every call, also those that it takes for harmless. They keep it from removing
// old sessions, and from adding its name to commits.
const settings = `{"permissions":{"ask":["Read","Glob","Grep","Write","Edit","Bash","SendMessage","mcp__` + serverName + `"]},` +
	`"cleanupPeriodDays":36500,"attribution":{"commit":"","pr":""}}`

// A hook makes it ask before it starts a subagent. Under a rule to ask, no message could wake one that has finished.
const (
	hooks    = `{"PreToolUse":[{"matcher":"Agent","hookCallbackIds":["ask"]}]}`
	askFirst = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask"}}`
)

func (r *run) offers(tool string) bool {
	return slices.ContainsFunc(r.setup.Offered, func(spec agent.ToolSpec) bool { return spec.Name == tool })
}

// ownTools lists the CLI's tools that the agent has.
func (r *run) ownTools() []string {
	tools := slices.DeleteFunc(slices.Clone(forkTools), func(tool string) bool { return !r.offers(tool) })
	if r.offers("Delegate") {
		if tools = append(tools, "Agent"); r.offers("SendMessage") {
			tools = append(tools, "SendMessage")
		}
	}
	if r.offers("Delegate") || r.offers("Bash") {
		tools = append(tools, "TaskStop")
	}
	return tools
}

// rule answers the CLI's question whether it may make a call.
func (r *run) rule(ctx context.Context, key string, q request) verdict {
	if err := r.permit(ctx, key, q); err != nil {
		return verdict{Behavior: "deny", Message: err.Error()}
	}
	if !slices.Contains(forkTools, q.Tool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls[q.ToolUseID] = q
	}
	return verdict{Behavior: "allow", Input: q.Input}
}

func (r *run) permit(ctx context.Context, key string, q request) (err error) {
	r.mu.Lock()
	caller, cwd, ended := r.members[q.AgentID], r.cwd, r.ended
	r.mu.Unlock()
	in, args, risk := decode[input](q.Input), q.Input, ""
	tool, bridged := strings.CutPrefix(q.Tool, bridgePrefix)
	switch {
	case caller == nil || ended || r.gone(caller):
		return errors.New("this agent is not running")
	case caller.guest != "" && (tool == "Agent" || bridged && slices.Contains(notForGuests, tool)):
		return errors.New("only the agent that started you can do that: say so in your report")
	case bridged: // the agent's own rules apply when the call is made
		return r.confine(caller, tool, args)
	case !slices.Contains(r.ownTools(), tool):
		return fmt.Errorf("%s is not among this agent's tools", tool)
	case tool == "TaskStop":
		return nil
	case tool == "Agent":
		tool = "Delegate"
		args, err = r.delegation(in)
	case tool == "SendMessage":
		if !isName(in.To) { // it could otherwise be the address of another program
			err = fmt.Errorf("this reaches your own subagents, and main: for anyone else, use %sSendMessage", bridgePrefix)
		}
	case tool == "Bash":
		risk = r.box.Risk(r.env.Sandbox)
	default:
		args, err = r.fileCall(tool, in, cwd)
	}
	if err = cmp.Or(err, r.confine(caller, tool, args)); err == nil {
		err = r.host.Permit(ctx, key, tool, args, risk)
	}
	if err == nil && tool == "SendMessage" && caller.guest != "" && in.Message != "" {
		r.host.Say(caller.guest, in.Message)
	}
	return err
}

func isName(text string) bool {
	return strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// confine holds a subagent to its own definition.
func (r *run) confine(m *member, tool string, args json.RawMessage) error {
	if m.teammate == nil {
		return nil
	}
	if !slices.Contains(m.teammate.Tools, tool) && !slices.Contains(m.teammate.Tools, bridgePrefix+tool) {
		return fmt.Errorf("%s is not among this agent's tools", tool)
	}
	ruling := r.policy.Check(agent.ToolCall{Name: tool, Args: string(args)}, rulesOf(m.teammate.definition, tool), "")
	if ruling.Denied != "" || ruling.Doubtful {
		return errors.New(cmp.Or(ruling.Denied, ruling.Ask))
	}
	return nil
}

// delegation words an Agent call as the rules know it. The CLI's built-in types count as general.
func (r *run) delegation(in input) (json.RawMessage, error) {
	if in.Isolation != "" {
		return nil, fmt.Errorf("leave isolation out: for a subagent with files of its own, use %sDelegate", bridgePrefix)
	}
	name := config.General
	for defined := range r.teammates {
		if config.SameName(defined, in.SubagentType) {
			name = defined
		}
	}
	return encode(map[string]string{"agent": name, "task": in.Prompt}), nil
}

// fileCall words a file tool's call with paths relative to the project. With no sandbox, the CLI works in a copy
// elsewhere. Beyond the fork, it lets these tools reach only its own scratch files.
func (r *run) fileCall(tool string, in input, cwd string) (json.RawMessage, error) {
	relative := func(path string) string {
		if name, inside := subpath.Of(cwd, path); inside {
			return name
		}
		return path
	}
	if tool == "Glob" || tool == "Grep" {
		return encode(map[string]string{"path": relative(in.Path), "pattern": relative(in.Pattern)}), nil
	}
	name := filepath.ToSlash(filepath.Clean(relative(in.FilePath)))
	switch inside := filepath.IsLocal(name); {
	case inside && r.policy.Hidden(name):
		return nil, fmt.Errorf("%s is hidden from tools", name)
	case tool != "Read" && !inside:
		return nil, fmt.Errorf("%s is outside the project", name)
	case tool != "Read" && slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git"):
		return nil, errors.New("git's own files cannot be written")
	}
	return encode(map[string]string{"file_path": name}), nil
}
