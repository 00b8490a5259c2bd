// Package permit decides which tool calls run, which ask first and which are refused, and which files are hidden.
package permit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A Policy is the [tools] section, ready to use. It implements [actors.Permits] and is safe for concurrent use.
type Policy struct {
	project              string
	tools                config.ToolNames
	allow, approve, deny list
	// hide holds the paths that are denied to Read, and reveal the secret files that are allowed by name.
	hide, reveal []pathPattern
}

// New reads cfg.Tools.
func New(cfg *config.Config) (*Policy, error) {
	p := &Policy{project: cfg.Project, tools: cfg.ToolNames}
	for _, key := range []struct {
		name    string
		entries []string
		rules   *list
	}{{"allow", cfg.Tools.Allow, &p.allow}, {"approve", cfg.Tools.Approve, &p.approve}, {"deny", cfg.Tools.Deny, &p.deny}} {
		for _, entry := range key.entries {
			r, err := p.parseRule(entry)
			if err != nil {
				return nil, fmt.Errorf("[tools] %s: %q: %w", key.name, entry, err)
			}
			*key.rules = append(*key.rules, r)
		}
	}
	for name, group := range cfg.Groups { // now, and not when the group is first written to
		for _, entry := range group.Deny {
			if _, err := p.parseRule(entry); err != nil {
				return nil, fmt.Errorf("[groups.%s] deny: %q: %w", name, entry, err)
			}
		}
	}
	p.findHidden(cfg.Home)
	return p, nil
}

// Strays returns the rules that ask about or deny a tool which is none of these, nor an MCP server's.
func (p *Policy) Strays(tools []string) (entries []string) {
	for _, r := range slices.Concat(p.approve, p.deny) {
		if !strings.HasPrefix(r.tool, "mcp__") && !slices.ContainsFunc(tools, func(tool string) bool { return r.names(p.canonical(tool)) }) {
			entries = append(entries, r.entry)
		}
	}
	return entries
}

// Offers reports whether an agent with these rules could be allowed some call of the tool.
func (p *Policy) Offers(name string, rules actors.Rules) bool {
	tool := p.canonical(name)
	return !p.denials(tool, rules).whole() && (rules.Only == nil || len(p.only(tool, rules)) > 0)
}

// Check rules on one call. In order: a denial, the user's grants, approve, allow, and the tool's own risk.
func (p *Policy) Check(call agent.ToolCall, rules actors.Rules, risk string) actors.Ruling {
	tool := p.canonical(call.Name)
	deny, approve, only := p.denials(tool, rules), p.approve.restricting(tool), p.only(tool, rules)
	confined := rules.Only != nil && !only.whole()
	if len(deny) == 0 && len(approve) == 0 && !confined && risk == "" {
		return actors.Ruling{}
	}

	subject, acts := p.read(tool, call.Args)
	denial, certainty := deny.catch(acts...)
	switch {
	case certainty == yes:
		return actors.Ruling{Denied: fmt.Sprintf("the rule %s denies this call", denial)}
	case confined && len(only) == 0:
		return actors.Ruling{Denied: call.Name + " is not among this agent's tools"}
	case confined && slices.ContainsFunc(acts, func(a act) bool { return !only.cover(a) }):
		return actors.Ruling{Denied: fmt.Sprintf("this agent may use %s only as %s, in every part of a call", call.Name, only)}
	}

	granted := p.parse(rules.Granted).permitting(tool)
	if certainty == maybe {
		// Only commands leave doubt, and only a grant of this very text settles it.
		if granted.quotes(subject) {
			return actors.Ruling{}
		}
		why := fmt.Sprintf("the command may do what the rule %s denies", denial)
		return actors.Ruling{Ask: why, Subject: subject, Always: []string{verbatimEntry(subject)}, Doubtful: true}
	}

	why, open := unsettled(acts, granted, approve, p.allow.permitting(tool), risk)
	if why == "" {
		return actors.Ruling{}
	}
	always := []string{call.Name}
	switch tool {
	case "bash":
		always = p.grantsFor(subject, open)
	case "webfetch":
		always = grantForHost(open[0])
	}
	return actors.Ruling{Ask: why, Subject: subject, Always: always}
}

// unsettled returns the acts that need approval, and why.
func unsettled(acts []act, granted, approve, allow list, risk string) (why string, open []act) {
	for _, a := range acts {
		if granted.cover(a) {
			continue
		}
		if entry, certainty := approve.catch(a); certainty != no {
			why, open = "[tools] approve lists "+entry, append(open, a)
		} else if risk != "" && !allow.cover(a) {
			open = append(open, a)
		}
	}
	if why == "" && len(open) > 0 {
		why = risk
	}
	return why, open
}

func (p *Policy) denials(tool string, rules actors.Rules) list {
	deny := p.deny.restricting(tool)
	for _, entry := range rules.Deny {
		r, err := p.parseRule(entry)
		if err != nil {
			r = rule{entry: entry, tool: p.canonical(leadingName(entry))}
		}
		if r.restricts(tool) {
			deny = append(deny, r)
		}
	}
	return deny
}

// only is the part of a definition's tools that concerns one tool. A bare Edit there does not bring Write with it,
// and a bare Glob or Grep reaches no further than Read.
func (p *Policy) only(tool string, rules actors.Rules) list {
	all := p.parse(rules.Only)
	own := all.where(func(r rule) bool { return r.names(tool) || r.pattern != nil && r.permits(tool) })
	if reads := all.permitting("read"); searches(tool) && own.whole() && len(reads) > 0 {
		return append(reads, own.where(func(r rule) bool { return r.pattern != nil })...)
	}
	return own
}

// parse reads entries that permit something, so it may leave out the malformed ones.
func (p *Policy) parse(entries []string) list {
	rules := make(list, 0, len(entries))
	for _, entry := range entries {
		if r, err := p.parseRule(entry); err == nil {
			rules = append(rules, r)
		}
	}
	return rules
}
