package permit

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/aetheel/aetheel/internal/subpath"
)

// maxPath is the longest path that is looked into.
const maxPath = 4096

// A pathPattern is a glob relative to the project. A folder stands for everything in it.
type pathPattern struct {
	glob string
	// wide is the glob as it restricts: in lower case, and at any depth if it was written without a slash.
	wide string
	// hidden says that the fork leaves these files out of every search.
	hidden bool
}

func parsePathPattern(text, project string) (pathPattern, error) {
	glob, inside := relative(project, text)
	if !inside || strings.HasPrefix(text, "~") {
		return pathPattern{}, errors.New("write a path inside the project and relative to it, such as docs/**")
	}
	if glob == "." {
		glob = "**"
	}
	if !doublestar.ValidatePattern(glob) {
		return pathPattern{}, errors.New("close each [ and { in the path, or put a backslash before it")
	}
	wide := strings.ToLower(glob)
	if !strings.Contains(strings.TrimSuffix(text, "/"), "/") {
		wide = "**/" + wide
	}
	return pathPattern{glob: glob, wide: wide}, nil
}

// relative cleans a path, and makes it relative to the project if it lies inside.
func relative(project, name string) (rel string, inside bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(project, name)
	}
	if rel, inside := subpath.Of(project, name); inside {
		return rel, true
	}
	return filepath.ToSlash(filepath.Clean(name)), false
}

// pathActs has an act for the path as it is spelled, and another for where symbolic links take it in the project.
func (p *Policy) pathActs(name string, tree bool) []act {
	if len(name) > maxPath {
		return []act{{unreadable: true}}
	}
	rel, inside := relative(p.project, name)
	spelled := act{name: rel, tree: tree, outside: !inside}
	if inside {
		name = filepath.Join(p.project, rel)
	} else {
		name = rel
	}
	target, linkedInside := relative(p.project, followLinks(name))
	switch {
	case !linkedInside || target == rel:
		return []act{spelled}
	case !inside:
		return []act{{name: target, tree: tree}}
	}
	return []act{spelled, {name: target, tree: tree}}
}

// followLinks resolves as much of a path as exists.
func followLinks(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if dir := filepath.Dir(name); dir != name {
		return filepath.Join(followLinks(dir), filepath.Base(name))
	}
	return name
}

func (p pathPattern) covers(a act) bool {
	if a.name == "." { // The whole project, which *.* would otherwise match.
		return strings.Trim(p.glob, "*/") == ""
	}
	return !a.outside && within(p.glob, a.name)
}

func (p pathPattern) catches(a act) certainty {
	name := strings.ToLower(a.name)
	if a.outside {
		// Nothing says where in this path a project begins.
		return certain(a.tree && !p.hidden || within("**/"+p.wide, strings.TrimPrefix(name, "/")))
	}
	return certain(within(p.wide, name) || a.tree && !p.hidden && p.mayLieUnder(name))
}

func (p pathPattern) mayLieUnder(dir string) bool {
	base, _ := doublestar.SplitPattern(p.wide)
	return dir == "." || base == "." || strings.HasPrefix(base+"/", dir+"/") || strings.HasPrefix(dir, base+"/")
}

// within reports whether glob matches name or a folder above it.
func within(glob, name string) bool {
	for !doublestar.MatchUnvalidated(glob, name) {
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return false
		}
		name = name[:slash]
	}
	return true
}
