package actors

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/config"
)

// A profile is a definition with every setting resolved. It is journalled once per conversation, and shared by the
// tasks that have it, so a task resumes as it began whatever has become of the files that defined it.
type profile struct {
	Agent       string `json:"agent"`
	Engine      string `json:"engine"`
	Prompt      string `json:"prompt,omitempty"`
	Model       string `json:"model"`
	ModelSource string `json:"model_source"`
	// Named is the model that an engine with names of its own has chosen. Model is then what its children inherit.
	Named string `json:"named,omitempty"`
	// Pinned models were named by someone, so routing leaves them alone.
	Pinned bool `json:"pinned,omitempty"`
	// Schema is what the result must match.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Tools is nil if the definition leaves it out.
	Tools       []string           `json:"tools"`
	Deny        []string           `json:"deny,omitempty"`
	Permissions config.Permissions `json:"permissions,omitzero"`
	Channels    []string           `json:"channels"`
	// Lead marks the profile of a conversation's lead.
	Lead bool `json:"lead,omitempty"`
	// Solo leaves delegation and memory out of the prompt, as for a built-in specialist.
	Solo bool `json:"solo,omitempty"`
	// Situation is the part of Prompt that has the date and the repository's status.
	Situation string `json:"situation,omitempty"`
	// Leaf, unless empty, says why the agent may not delegate.
	Leaf string `json:"leaf,omitempty"`
	// Roster names the agents that the prompt describes, if they are few.
	Roster []string `json:"roster,omitempty"`
	// Crowded says that the prompt does not describe every agent.
	Crowded bool `json:"crowded,omitempty"`
	// Mute agents have no tools at all, not even the bus.
	Mute        bool               `json:"mute,omitempty"`
	Fork        config.Strategy    `json:"fork"`
	Integration config.Integration `json:"integration,omitempty"`
	Timeout     config.Seconds     `json:"timeout_seconds"`
	MaxTurns    int                `json:"max_turns"`
	MaxRestarts int                `json:"max_restarts"`
	Sandbox     config.Sandbox     `json:"sandbox"`

	seq    int64
	equip  sync.Once
	kit    *kit
	kitErr error
}

func (p *profile) runsOn() string { return cmp.Or(p.Named, p.Model) }

func (p *profile) key() string {
	key, _ := json.Marshal(p) // plain data
	return string(key)
}

// define journals a profile, unless one like it is there, and returns its number.
func (c *conversation) define(p *profile) int64 {
	if p.seq == 0 {
		key := p.key()
		if c.defined[key] == nil {
			c.defined[key] = p
			c.addFor(0, leadID, p)
		}
		p.seq = c.defined[key].seq
	}
	return p.seq
}

// A wish is what a Delegate call asks for. The definition goes before it.
type wish struct {
	agent       string
	fork        config.Strategy
	integration config.Integration
	// verbatim reports are acted on by a kind, whatever integration the definition has.
	verbatim bool
	// byCode lets a kind's own name stand for a definition. A model must go by the definitions.
	byCode bool
	schema string
	route  route
}

// childProfile resolves a subagent at the given depth, or says why there can be none.
func (c *conversation) childProfile(library *config.Library, parent *profile, depth int, want wish) (*profile, error) {
	if why := c.leaf(depth - 1); why != "" {
		return nil, errors.New(why)
	}
	d, err := library.Find(cmp.Or(want.agent, config.General))
	switch _, isKind := c.rt.engines[strings.ToLower(want.agent)]; {
	case !isKind || !want.byCode:
	case err != nil:
		d, err = &config.Definition{Name: want.agent, Source: config.FromSettings, Type: config.Type{Engine: want.agent}}, nil
	case d.Source == config.BuiltIn && d.Engine == "" && parent.Engine != teamEngine: // a team's members have been checked
		err = fmt.Errorf("%s names both a kind and a built-in agent: rename the kind, or set engine under [subagents.types.%[1]s]", d.Name)
	}
	if err != nil {
		return nil, err
	}
	p, err := c.rt.resolve(d, parent, want.route)
	if err != nil {
		return nil, fmt.Errorf("%s cannot run: %w", d.Name, c.rt.discreet(d.Name, err))
	}
	p.Fork = cmp.Or(d.Strategy(), want.fork, c.cfg.Subagents.ForkStrategy)
	if want.fork == config.ReadOnly || parent.Fork == config.ReadOnly {
		p.Fork = config.ReadOnly
	}
	p.Integration, p.Leaf = cmp.Or(d.Integration, want.integration, config.Append), c.leaf(depth)
	if want.verbatim {
		p.Integration = config.Append
	}
	if want.schema != "" {
		p.Schema = json.RawMessage(want.schema)
		if _, err := compileSchema(p.Schema); err != nil {
			return nil, err
		}
	}
	p.Solo = d.Source == config.BuiltIn && d.Name != config.General && d.Tools == nil
	p.Situation = c.situation()
	if err := c.writePrompt(p, d, library); err != nil {
		return nil, fmt.Errorf("%s cannot run: %w", d.Name, c.rt.discreet(d.Name, err))
	}
	return p, nil
}

