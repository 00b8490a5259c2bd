package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

const (
	// maxRoster bounds the list of agents in a prompt, however many there are.
	maxRoster = 12 << 10
	// maxNamed bounds the agents that the schema of Delegate names.
	maxNamed = 20
	// maxIdentity bounds each identity file in a prompt.
	maxIdentity = 64 << 10
)

// writePrompt sets a profile's system prompt. It holds no task id, and ends with what changes most, so that providers can cache it.
func (c *conversation) writePrompt(p *profile, d *config.Definition, library *config.Library) error {
	id, err := c.cfg.Identity(d)
	if err != nil {
		return err
	}
	var sections []string
	add := func(heading, text string) {
		if text != "" {
			sections = append(sections, heading+agent.Excerpt(text, maxIdentity))
		}
	}
	add("", id.Soul)
	add("", d.Prompt)
	if p.Lead {
		add("", leadCharter+" "+untrusted)
	} else {
		add("", subagentCharter(p.Fork)+" "+untrusted)
	}
	rules := Rules{Only: p.Tools, Deny: p.Deny}
	if p.Lead && p.Engine == nativeEngine && c.allows(p, &Tool{ToolSpec: agent.ToolSpec{Name: "Edit"}, Writes: true}, rules) {
		add("", coding)
	}
	for i, tool := range c.equipment.Tools {
		replaced := slices.ContainsFunc(c.equipment.Tools[:i], func(other Tool) bool { return other.Name == tool.Name })
		if tool.Guide != nil && !replaced && c.allows(p, &tool, rules) {
			add("", tool.Guide(Terms{p.Sandbox, p.Fork == config.ReadOnly}))
		}
	}
	if c.leads(p) {
		var agents string
		agents, p.Crowded = roster(delegates(library))
		if few := delegates(library); len(few) <= maxNamed {
			for _, d := range few {
				p.Roster = append(p.Roster, d.Name)
			}
		}
		add("# Agents\n", delegating+"\n"+strings.TrimSpace(agents))
	}
	add("# Your skills\n", id.Skill)
	add("# Your notes\n", id.Notes)
	add("# About the user\n", id.User)
	add("# Memory\n", id.Memory)
	if c.cfg.Group != "" {
		add("# Shared with your group\n", strings.TrimSpace("Read can list and open "+c.cfg.GroupDir(config.GlobalGroup)+", which all groups share.\n\n"+id.Shared))
	}
	add("# Digest of earlier work\n", id.Digest)
	add("# Lessons from recent talk\n", id.Reflection)
	add("# The project\n", strings.TrimSpace("Its folder is "+c.log.Project+". Give paths relative to it.\n\n"+id.Project))
	add(situationHeading(p), p.Situation)
	add("# Your result\nYour last message must be JSON that matches this schema, and nothing else:\n", string(p.Schema))
	p.Prompt = strings.Join(sections, "\n\n")
	return nil
}

// delegates are the agents that are worth giving a task to.
func delegates(library *config.Library) []*config.Definition {
	return slices.DeleteFunc(slices.Clone(library.Definitions), func(d *config.Definition) bool {
		return d.Name == config.Reflection || d.Name == config.Archival
	})
}

// roster lists the agents in as much detail as fits. If it must leave anything out, it is crowded.
func roster(agents []*config.Definition) (text string, crowded bool) {
	for _, detail := range []int{300, 80} {
		if text = describe(agents, detail); len(text) <= maxRoster {
			return text, false
		}
	}
	var names []string
	for size := 0; len(names) < len(agents) && size < maxRoster-300; {
		names = append(names, agents[len(names)].Name)
		size += len(names[len(names)-1]) + 2
	}
	return fmt.Sprintf("There are %d agents. Search them with the Agents tool. Among them: %s", len(agents), strings.Join(names, ", ")), true
}

func describe(agents []*config.Definition, detail int) string {
	var text strings.Builder
	for _, d := range agents {
		fmt.Fprintf(&text, "- %s: %.*s\n", d.Name, detail, strings.Join(strings.Fields(cmp.Or(d.Description, d.Prompt)), " "))
	}
	return text.String()
}

// routingHint tells the lead which agents a message names, or whose triggers it holds.
func routingHint(library *config.Library, text string) string {
	const most = 5
	var hint string
	if named := library.Named(text); len(named) > 0 {
		hint += "The message mentions these agents. If the user means one to do the work, delegate to that one:\n" + describe(named[:min(len(named), most)], 200)
	}
	if triggered := library.Triggered(text); len(triggered) > 0 {
		hint += "The message has trigger words of these agents, which may suit it:\n" + describe(triggered[:min(len(triggered), most)], 200)
	}
	return strings.TrimSpace(hint)
}

// speaksOfAgents reports whether a message asks for work to be shared out, or calls for one of the library's agents.
func speaksOfAgents(library *config.Library, text string) bool {
	lower := strings.ToLower(text)
	asks := slices.ContainsFunc([]string{"agent", "delegat", "parallel", "team"}, func(word string) bool { return strings.Contains(lower, word) })
	return asks || routingHint(library, text) != ""
}
