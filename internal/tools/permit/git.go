package permit

import (
	"path"
	"slices"
	"strings"
)

// Guarded reports whether a file is one in which git may keep a credential, and [tools] allow does not name it.
// Git needs these files, so they are not [Policy.Hidden]: file tools are refused, and commands get them cleaned.
func (p *Policy) Guarded(name string) bool {
	lower := strings.ToLower(name)
	dir, base := path.Split(lower)
	if !hasFolder(dir, ".git") {
		return false
	}
	settings := (base == "config" || strings.HasPrefix(base, "config.")) && !hasFolder(dir, "refs")
	reflog := strings.HasSuffix(lower, "/logs/head") || strings.Contains(dir, "/logs/refs/")
	return (settings || reflog || base == "fetch_head") && !p.revealed(name)
}

// opensGuarded reports whether a file tool's call might show what is in a guarded file.
func (p *Policy) opensGuarded(acts []act) bool {
	return slices.ContainsFunc(acts, func(a act) bool {
		// A search enters .git only if it starts there.
		searchesGit := a.tree && hasFolder(strings.ToLower(a.name), ".git") && !p.revealed(a.name)
		return a.unreadable || searchesGit || p.Guarded(a.name)
	})
}
