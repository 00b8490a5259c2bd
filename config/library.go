package config

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed builtin starter
var embedded embed.FS

// A Library holds the definitions as they were on disk at one moment.
type Library struct {
	registered ToolNames

	// Definitions are sorted by name.
	Definitions []*Definition
	// Problems name each file that was skipped, and why.
	Problems []error

	byKey   map[string]*Definition
	skipped map[string]error
}

// NameKey makes "Code Review", "code-review" and "code_review" one agent. Whatever matches agents by name goes by it.
func NameKey(name string) string { return fold(Slug(name)) }

// Library reads every definition. Later sources win: built-in, the workspace, the project's .claude/agents, its
// .aetheel/agents. [subagents.types.*] goes over them all.
func (c *Config) Library() *Library {
	l := &Library{byKey: map[string]*Definition{}, skipped: map[string]error{}, registered: c.ToolNames}
	for key, d := range builtins() {
		l.byKey[key] = new(*d) // the settings may change it
	}
	for _, root := range []string{c.agentsDir(), filepath.Join(c.Project, ".claude", "agents"), filepath.Join(c.Project, ".aetheel", "agents")} {
		(&scan{Library: l, root: root, jail: c.jailOf(root), followed: map[string]bool{}}).walk(root, true)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Subagents.Types)) {
		l.override(name, c.Subagents.Types[name])
	}
	l.Definitions = slices.SortedFunc(maps.Values(l.byKey), func(a, b *Definition) int { return cmp.Compare(a.Name, b.Name) })
	return l
}

var builtins = sync.OnceValue(func() map[string]*Definition {
	l := &Library{byKey: map[string]*Definition{}, skipped: map[string]error{}}
	files, _ := embedded.ReadDir("builtin")
	for _, file := range files {
		text, _ := embedded.ReadFile("builtin/" + file.Name())
		l.add(BuiltIn, "", strings.TrimSuffix(file.Name(), ".md"), string(text))
	}
	return l.byKey
})

func (c *Config) agentsDir() string { return filepath.Join(c.Workspace(), "agents") }

// add returns the definition that the new one replaces, if any.
func (l *Library) add(source, dir, name, text string) (replaced *Definition) {
	switch d, err := parseDefinition(name, text, l.registered); {
	case err != nil:
		l.skip(d.Name, fmt.Errorf("%s: %w", source, err))
	case d.disabled:
		delete(l.byKey, NameKey(d.Name))
	default:
		d.Source, d.dir = source, dir
		replaced, l.byKey[NameKey(d.Name)] = l.byKey[NameKey(d.Name)], &d
	}
	return replaced
}

// skip also drops what the file would have replaced, which may allow more than its author meant to.
func (l *Library) skip(name string, err error) {
	key := NameKey(name)
	l.Problems, l.skipped[key] = append(l.Problems, err), err
	delete(l.byKey, key)
}

func (l *Library) override(name string, t Type) {
	d := l.byKey[NameKey(name)]
	if d == nil && l.skipped[NameKey(name)] != nil {
		return
	}
	if d == nil {
		err := checkName(name)
		if err == nil && t.Prompt == "" && t.Engine == "" {
			err = fmt.Errorf("no agent has that name: give it a prompt, or did you mean %s?", l.nearest(name))
		}
		if err != nil {
			l.Problems = append(l.Problems, fmt.Errorf("%s: [subagents.types.%s]: %w", FileName, name, err))
			return
		}
		d = &Definition{Name: name, Source: FromSettings}
		l.byKey[NameKey(name)] = d
	}
	d.registered = l.registered
	d.override(t)
}

// A scan reads the definitions under one root.
type scan struct {
	*Library
	root     string
	jail     jail
	followed map[string]bool // the targets of links, so that a loop ends
}

// People keep these beside their definitions. The first never are one; the others are, if they have frontmatter.
var (
	companions = []string{"readme", "soul", "skill", "notes"}
	documents  = []string{"memory", "user", "agents", "claude", "license", "changelog", "contributing"}
)

// walk reads a folder. Inside an agent's own folder, loose Markdown files are its material and not agents.
func (s *scan) walk(path string, loose bool) {
	entries, err := os.ReadDir(path)
	if err != nil && !os.IsNotExist(err) {
		s.Problems = append(s.Problems, err)
	}
	dir := folder{path, entries, s.jail}
	own := dir.find("AGENT.md")
	if own != nil {
		s.read(dir, own, path, filepath.Base(path))
		loose = path == s.root
	}
	for _, e := range entries {
		name, inner := strings.TrimSuffix(e.Name(), filepath.Ext(e.Name())), filepath.Join(path, e.Name())
		switch {
		case e == own || strings.HasPrefix(e.Name(), "."):
		case isMarkdown(e.Name()) && !e.IsDir():
			if loose && !slices.Contains(companions, strings.ToLower(name)) {
				s.read(dir, e, "", name)
			}
		case e.IsDir() || e.Type()&os.ModeSymlink != 0 && s.follow(inner):
			s.walk(inner, loose)
		}
	}
}

// follow admits a link to a folder once, unless it leads back up.
func (s *scan) follow(link string) bool {
	target, err := realPath(link)
	parent, _ := realPath(filepath.Dir(link))
	if info, _ := os.Stat(link); err != nil || info == nil || !info.IsDir() || s.followed[target] || within(target, parent) {
		return false
	}
	s.followed[target] = true
	return true
}

func (s *scan) read(dir folder, e os.DirEntry, home, name string) {
	path := filepath.Join(dir.path, e.Name())
	switch text, err := dir.markdown(e); {
	case home == "" && slices.Contains(documents, strings.ToLower(name)) && !strings.HasPrefix(strings.TrimSpace(text), "---"):
	case err != nil:
		s.skip(name, err)
	default:
		if twin := s.add(path, home, name, text); twin != nil && within(s.root, twin.Source) {
			s.Problems = append(s.Problems, fmt.Errorf("%s: %s has the same name, %s: rename one", twin.Source, path, twin.Name))
		}
	}
}

// Find returns the agent of that name, in any spelling. The error suggests another.
func (l *Library) Find(name string) (*Definition, error) {
	if d := l.byKey[NameKey(name)]; d != nil {
		return d, nil
	}
	if err := l.skipped[NameKey(name)]; err != nil {
		return nil, fmt.Errorf("the definition of %s cannot be used: %w", name, err)
	}
	return nil, fmt.Errorf("no agent is named %.100q: did you mean %s?", name, l.nearest(name))
}

func (l *Library) nearest(name string) string {
	var names []string
	for _, d := range l.byKey {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return nearest(name, names)
}

// SameName reports whether two names are spellings of one.
func SameName(a, b string) bool { return NameKey(a) == NameKey(b) }
