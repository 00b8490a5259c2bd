package permit

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/aetheel/aetheel/config"
)

// An act is one thing that a call does. A pattern must cover each act to permit the call, and catch one to stop it.
type act struct {
	// unreadable arguments are covered by no pattern and caught by all.
	unreadable bool
	// name is a path relative to the project, a host or an agent.
	name string
	// tree says that the call reads everything under the path. outside says that the path may not be the project's.
	tree, outside bool
	command       command
	// line is the whole command line that command is part of.
	line string
}

// read returns what a user is shown of a call, and its acts: at least one.
func (p *Policy) read(tool, raw string) (subject string, acts []act) {
	// Tools decode with the same library, so repeated keys and keys in another case mean the same to both.
	var args struct {
		Command, Path, Pattern, URL, Agent string
		FilePath                           string `json:"file_path"`
		Agents                             []string
	}
	// A file tool either ignores a value of the wrong type, or refuses the call in better words than a denial's.
	err := json.Unmarshal([]byte(raw), &args)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!mistyped || !takesPath(tool)) {
		return raw, []act{{unreadable: true}}
	}
	switch {
	case tool == "bash":
		for _, c := range commandsOf(args.Command) {
			acts = append(acts, act{command: c, line: args.Command})
		}
		return args.Command, acts
	case tool == "glob":
		base, _ := doublestar.SplitPattern(args.Pattern)
		if !path.IsAbs(base) {
			base = path.Join(args.Path, base)
		}
		return raw, p.pathActs(base, true)
	case tool == "grep":
		return raw, p.pathActs(args.Path, true)
	case takesPath(tool):
		return args.FilePath, p.pathActs(args.FilePath, false)
	case tool == "webfetch":
		host := hostOf(args.URL)
		return args.URL, []act{{name: host, unreadable: host == ""}}
	case tool == "delegate":
		return raw, []act{{name: cmp.Or(config.NameKey(args.Agent), config.General)}}
	case tool == "team" && len(args.Agents) > 0:
		for _, name := range args.Agents {
			acts = append(acts, act{name: cmp.Or(config.NameKey(name), config.General)})
		}
		return raw, acts
	}
	return raw, []act{{unreadable: true}}
}

// hostOf is empty for a host that is not ASCII, since several such spellings reach one host.
func hostOf(address string) string {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return ""
	}
	return strings.TrimRight(strings.ToLower(u.Hostname()), ".")
}

// A domainPattern permits one host, or with *. its subdomains. It restricts subdomains either way.
type domainPattern struct {
	host       string
	subdomains bool
}

func parseDomainPattern(text string) (domainPattern, error) {
	name, ok := strings.CutPrefix(strings.ToLower(text), "domain:")
	name, subdomains := strings.CutPrefix(strings.TrimSpace(name), "*.")
	if !ok || name == "" || name != hostOf(name) || strings.Contains(name, "*") {
		return domainPattern{}, errors.New("write WebFetch(domain:example.com) or WebFetch(domain:*.example.com), with no scheme, port or path")
	}
	return domainPattern{name, subdomains}, nil
}

func (d domainPattern) covers(a act) bool {
	if d.subdomains {
		return strings.HasSuffix(a.name, "."+d.host)
	}
	return a.name == d.host
}

func (d domainPattern) catches(a act) certainty {
	return certain(d.covers(a) || strings.HasSuffix(a.name, "."+d.host))
}

type agentPattern []string

func parseAgentPattern(text string) (agentPattern, error) {
	var names agentPattern
	for name := range strings.SplitSeq(text, ",") {
		if config.NameKey(name) == "" || strings.ContainsAny(name, "*()") {
			return nil, errors.New("write Delegate(agent) or Delegate(one, another), with whole names")
		}
		names = append(names, config.NameKey(name))
	}
	return names, nil
}

func (names agentPattern) covers(a act) bool       { return slices.Contains(names, a.name) }
func (names agentPattern) catches(a act) certainty { return certain(names.covers(a)) }
