package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// A Definition is what an agent is. Built-in types, AGENT.md files and [subagents.types.*] all become one.
// Settings that it leaves at zero come from the Delegate call, and then from [subagents].
type Definition struct {
	Name string
	// Source is the file that defines the agent, "built-in" or "aetheel.toml".
	Source string
	Type
	Permissions Permissions

	dir        string // holds SOUL.md, SKILL.md and NOTES.md; empty for a lone <name>.md
	registered ToolNames
	disabled   bool
	subtracts  bool // its tools key only takes tools away
}

// The sources of definitions that are not files of their own.
const (
	BuiltIn      = "built-in"
	FromSettings = FileName
)

// General is the built-in type that has the lead's own identity.
const General = "general"

// parseDefinition reads Markdown with frontmatter. An error means that the file must be skipped, and
// comes with the name that it would have had.
func parseDefinition(name, text string, registered ToolNames) (Definition, error) {
	fields, body, err := splitFrontmatter(text)
	if i := slices.IndexFunc(fields, func(f field) bool { return f.key == "name" }); i >= 0 {
		name = cmp.Or(fields[i].word(), name)
	}
	d := Definition{Name: name, registered: registered}
	if err != nil {
		return d, err
	}
	// Permissions narrow the tools, so they go last.
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, f := range fields {
		if err := d.set(f); err != nil {
			return d, fmt.Errorf("line %d, %s: %w", f.line, f.key, err)
		}
	}
	d.Prompt = cmp.Or(body, d.Prompt)
	var p problems
	d.validate(&p, "")
	return d, errors.Join(append(p, checkName(d.Name))...)
}

func (f field) rank() int {
	if strings.HasPrefix(f.key, "permission") {
		return 1
	}
	return 0
}

func (d *Definition) set(f field) (err error) {
	switch f.key {
	case "description":
		d.Description = f.prose()
	case "prompt":
		d.Prompt = f.prose()
	case "triggers":
		d.Triggers, err = f.list()
	case "channels":
		d.Channels, err = field{text: strings.ReplaceAll(f.text, "#", "")}.list()
	case "model":
		d.Model = f.word()
	case "engine":
		d.Engine = f.word()
	case "tools", "tool", "allowedtools":
		if d.Tools != nil || d.subtracts {
			return errors.New("the tools are given twice")
		}
		err = d.readTools(f)
	case "disallowedtools":
		if f.isMap() {
			return errors.New("it is not a list")
		}
		var list []string
		list, err = f.list()
		d.DisallowedTools = append(d.DisallowedTools, d.registered.entries(list)...)
	case "permission", "permissions":
		err = d.readPermissions(f)
	case "permissionmode":
		if fold(f.word()) == "plan" {
			d.ForkStrategy = ReadOnly
		}
	case "isolation":
		if fold(f.word()) == "worktree" {
			d.ForkStrategy = cmp.Or(d.ForkStrategy, CopyOnWrite)
		}
	case "forkstrategy":
		err = d.ForkStrategy.UnmarshalText([]byte(f.word()))
	case "integration":
		err = d.Integration.UnmarshalText([]byte(f.word()))
	case "maxturns", "maxsteps", "steps":
		d.MaxTurns, err = f.number()
	case "maxrestarts":
		d.MaxRestarts = new(int)
		*d.MaxRestarts, err = f.number()
	case "timeoutseconds":
		var n int
		n, err = f.number()
		d.Timeout = Seconds(n)
	case "disable":
		d.disabled = fold(f.word()) == "true"
	default:
		if near := nearest(f.key, accessKeys); levenshtein.ComputeDistance(f.key, near) <= len(near)/5 {
			err = fmt.Errorf("did you mean %s? Passing it over could allow more than you meant", near)
		}
	}
	return err
}

func (f field) number() (int, error) {
	n, err := strconv.Atoi(cmp.Or(f.word(), "0"))
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", f.word())
	}
	return n, nil
}

// checkName keeps names apart from the other addresses on the bus.
func checkName(name string) error {
	switch {
	case Slug(name) == "" || len(name) > 100 || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%.100q cannot be an agent's name: use letters and digits, 100 bytes at most", name)
	case fold(name) == "lead" || fold(name) == "user" || name[0] == '#':
		return fmt.Errorf("the name %q is an address for messages: choose another", name)
	}
	return nil
}

// Slug is a name as it is typed after @, and as its folder is called.
func Slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '+' })
	return strings.Join(words, "-")
}

// override lays a [subagents.types.*] section over the definition.
func (d *Definition) override(t Type) {
	d.Type = Type{
		Description:     cmp.Or(t.Description, d.Description),
		Prompt:          cmp.Or(t.Prompt, d.Prompt),
		Triggers:        listOr(t.Triggers, d.Triggers),
		Channels:        listOr(t.Channels, d.Channels),
		Model:           cmp.Or(t.Model, d.Model),
		Engine:          cmp.Or(t.Engine, d.Engine),
		Tools:           listOr(d.registered.entries(t.Tools), d.Tools),
		DisallowedTools: slices.Concat(d.registered.entries(t.DisallowedTools), d.DisallowedTools),
		MaxTurns:        cmp.Or(t.MaxTurns, d.MaxTurns),
		ForkStrategy:    cmp.Or(t.ForkStrategy, d.ForkStrategy),
		Integration:     cmp.Or(t.Integration, d.Integration),
		Timeout:         cmp.Or(t.Timeout, d.Timeout),
		MaxRestarts:     cmp.Or(t.MaxRestarts, d.MaxRestarts),
		Sandbox:         t.Sandbox,
	}
}
