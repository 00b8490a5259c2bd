package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

func meansAll(name string) bool { return name == "*" || strings.EqualFold(name, "all") }

// Granted returns the tools that the definition has spoken of and left in, or nil if it leaves the tools key out.
func (d *Definition) Granted() []string {
	if d.Tools == nil && !d.subtracts {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(listOr(d.Tools, workTools)), d.denies)
}

// denies reports whether an entry's whole tool is ruled out. Write and Edit stand or fall together.
func (d *Definition) denies(entry string) bool {
	tool := toolOf(entry)
	return slices.ContainsFunc(d.DisallowedTools, func(denied string) bool { return denied == tool || edits(denied) && edits(tool) })
}

func edits(tool string) bool { return tool == "Write" || tool == "Edit" }

func toolOf(entry string) string {
	tool, _, _ := strings.Cut(entry, "(")
	return tool
}

// Strategy is the fork that the definition asks for: the one it names, else copy_on_write if it lists Write or
// Edit, else none.
func (d *Definition) Strategy() Strategy {
	if d.ForkStrategy == "" && slices.ContainsFunc(d.Tools, func(entry string) bool { return edits(toolOf(entry)) && !d.denies(entry) }) {
		return CopyOnWrite
	}
	return d.ForkStrategy
}

// readTools reads a list, a comma string or a map of name: true.
func (d *Definition) readTools(f field) error {
	if f.isMap() {
		return d.readToolMap(f)
	}
	list, err := f.list()
	if len(list) != 1 || !meansAll(list[0]) {
		d.Tools = d.registered.entries(list)
	}
	return err
}

// readToolMap grants what is true. A map that only takes tools away leaves the rest, as it does in OpenCode.
func (d *Definition) readToolMap(f field) error {
	pairs, err := decode[yaml.MapSlice](f)
	if err != nil {
		return errors.New("it is not a map of name: true")
	}
	granted, denied := []string{}, []string{}
	for _, pair := range pairs {
		switch name := d.registered.entry(fmt.Sprint(pair.Key)); strings.ToLower(fmt.Sprint(pair.Value)) {
		case "true", "yes", "on":
			granted = append(granted, name)
		case "false", "no", "off":
			denied = append(denied, name)
		default:
			return fmt.Errorf("%s is neither true nor false", name)
		}
	}
	if slices.ContainsFunc(granted, meansAll) || len(granted) == 0 && len(denied) > 0 && !slices.ContainsFunc(denied, meansAll) {
		d.DisallowedTools, d.subtracts = append(d.DisallowedTools, denied...), true
		return nil
	}
	d.Tools = d.registered.entries(slices.DeleteFunc(granted, func(name string) bool { return slices.Contains(denied, name) }))
	return nil
}
