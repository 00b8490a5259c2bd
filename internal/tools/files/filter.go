package files

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// fileTypes has the names of the files of each type that is more than its own extension.
var fileTypes = map[string]string{
	"c": "*.{c,h}", "cpp": "*.{cpp,cc,cxx,hpp,hh,hxx,h}", "csharp": "*.cs", "css": "*.{css,scss}", "docker": "*dockerfile*",
	"elixir": "*.{ex,exs}", "erlang": "*.{erl,hrl}", "golang": "*.go", "haskell": "*.hs", "html": "*.{html,htm}",
	"javascript": "*.{js,jsx,mjs,cjs,vue}", "js": "*.{js,jsx,mjs,cjs,vue}", "kotlin": "*.{kt,kts}", "make": "{makefile,gnumakefile,*.mk}",
	"markdown": "*.{md,mdx,markdown}", "md": "*.{md,mdx,markdown}", "perl": "*.{pl,pm}", "protobuf": "*.proto",
	"py": "*.{py,pyi}", "python": "*.{py,pyi}", "ruby": "{*.rb,*.gemspec,gemfile,rakefile}", "rust": "*.rs",
	"sh": "*.{sh,bash,zsh}", "shell": "*.{sh,bash,zsh}", "terraform": "*.tf", "text": "*.txt",
	"ts": "*.{ts,tsx,mts,cts}", "typescript": "*.{ts,tsx,mts,cts}", "yaml": "*.{yaml,yml}", "yml": "*.{yaml,yml}",
}

// A filter chooses the files that Grep searches.
type filter struct {
	// kind is the pattern of a type, for a name in lower case.
	kind             string
	include, exclude []string
	// root is the start of the names in the folder that is searched.
	root string
}

// newFilter reads one or more globs, of which those that begin with ! exclude.
func newFilter(globs, kind, root string) (filter, error) {
	f := filter{root: child(root, "")}
	if kind = strings.ToLower(strings.TrimLeft(kind, "*.")); kind != "" {
		f.kind = cmp.Or(fileTypes[kind], "*."+kind)
		if err := checkGlob(f.kind); err != nil {
			return f, err
		}
	}
	depth := 0
	separates := func(r rune) bool {
		depth += strings.Count(string(r), "{") - strings.Count(string(r), "}")
		return depth == 0 && (r == ',' || r == ' ')
	}
	for glob := range strings.FieldsFuncSeq(globs, separates) {
		glob, excludes := strings.CutPrefix(glob, "!")
		if err := checkGlob(glob); err != nil {
			return f, err
		}
		glob = strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		if excludes {
			f.exclude = append(f.exclude, glob, glob+"/**")
		} else {
			f.include = append(f.include, glob, glob+"/**")
		}
	}
	return f, nil
}

// admits takes a glob as relative to the project, or to the folder that is searched.
func (f filter) admits(name string) bool {
	matches := func(globs []string) bool {
		return slices.ContainsFunc([]string{name, strings.TrimPrefix(name, f.root)}, func(name string) bool { return matchesAny(name, globs...) })
	}
	if f.kind != "" && !matchesAny(strings.ToLower(path.Base(name)), f.kind) {
		return false
	}
	return (f.include == nil || matches(f.include)) && !matches(f.exclude)
}
