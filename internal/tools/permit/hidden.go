package permit

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// Hidden reports whether tools must not see a file or folder, given by its slash path relative to the project.
// What [tools] deny keeps from Read is always hidden; a secret file is, unless [tools] allow names it. So is a backup
// of either.
func (p *Policy) Hidden(name string) bool {
	lower := strings.ToLower(name)
	if p.denied(lower) {
		return true
	}
	hidden := secret(lower) || slices.ContainsFunc(originals(lower), func(of string) bool { return p.denied(of) || secret(of) })
	return hidden && !p.revealed(name)
}

func (p *Policy) denied(lower string) bool {
	return lower != "." && slices.ContainsFunc(p.hide, func(h pathPattern) bool { return within(h.wide, lower) })
}

func (p *Policy) revealed(name string) bool {
	return slices.ContainsFunc(p.reveal, func(r pathPattern) bool { return doublestar.MatchUnvalidated(r.glob, name) })
}

func (p *Policy) findHidden(home string) {
	for i, r := range p.deny {
		if pattern, ok := r.pattern.(pathPattern); ok && r.tool == "read" {
			pattern.hidden = true
			p.deny[i].pattern, p.hide = pattern, append(p.hide, pattern)
		}
	}
	for _, r := range p.allow {
		pattern, ok := r.pattern.(pathPattern)
		if ok && r.tool == "read" && strings.ContainsFunc(path.Base(pattern.glob), unicode.IsLetter) {
			p.reveal = append(p.reveal, pattern)
		}
	}
	if rel, inside := relative(p.project, home); inside && rel != "." {
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(rel)
		p.hide = append(p.hide, pathPattern{wide: strings.ToLower(literal)})
	}
}

// secret reports whether a path in lower case is one that well-known programs keep secrets in.
func secret(name string) bool {
	dir, base := path.Split(name)
	if !secretName(base) && !secretPlace(dir, base) {
		return false
	}
	if hasFolder(dir, ".git") && hasFolder(dir, "refs") {
		return false // A branch may have any name.
	}
	// Installed packages are public, and some need the keys that they ship with.
	return !hasFolder(dir, "node_modules") && !hasFolder(dir, "site-packages") && !hasWord(base, "example", "sample", "template", "tmpl", "dist")
}

func secretName(base string) bool {
	switch base {
	case ".envrc", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".htpasswd",
		".dockercfg", ".s3cfg", ".boto", ".vault-token", ".credentials.json", "credentials.json", "credentials.toml", "kubeconfig":
		return true
	}
	switch path.Ext(base) {
	case ".env", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".tfstate":
		return true
	case ".pub":
		return false
	case ".pem":
		return !containsAny(base, "pub") && (containsAny(base, "key", "priv") || !containsAny(base, "cert", "crt", "chain") && !hasWord(base, "ca"))
	case ".json":
		if hasPrefix(base, "client_secret", "service-account", "service_account", "serviceaccountkey", "application_default_credentials") {
			return true
		}
	}
	return hasPrefix(base, ".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
}

func secretPlace(dir, base string) bool {
	if !strings.Contains(dir, ".") {
		return false
	}
	return hasFolder(dir, ".ssh") || hasFolder(dir, ".gnupg") || hasFolder(dir, ".aws") || hasFolder(dir, ".kube") ||
		hasFolder(dir, ".docker") && base == "config.json" ||
		base == "credentials" && (hasFolder(dir, ".cargo") || hasFolder(dir, ".gem") || hasFolder(dir, ".git"))
}

func hasFolder(dir, folder string) bool {
	for name := range strings.SplitSeq(dir, "/") {
		if name == folder {
			return true
		}
	}
	return false
}

func hasWord(base string, words ...string) bool {
	parts := strings.FieldsFunc(base, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
