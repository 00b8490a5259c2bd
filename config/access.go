package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// ownTools are the names of the tools that Aetheel brings.
var ownTools = []string{
	"Read", "Glob", "Grep", "Write", "Edit", "Bash", "WebFetch", "WebSearch",
	"Delegate", "Join", "Cancel", "Team", "SendMessage", "Ask", "Broadcast", "Remember",
}

// toolName spells a tool or pattern as Aetheel does. Names that it does not know stay as they are.
func toolName(entry string) string {
	name, pattern, hasPattern := strings.Cut(entry, "(")
	switch folded := fold(name); folded {
	case "multiedit", "patch":
		name = "Edit"
	case "task", "agent":
		name = "Delegate"
	default:
		if i := slices.IndexFunc(ownTools, func(t string) bool { return fold(t) == folded }); i >= 0 {
			name = ownTools[i]
		}
	}
	if hasPattern {
		return name + "(" + pattern
	}
	return name
}

// toolNames keeps the difference between nil, which is every tool, and an empty list.
func toolNames(entries []string) []string {
	if entries == nil {
		return nil
	}
	names := []string{}
	for _, entry := range entries {
		words := []string{entry}
		if !strings.Contains(entry, "(") && !slices.Contains(ownTools, toolName(entry)) {
			words = strings.Fields(entry)
		}
		for _, word := range words {
			if name := toolName(word); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func meansAll(name string) bool { return name == "*" || strings.EqualFold(name, "all") }

// ListsTool reports whether the definition names the tool, alone or with a pattern.
func (d *Definition) ListsTool(tool string) bool {
	return slices.ContainsFunc(d.Tools, func(entry string) bool { return entry == tool || strings.HasPrefix(entry, tool+"(") })
}

// readTools reads a list, a comma string or a map of name: true.
func (d *Definition) readTools(f field) error {
	if f.isMap() {
		return d.readToolMap(f)
	}
	list, err := f.list()
	if len(list) != 1 || !meansAll(list[0]) {
		d.Tools = toolNames(list)
	}
	return err
}

// readToolMap grants what is true. A map that only takes tools away leaves the rest, as it does in OpenCode.
func (d *Definition) readToolMap(f field) error {
	pairs, err := decode[yaml.MapSlice](f)
	if err != nil {
		return errors.New("it is not a map of name: true")
	}
	granted, denied, closed := []string{}, []string{}, len(pairs) == 0
	for _, pair := range pairs {
		name := toolName(fmt.Sprint(pair.Key))
		switch value := strings.ToLower(fmt.Sprint(pair.Value)); {
		case !slices.Contains([]string{"true", "yes", "on", "false", "no", "off"}, value):
			return fmt.Errorf("%s is neither true nor false", name)
		case slices.Contains([]string{"false", "no", "off"}, value):
			denied, closed = append(denied, name), closed || meansAll(name)
		case meansAll(name):
			granted = append(granted, ownTools...)
		default:
			granted = append(granted, name)
		}
	}
	if len(granted) == 0 && !closed {
		granted = slices.Clone(ownTools)
	}
	d.Tools = toolNames(slices.DeleteFunc(granted, func(name string) bool { return slices.Contains(denied, name) }))
	return nil
}

// readPermissions reads OpenCode's map from a tool to allow, ask, deny, or a map of patterns to those.
// It only ever takes away.
func (d *Definition) readPermissions(f field) error {
	pairs, err := decode[yaml.MapSlice](f)
	if err != nil {
		return errors.New("it is not a map of tools")
	}
	for _, pair := range pairs {
		tools := []string{toolName(fmt.Sprint(pair.Key))}
		switch {
		case meansAll(tools[0]):
			tools = slices.DeleteFunc(slices.Clone(ownTools), func(tool string) bool {
				return slices.ContainsFunc(pairs, func(p yaml.MapItem) bool { return toolName(fmt.Sprint(p.Key)) == tool })
			})
		case tools[0] == "Edit":
			tools = append(tools, "Write")
		}
		rules, nested := pair.Value.(yaml.MapSlice)
		if !nested {
			rules = yaml.MapSlice{{Key: "*", Value: pair.Value}}
		}
		for _, tool := range tools {
			d.restrict(tool, rules)
		}
	}
	return nil
}

func (d *Definition) restrict(tool string, rules yaml.MapSlice) {
	var exceptions []string
	closed := false
	for _, rule := range rules {
		pattern, verdict := fmt.Sprint(rule.Key), strings.ToLower(fmt.Sprint(rule.Value))
		entry := tool + "(" + pattern + ")"
		if verdict == "ask" {
			d.AskFirst = append(d.AskFirst, tool)
		}
		switch {
		case verdict == "allow" || verdict == "ask":
			exceptions = append(exceptions, entry)
		case strings.Trim(pattern, "*/") == "":
			closed = true
		default:
			d.DisallowedTools = append(d.DisallowedTools, entry)
		}
	}
	switch tools := listOr(d.Tools, ownTools); {
	case !closed:
	case len(exceptions) > 0 && slices.Contains(tools, tool):
		d.Tools = append(slices.DeleteFunc(slices.Clone(tools), func(t string) bool { return t == tool }), exceptions...)
	default:
		d.DisallowedTools = append(d.DisallowedTools, tool)
	}
}
