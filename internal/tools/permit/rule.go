package permit

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// A rule is one entry of a list: a tool's name, with or without a pattern.
type rule struct {
	entry string
	// tool is canonical. It is empty only in a denial too malformed to name one, which then restricts them all.
	tool    string
	pattern pattern
}

// A pattern picks out some of a tool's calls. It is read narrowly where it permits, and widely where it restricts.
type pattern interface {
	covers(act) bool
	catches(act) certainty
}

type certainty int

const (
	no certainty = iota
	maybe
	yes
)

func certain(is bool) certainty {
	if is {
		return yes
	}
	return no
}

func (p *Policy) parseRule(entry string) (rule, error) {
	name, rest, hasPattern := strings.Cut(strings.TrimSpace(entry), "(")
	name = strings.TrimSpace(name)
	if strings.HasSuffix(name, "__*") && isServer(p.canonical(name[:len(name)-3])) {
		name = name[:len(name)-3]
	}
	if name == "" || name != leadingName(name) {
		return rule{}, errors.New(`write one tool's name, such as "Bash" or "mcp__server", or a pattern, such as "Bash(go test:*)"`)
	}
	r := rule{entry: entry, tool: p.canonical(name)}
	if !hasPattern {
		return r, nil
	}
	text, closed := strings.CutSuffix(rest, ")")
	var err error
	switch {
	case !closed:
		err = errors.New("end the pattern with )")
	case strings.TrimSpace(text) == "":
		err = errors.New("put a pattern between the brackets, or leave them out to mean every call")
	case r.tool == "bash" && text == "*":
	case r.tool == "bash":
		r.pattern, err = parseCommandPattern(text)
	case takesPath(r.tool):
		r.pattern, err = parsePathPattern(strings.TrimSpace(text), p.project)
	case r.tool == "webfetch":
		r.pattern, err = parseDomainPattern(strings.TrimSpace(text))
	case r.tool == "delegate":
		r.pattern, err = parseAgentPattern(text)
	default:
		err = errors.New("this tool takes no pattern: write its name alone")
	}
	return r, err
}

// leadingName is as much of an entry as could be a tool's name.
func leadingName(entry string) string {
	entry = strings.TrimSpace(entry)
	end := strings.IndexFunc(entry, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	})
	if end < 0 {
		return entry
	}
	return strings.TrimRight(entry[:end], "_")
}

// canonical is the name by which rules know a tool.
func (p *Policy) canonical(tool string) string { return strings.ToLower(p.tools.Resolve(tool)) }

func isServer(name string) bool {
	return strings.HasPrefix(name, "mcp__") && strings.Count(name, "__") == 1
}
func edits(tool string) bool     { return tool == "edit" || tool == "write" }
func searches(tool string) bool  { return tool == "glob" || tool == "grep" }
func takesPath(tool string) bool { return tool == "read" || edits(tool) || searches(tool) }

func (r rule) names(tool string) bool {
	return r.tool == tool || isServer(r.tool) && strings.HasPrefix(tool, r.tool+"__")
}

func (r rule) permits(tool string) bool { return r.names(tool) || edits(r.tool) && edits(tool) }

// restricts takes in the other tools that would get the same thing done.
func (r rule) restricts(tool string) bool {
	return r.permits(tool) || r.tool == "" || r.tool == "read" && searches(tool) || r.tool == "delegate" && tool == "team"
}

type list []rule

func (l list) where(keep func(rule) bool) list {
	var kept list
	for _, r := range l {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func (l list) permitting(tool string) list {
	return l.where(func(r rule) bool { return r.permits(tool) })
}

func (l list) restricting(tool string) list {
	return l.where(func(r rule) bool { return r.restricts(tool) })
}

// whole reports whether some rule is about every call.
func (l list) whole() bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.pattern == nil })
}

// quotes reports whether some rule is this command line, to the letter.
func (l list) quotes(line string) bool {
	return slices.ContainsFunc(l, func(r rule) bool {
		text, ok := r.pattern.(verbatim)
		return ok && string(text) == line
	})
}

func (l list) cover(a act) bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.pattern == nil || !a.unreadable && r.pattern.covers(a) })
}

// catch returns the entry that most surely applies to any of the acts.
func (l list) catch(acts ...act) (entry string, most certainty) {
	for _, r := range l {
		for _, a := range acts {
			if r.pattern == nil || a.unreadable {
				return r.entry, yes
			}
			if c := r.pattern.catches(a); c > most {
				entry, most = r.entry, c
			}
		}
	}
	return entry, most
}

func (l list) String() string {
	entries := make([]string, len(l))
	for i, r := range l {
		entries[i] = r.entry
	}
	return strings.Join(entries, ", ")
}
