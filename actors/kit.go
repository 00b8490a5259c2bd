package actors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A kit is a profile made ready to run in this process: its kind, its models and its tools.
type kit struct {
	*profile
	kind    agent.Kind
	models  []config.Model // the first choice, then the fallbacks
	larger  []detour
	noModel error
	schema  *jsonschema.Resolved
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
}

func (c *conversation) kit(p *profile) (*kit, error) {
	p.equip.Do(func() {
		engine, ok := c.rt.engines[p.Engine]
		if !ok {
			p.kitErr = fmt.Errorf("the engine %q is not part of this program", p.Engine)
			return
		}
		k := &kit{profile: p, kind: engine.Kind, tools: map[string]*offer{}, fixed: len(p.Prompt)}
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
	add := func(o *offer, rules Rules) {
		if k.tools[o.Name] == nil && c.equipment.Permits.Offers(o.Name, rules) && (!o.Writes || k.Fork != config.ReadOnly) {
			o.rules, k.tools[o.Name], k.specs = rules, o, append(k.specs, o.ToolSpec)
			k.fixed += len(o.Description) + len(o.Schema)
		}
	}
	for _, tool := range engine.Tools {
		k.tools[tool.Name] = &offer{Tool: tool, private: true}
	}
	tools := slices.Clone(c.equipment.Tools)
	for _, source := range c.equipment.Sources {
		tools = append(tools, source(c.ctx)...)
	}
	for _, tool := range append(tools, c.rememberTool()) {
		add(&offer{Tool: tool}, own)
	}
	if c.canDelegate(k.profile) {
		for _, o := range leadingVerbs() {
			if o.Name == "Delegate" {
				add(o, own)
			} else { // the others come with it
				add(o, free)
			}
		}
		if k.Crowded {
			add(findAgents(), free)
		}
		if k.Engine != nativeEngine {
			k.tools["Merge"] = mergeHeld()
			k.tools["Merge"].private = true
		}
	}
	for _, o := range busVerbs() {
		add(o, free)
	}
}

// Tools names those that an agent may be given, apart from MCP servers'.
func (r *Runtime) Tools() []string {
	names := []string{rememberName}
	for _, tool := range r.equipment.Tools {
		names = append(names, tool.Name)
	}
	for _, o := range slices.Concat(leadingVerbs(), busVerbs(), []*offer{findAgents()}) {
		names = append(names, o.Name)
	}
	return names
}

func (c *conversation) canDelegate(p *profile) bool {
	return p.Leaf == "" && !p.Mute && c.equipment.Permits.Offers("Delegate", Rules{Only: p.Tools, Deny: p.Deny})
}

// lacks tells a model why it has no such tool.
func (k *kit) lacks(name string) error {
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
