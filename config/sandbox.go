package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/config/hosts"
)

// Sandbox is the [sandbox] section.
type Sandbox struct {
	// Kind is "auto", "bubblewrap", "container" or "none".
	Kind    string `toml:"kind" json:"kind"`
	Network bool   `toml:"network" json:"network,omitempty"`
	// Hosts are reached without asking: "example.com", "*.example.com" or "127.0.0.1:5432".
	Hosts []string `toml:"hosts" json:"hosts,omitempty"`
	// Mounts are "path:ro" or "path:rw".
	Mounts []string `toml:"mounts" json:"mounts,omitempty"`
	// Env names the variables to pass in.
	Env []string `toml:"env" json:"env,omitempty"`

	// Image and Runtime are for containers. Runtime is "podman" or "docker"; if empty, the first of them that is installed.
	Image   string `toml:"image" json:"image,omitempty"`
	Runtime string `toml:"runtime" json:"runtime,omitempty"`
	// These limit each command. Zero lifts a limit.
	MemoryMB     int `toml:"memory_mb" json:"memory_mb,omitempty"`
	MaxProcesses int `toml:"max_processes" json:"max_processes,omitempty"`
	DiskMB       int `toml:"disk_mb" json:"disk_mb,omitempty"`
}

// SandboxOverride is a [subagents.types.<name>.sandbox] or [groups.<name>.sandbox] section.
type SandboxOverride struct {
	Kind         string   `toml:"kind"`
	Network      *bool    `toml:"network"`
	Hosts        []string `toml:"hosts"`
	Mounts       []string `toml:"mounts"`
	Env          []string `toml:"env"`
	Image        string   `toml:"image"`
	Runtime      string   `toml:"runtime"`
	MemoryMB     *int     `toml:"memory_mb"`
	MaxProcesses *int     `toml:"max_processes"`
	DiskMB       *int     `toml:"disk_mb"`
}

// SandboxFor is the [sandbox] section as a type changes it.
func (c *Config) SandboxFor(t Type) Sandbox { return c.Sandbox.with(t.Sandbox) }

func (s Sandbox) with(o SandboxOverride) Sandbox {
	return Sandbox{
		Kind:         cmp.Or(o.Kind, s.Kind),
		Network:      valueOr(o.Network, s.Network),
		Hosts:        listOr(o.Hosts, s.Hosts),
		Mounts:       listOr(o.Mounts, s.Mounts),
		Env:          listOr(o.Env, s.Env),
		Image:        cmp.Or(o.Image, s.Image),
		Runtime:      cmp.Or(o.Runtime, s.Runtime),
		MemoryMB:     valueOr(o.MemoryMB, s.MemoryMB),
		MaxProcesses: valueOr(o.MaxProcesses, s.MaxProcesses),
		DiskMB:       valueOr(o.DiskMB, s.DiskMB),
	}
}

// listOr tells a list that is left out from an empty one.
func listOr(list, otherwise []string) []string {
	if list == nil {
		return otherwise
	}
	return list
}

// walled keeps only a type's choice of a container, which opens nothing up.
func (o SandboxOverride) walled() SandboxOverride {
	kept := SandboxOverride{Image: o.Image, Runtime: o.Runtime}
	if o.Kind == "container" {
		kept.Kind = o.Kind
	}
	return kept
}

func loosens(key string, now, then Sandbox) bool {
	switch key {
	case "kind":
		return then.Kind != now.Kind && then.Kind != "container" && (then.Kind != "bubblewrap" || now.Kind == "container")
	case "network":
		return then.Network && !now.Network
	case "hosts":
		return len(then.Hosts) > 0
	case "mounts":
		return len(then.Mounts) > 0
	case "image":
		return then.Image != now.Image
	case "runtime":
		return then.Runtime != now.Runtime
	case "memory_mb":
		return raises(now.MemoryMB, then.MemoryMB)
	case "max_processes":
		return raises(now.MaxProcesses, then.MaxProcesses)
	case "disk_mb":
		return raises(now.DiskMB, then.DiskMB)
	default:
		return len(then.Env) > 0
	}
}

func (s Sandbox) validate(p *problems, section string) {
	p.oneOf(section+".kind", s.Kind, "auto", "bubblewrap", "container", "none")
	p.oneOf(section+".runtime", s.Runtime, "podman", "docker")
	for _, host := range s.Hosts {
		if err := hosts.CheckEntry(host); err != nil {
			*p = append(*p, fmt.Errorf("%s.hosts: %q: %w", section, host, err))
		}
	}
	for _, m := range s.Mounts {
		p.need(hasMode(m), section+".mounts", fmt.Sprintf(`must hold "path:ro" or "path:rw", not %q`, m))
	}
	for _, name := range s.Env {
		p.variable(section+".env", name)
	}
	if s.Image != "" {
		named, _ := regexp.MatchString(`^\w[\w./:@-]*$`, s.Image)
		p.need(named, section+".image", fmt.Sprintf(`must name an image, as "golang:1.26" does, not %q`, s.Image))
	}
	p.need(s.MemoryMB == 0 || s.MemoryMB >= 16, section+".memory_mb", "must be at least 16, or 0 to lift the limit")
	p.need(s.MaxProcesses == 0 || s.MaxProcesses >= 16, section+".max_processes", "must be at least 16, or 0 to lift the limit")
	p.need(s.DiskMB >= 0, section+".disk_mb", "must be at least 1, or 0 to lift the limit")
}

func hasMode(mount string) bool {
	return strings.HasSuffix(mount, ":ro") || strings.HasSuffix(mount, ":rw")
}

// WritableMounts lists the "path:rw" mounts that any agent may have, those beyond a group's wall included.
func (c *Config) WritableMounts() []string {
	mounts := slices.Concat(c.Sandbox.Mounts, c.Groups[MainGroup].Sandbox.Mounts)
	for _, t := range c.Subagents.Types {
		mounts = append(mounts, t.Sandbox.Mounts...)
	}
	writable := slices.Clone(c.writable)
	for _, m := range mounts {
		if !strings.HasSuffix(m, ":rw") {
			continue
		}
		if !filepath.IsAbs(m) && !inUserHome(m) {
			m = filepath.Join(c.Project, strings.TrimSuffix(m, ":rw")) + ":rw"
		}
		writable = append(writable, m)
	}
	slices.Sort(writable)
	return slices.Compact(writable)
}

func inUserHome(mount string) bool {
	return strings.HasPrefix(mount, "~/") || strings.HasPrefix(mount, "~:")
}

// AllowlistPath is the file that says what containers may mount. No setting moves it or adds to it.
func (c *Config) AllowlistPath() string { return filepath.Join(c.Home, "mounts.allow") }

// Allowlist reads the entries of that file, which have the form of [Sandbox.Mounts]. A missing file has none.
func (c *Config) Allowlist() ([]string, error) {
	text, err := readText(c.AllowlistPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []string
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case !hasMode(line) || !filepath.IsAbs(line) && !inUserHome(line):
			return nil, fmt.Errorf("%s, line %d: write an absolute path and its mode, as in ~/datasets:ro or /srv/output:rw", c.AllowlistPath(), i+1)
		case strings.Contains(line, ":ro,") || strings.Contains(line, ":rw,"):
			return nil, fmt.Errorf("%s, line %d: write one path a line", c.AllowlistPath(), i+1)
		default:
			entries = append(entries, line)
		}
	}
	return entries, err
}
