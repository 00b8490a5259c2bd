package permit

import (
	"path"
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
