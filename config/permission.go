package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// Permissions narrow an agent's tools further than a list can. They come from OpenCode's permission key, and
// never grant anything. Each holds names or patterns.
type Permissions struct {
	// Within confines each tool that it has entries for to those entries.
	Within []string `json:"within,omitempty"`
	// Ask needs approval, unless the call is all Unasked.
	Ask     []string `json:"ask,omitempty"`
	Unasked []string `json:"unasked,omitempty"`
}

// A permission is one of OpenCode's rules. Of those that match a call, the last decides.
type permission struct{ Action, Resource, Effect string }

func (p permission) general() bool { return strings.Trim(p.Resource, "*/") == "" }

// parsePermissions reads any of its forms: one effect, a map of tools, a map of tools to patterns, a list of rules.
func parsePermissions(f field) (rules []permission, err error) {
	if !f.isMap() && !strings.Contains(f.text, ":") {
		return []permission{{Action: "*", Effect: f.word()}}, nil
	}
	if !f.isMap() {
		return decode[[]permission](f)
	}
	tools, err := decode[yaml.MapSlice](f)
	for _, tool := range tools {
		patterns, nested := tool.Value.(yaml.MapSlice)
		if !nested {
			patterns = yaml.MapSlice{{Key: "*", Value: tool.Value}}
		}
		for _, pattern := range patterns {
			rules = append(rules, permission{fmt.Sprint(tool.Key), fmt.Sprint(pattern.Key), fmt.Sprint(pattern.Value)})
		}
	}
	return rules, err
}

func (d *Definition) readPermissions(f field) error {
	rules, err := parsePermissions(f)
	if err != nil {
		return errors.New("it is neither a map of tools nor a list of rules")
	}
	tools, closed := slices.Clone(workTools), false
	for i, r := range rules {
		r = permission{d.registered.entry(r.Action), r.Resource, strings.ToLower(r.Effect)}
		rules[i] = r
		switch {
		case r.Action == "" || !slices.Contains([]string{"allow", "ask", "deny"}, r.Effect):
			return fmt.Errorf("the rule for %q is not allow, ask or deny", r.Action)
		case meansAll(r.Action):
			closed = closed && !r.general() || r.general() && r.Effect == "deny"
		case !slices.Contains(tools, r.Action):
			tools = append(tools, r.Action)
		}
	}
	for _, tool := range tools {
		d.restrict(tool, slices.DeleteFunc(slices.Clone(rules), func(r permission) bool {
			return r.Action != tool && !meansAll(r.Action) && (r.Action != "Edit" || tool != "Write")
		}))
	}
	if closed { // which takes in the tools that nobody has named, such as an MCP server's
		d.Tools = slices.DeleteFunc(listOr(d.Tools, tools), func(entry string) bool { return d.denies(entry) || !slices.Contains(tools, toolOf(entry)) })
	}
	return nil
}

// restrict applies one tool's rules. Where a pattern overlaps a later one, a denial still wins.
func (d *Definition) restrict(tool string, rules []permission) {
	otherwise, entries := "allow", map[string][]string{}
	for _, r := range rules {
		if r.general() {
			otherwise, entries = r.Effect, map[string][]string{}
		} else {
			entries[r.Effect] = append(entries[r.Effect], tool+"("+r.Resource+")")
		}
	}
	p, exceptions := &d.Permissions, slices.Concat(entries["allow"], entries["ask"])
	d.DisallowedTools, p.Ask = append(d.DisallowedTools, entries["deny"]...), append(p.Ask, entries["ask"]...)
	switch {
	case otherwise == "deny" && len(exceptions) == 0:
		d.DisallowedTools = append(d.DisallowedTools, tool)
	case otherwise == "deny":
		p.Within = append(p.Within, exceptions...)
	case otherwise == "ask":
		p.Ask = append(p.Ask, tool)
		if len(entries["ask"]) == 0 {
			p.Unasked = append(p.Unasked, entries["allow"]...)
		}
	}
}
