package claude

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

const (
	// maxRoster bounds the names and descriptions, which the CLI puts in every request.
	maxRoster = 12 << 10
	// maxPrompt bounds each part of a teammate's prompt.
	maxPrompt = 64 << 10
)

// A teammate is one of Aetheel's definitions, as the CLI takes it for a subagent of its own.
type teammate struct {
	Description string   `json:"description"`
	Prompt      string   `json:"prompt"`
	Tools       []string `json:"tools"`
	// Model is empty for the agent's own.
	Model string `json:"model,omitempty"`

	definition *config.Definition
	maxTurns   int
}

// roster returns the agents that this one may delegate to, and that the CLI can run as they are defined. If there
// are too many, the user's own go first. Delegate reaches the rest.
func (r *run) roster() map[string]teammate {
	if !r.offers("Delegate") {
		return nil
	}
	definitions := slices.Clone(r.cfg.Library().Definitions)
	slices.SortStableFunc(definitions, func(a, b *config.Definition) int { return cmp.Compare(rank(a), rank(b)) })
	roster, size := map[string]teammate{}, 0
	for _, d := range definitions {
		call := agent.ToolCall{Name: "Delegate", Args: string(encode(map[string]string{"agent": d.Name}))}
		if r.policy.Check(call, actors.Rules{Only: r.setup.Tools, Deny: r.setup.Deny}, "").Denied != "" {
			continue
		}
		if t, ok := r.teammate(d); ok {
			if size += len(d.Name) + len(t.Description) + len(strings.Join(t.Tools, ", ")); size > maxRoster {
				break
			}
			roster[d.Name] = t
		}
	}
	return roster
}

func rank(d *config.Definition) int {
	if d.Source == config.BuiltIn {
		return 1
	}
	return 0
}

func (r *run) teammate(d *config.Definition) (t teammate, ok bool) {
	engine := strings.ToLower(d.Engine)
	model, err := chooseModel(r.cfg, d.Model, "")
	inherits := d.Model == "" || strings.EqualFold(d.Model, "inherit")
	switch {
	case d.Name == config.Reflection || d.Name == config.Archival:
		return t, false
	case engine != "" && engine != "native" && engine != config.ClaudeEngine, !reflect.ValueOf(d.Permissions).IsZero():
		return t, false
	case !inherits && (err != nil || model.Provider != r.model.Provider || !r.runsOn(d, model)):
		return t, false
	}
	id, err := r.cfg.Identity(d)
	if err != nil {
		return t, false
	}
	var prompt []string
	for _, part := range []string{id.Soul, d.Prompt, guestCharter, id.Skill, id.Notes, id.Project} {
		if part != "" {
			prompt = append(prompt, agent.Excerpt(part, maxPrompt))
		}
	}
	t = teammate{
		Description: fmt.Sprintf("%.200s", strings.Join(strings.Fields(cmp.Or(d.Description, d.Prompt, d.Name)), " ")),
		Prompt:      strings.Join(prompt, "\n\n"), Tools: r.toolsOf(d),
		definition: d, maxTurns: cmp.Or(d.MaxTurns, r.cfg.Subagents.MaxTurns),
	}
	if !inherits {
		t.Model = model.ID
	}
	return t, len(t.Tools) > 0
}

// runsOn reports whether a definition means this model. For a native agent, a bare name is of the default provider.
func (r *run) runsOn(d *config.Definition, m config.Model) bool {
	if strings.EqualFold(d.Engine, config.ClaudeEngine) || r.cfg.Inherits(d.Model) {
		return true
	}
	native, err := r.cfg.ResolveModel(d.Model)
	return err == nil && native.Name() == m.Name()
}

// toolsOf lists the tools that both the agent and a definition have. A subagent shares the agent's fork and sandbox,
// so it loses those that its own would have held back.
func (r *run) toolsOf(d *config.Definition) (tools []string) {
	sameSandbox := reflect.DeepEqual(r.cfg.SandboxFor(d.Type), r.env.Sandbox)
	apart := !r.setup.ReadOnly && (d.Strategy() == config.ReadOnly || d.Strategy() == config.FullCopy)
	for _, tool := range r.ownTools() {
		switch {
		case tool == "Agent" || tool == "TaskStop", tool == "Bash" && !sameSandbox:
		case apart && (tool == "Bash" || tool == "Write" || tool == "Edit"):
		case r.policy.Offers(tool, rulesOf(d, tool)):
			tools = append(tools, tool)
		}
	}
	for _, spec := range r.bridged() {
		if spec.Name != "Read" && !slices.Contains(notForGuests, spec.Name) && r.policy.Offers(spec.Name, rulesOf(d, spec.Name)) {
			tools = append(tools, bridgePrefix+spec.Name)
		}
	}
	return tools
}

// rulesOf returns what binds a definition's use of a tool. Every agent may send messages.
func rulesOf(d *config.Definition, tool string) actors.Rules {
	if tool == "SendMessage" {
		return actors.Rules{Deny: d.DisallowedTools}
	}
	return actors.Rules{Only: d.Tools, Deny: d.DisallowedTools}
}
