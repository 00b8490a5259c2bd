package actors

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
)

// A kit is a profile made ready to run in this process: its kind, its models and its tools.
type kit struct {
	*profile
	kind    agent.Kind
	models  []config.Model // the first choice, then the fallbacks
	larger  []detour
	noModel error
	schema  *schema.Schema // of its result
	names   config.ToolNames
	tools   map[string]*offer
	specs   []agent.ToolSpec // what the model is offered
	fixed   int              // bytes of prompt and tools
}

// A detour is a model for what outgrows an agent's own, with the key that names it.
type detour struct {
	config.Model
	key string
}

// An offer is a tool or a verb, with the rules that bind it.
type offer struct {
	Tool
	verb    verb
	rules   Rules
	private bool

	compile sync.Once
	schema  *schema.Schema
}

func (c *conversation) kit(p *profile) (*kit, error) {
	p.equip.Do(func() {
		engine, ok := c.rt.engines[p.Engine]
		if !ok {
			p.kitErr = fmt.Errorf("the engine %q is not part of this program", p.Engine)
			return
		}
		k := &kit{profile: p, kind: engine.Kind, tools: map[string]*offer{}, fixed: len(p.Prompt), names: c.cfg.ToolNames}
		k.findModels(c.cfg)
		if p.Schema != nil {
			k.schema, p.kitErr = compileSchema(p.Schema)
		}
		if !p.Mute {
			c.equip(k, engine)
		}
		p.kit = k
	})
	return p.kit, p.kitErr
}

func (k *kit) findModels(cfg *config.Config) {
	first, err := cfg.ResolveModel(k.Model)
	if k.noModel = err; err != nil {
		return
	}
	k.models = []config.Model{first}
	for _, to := range [][2]string{{"default", cfg.DefaultModel()}, {"large_context", cfg.Model.Routing.LargeContext}} {
		if to[1] == "" || k.Pinned || cfg.Model.Routing == (config.Routing{}) {
			continue
		}
		if m, err := cfg.ResolveModel(to[1]); err == nil && m.Name() != first.Name() {
			k.larger = append(k.larger, detour{m, to[0]})
		}
	}
	for _, name := range cfg.Model.Fallback {
		if m, err := cfg.ResolveModel(name); err == nil && m.Name() != first.Name() {
			k.models = append(k.models, m)
		}
	}
}

func (c *conversation) equip(k *kit, engine Engine) {
	own, free := Rules{Only: k.Tools, Deny: k.Deny}, Rules{Deny: k.Deny}
	// A tool that the agent has little use for is not listed in its prompt, but a call of it is served.
	add := func(o *offer, rules Rules, listed bool) {
		if k.tools[o.Name] != nil || !c.allows(k.profile, &o.Tool, rules) {
			return
		}
		o.rules = rules
		k.tools[o.Name] = o
		if listed || slices.Contains(k.Tools, o.Name) {
			spec := o.ToolSpec
			if o.ShortSchema != nil && k.hasSmallWindow() {
				spec.Schema = o.ShortSchema
			}
			k.specs = append(k.specs, spec)
			k.fixed += len(spec.Description) + len(spec.Schema)
		}
	}
	for _, tool := range engine.Tools {
		k.tools[tool.Name] = &offer{Tool: tool, private: true}
	}
	tools := slices.Clone(c.equipment.Tools)
	for _, source := range c.equipment.Sources {
		tools = append(tools, source(c.ctx)...)
	}
	// The tools for the work itself come last, since small models lean to what they have read last.
	roomy, leads := !k.hasSmallWindow(), c.leads(k.profile)
	replaced := func(o *offer) bool {
		return slices.ContainsFunc(tools, func(tool Tool) bool { return tool.Name == o.Name })
	}
	addOwn := func(o *offer, rules Rules, listed bool) {
		if !replaced(o) {
			add(o, rules, listed)
		}
	}
	if c.canDelegate(k.profile) {
		addOwn(delegateVerb(k), own, leads)
		for _, o := range leadingVerbs() {
			addOwn(o, free, leads && roomy)
		}
		if k.Crowded {
			addOwn(findAgents(), free, leads)
		}
		if k.Engine != nativeEngine {
			k.tools["Merge"] = mergeHeld()
			k.tools["Merge"].private = true
		}
	}
	addOwn(sendVerb(), free, !k.Lead || leads && roomy)
	addOwn(askVerb(), free, !k.Lead || roomy)
	addOwn(broadcastVerb(), free, leads && roomy)
	addOwn(&offer{Tool: c.rememberTool()}, own, !k.Solo && roomy)
	for _, tool := range tools {
		add(&offer{Tool: tool}, own, !tool.ForLead || k.Lead && roomy)
	}
}

// smallWindow is the size, in tokens, up to which the tools for coordination would take too much of a model's window.
const smallWindow = 16 << 10

func (k *kit) hasSmallWindow() bool {
	return k.Engine == nativeEngine && len(k.models) > 0 && k.models[0].Window <= smallWindow
}

func (c *conversation) allows(p *profile, tool *Tool, rules Rules) bool {
	return c.equipment.Permits.Offers(tool.Name, rules) && (!tool.Writes || p.Fork != config.ReadOnly)
}

// find returns the tool that a call names, in any spelling, or nil.
func (k *kit) find(name string) *offer {
	if tool := k.tools[name]; tool != nil {
		return tool
	}
	name = k.names.Resolve(name)
	if tool := k.tools[name]; tool != nil || slices.Contains(k.names, name) {
		return tool
	}
	for _, spec := range k.specs { // an MCP server's
		if strings.HasPrefix(spec.Name, "mcp__") && strings.EqualFold(spec.Name, name) {
			return k.tools[spec.Name]
		}
	}
	return nil
}

// Tools names those that an agent may be given, apart from MCP servers'.
func (r *Runtime) Tools() []string {
	names := []string{rememberName, "Delegate"}
	for _, tool := range r.equipment.Tools {
		names = append(names, tool.Name)
	}
	for _, o := range append(leadingVerbs(), sendVerb(), askVerb(), broadcastVerb(), findAgents()) {
		names = append(names, o.Name)
	}
	return names
}

func (c *conversation) canDelegate(p *profile) bool {
	return p.Leaf == "" && !p.Mute && c.equipment.Permits.Offers("Delegate", Rules{Only: p.Tools, Deny: p.Deny})
}

// leads reports whether an agent is told how to delegate.
func (c *conversation) leads(p *profile) bool { return !p.Solo && c.canDelegate(p) }

// lacks tells a model why it has no such tool.
func (k *kit) lacks(name string) error {
	name = k.names.Resolve(name)
	switch {
	case k.Leaf != "" && (name == "Delegate" || name == "Team"):
		return errors.New(k.Leaf)
	case k.Fork == config.ReadOnly && (name == "Write" || name == "Edit"):
		return errors.New("your files are read-only: describe the change in your report instead")
	}
	var have []string
	for _, spec := range k.specs {
		have = append(have, spec.Name)
	}
	return fmt.Errorf("you have no tool %.60q: it does not exist, or is denied to you. Yours are: %s", name, list(have))
}