// leaf says why an agent at that depth may not delegate, if it may not.
func (c *conversation) leaf(depth int) string {
	switch s := c.cfg.Subagents; {
	case !s.Enabled:
		return "subagents are turned off (subagents.enabled)"
	case depth >= s.MaxDepth:
		return fmt.Sprintf("you are at the limit of %d levels of subagents (subagents.max_depth): do the work yourself", s.MaxDepth)
	}
	return ""
}

// leadProfile resolves the lead: the general type, unless the user chose another agent or model.
func (c *conversation) leadProfile(library *config.Library, choice led, to route, situation string) (*profile, error) {
	d := &config.Definition{Name: config.General, Source: config.FromSettings, Type: config.Type{Engine: c.cfg.Engines.Lead}}
	if choice.Agent != "" {
		found, err := library.Find(choice.Agent)
		if err != nil {
			return nil, err
		}
		d = new(*found)
	}
	d.Model = cmp.Or(choice.Model, d.Model)
	p, err := c.rt.resolve(d, &profile{}, to)
	if err != nil {
		return nil, err
	}
	if !c.rt.engines[p.Engine].Leads {
		return nil, fmt.Errorf("%s cannot lead: its engine, %s, only runs tasks", d.Name, p.Engine)
	}
	if choice.Model != "" {
		p.ModelSource = "named for the run"
	}
	p.Fork, p.Leaf = config.CopyOnWrite, c.leaf(0)
	if d.ForkStrategy == config.ReadOnly {
		p.Fork = config.ReadOnly
	}
	p.Lead, p.MaxTurns, p.Situation = true, cmp.Or(d.MaxTurns, c.cfg.Subagents.LeadMaxTurns), situation
	// A small model that is shown Delegate hands over jobs that it could do, in too few words for anyone else to.
	if m, err := c.cfg.ResolveModel(p.Model); err == nil && m.Window <= smallWindow {
		p.Solo = choice.Agent == "" && !choice.WantsAgents
	}
	return p, c.writePrompt(p, d, library)
}

// resolve settles what does not depend on the call. An engine or a model that is not set up is an error, never a
// silent switch.
func (r *Runtime) resolve(d *config.Definition, parent *profile, to route) (*profile, error) {
	cfg := r.cfg
	p := &profile{
		Agent: d.Name, Engine: kindOf(d.Engine),
		Tools: d.Tools, Deny: d.DisallowedTools, Permissions: d.Permissions, Channels: d.Channels,
		Timeout: cmp.Or(d.Timeout, cfg.Subagents.Timeout), MaxTurns: cmp.Or(d.MaxTurns, cfg.Subagents.MaxTurns),
		MaxRestarts: *cmp.Or(d.MaxRestarts, &cfg.Supervision.MaxRestarts), Sandbox: cfg.SandboxFor(d.Type),
	}
	engine, ok := r.engines[p.Engine]
	if !ok || p.Engine == teamEngine {
		return nil, fmt.Errorf(`the engine %q is not part of this program: set engine = "native" under [subagents.types.%q]`, d.Engine, d.Name)
	}
	if engine.Check != nil {
		if err := engine.Check(cfg, d); err != nil {
			return nil, err
		}
	}
	name := d.Model
	if engine.Model != nil && !strings.Contains(name, "/") {
		name = ""
	}
	switch {
	case name != "" && !cfg.Inherits(name):
		p.ModelSource, p.Pinned = "named for the agent", true
	case parent.Model != "" && (name != "" || cfg.Subagents.InheritModel):
		name, p.ModelSource, p.Pinned = parent.Model, "inherited", parent.Pinned
	default:
		name, p.ModelSource = to.model, cmp.Or(to.reason, "default")
	}
	model, err := cfg.ResolveModel(name)
	if err == nil {
		p.Model = model.Name()
	} else if p.Engine == nativeEngine || d.Model != "" && engine.Check == nil { // another may never call one, or finds its own
		return p, err
	}
	if engine.Model != nil {
		if p.Named = engine.Model(cfg, d.Model, p.Model); p.Named != p.Model {
			p.ModelSource = "chosen by its engine"
		}
	}
	return p, nil
}

// Check returns the model that an agent would get under the default lead, or why it could not run.
func (r *Runtime) Check(d *config.Definition) (model string, err error) {
	p, err := r.resolve(d, &profile{Model: r.cfg.DefaultModel()}, route{})
	if err != nil {
		return "", err
	}
	return p.runsOn(), nil
}

// absentLead stands above a program's jobs in a conversation that has no lead. It is never woken, and needs no model.
func absentLead() *profile {
	return &profile{Agent: config.General, Engine: nativeEngine, Mute: true, Fork: config.CopyOnWrite}
}

func (c *conversation) summaryProfile(model string) *profile {
	return &profile{
		Agent: string(Summary), Engine: nativeEngine, Prompt: summaryPrompt, Model: model, ModelSource: "inherited", Mute: true,
		Fork: config.ReadOnly, Timeout: c.cfg.Subagents.Timeout, MaxTurns: 3, MaxRestarts: c.cfg.Supervision.MaxRestarts,
	}
}
