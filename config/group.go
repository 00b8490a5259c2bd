package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

const (
	// MainGroup is the owner's own. It sees and manages the others.
	MainGroup = "main"
	// GlobalGroup is a folder that every group may read. It has no chat.
	GlobalGroup = "global"
)

// GroupSettings is a [groups.<name>] section. It binds every agent that works for the group.
type GroupSettings struct {
	Deny []string `toml:"deny"`
	// RequestUSD, unless zero, replaces budget.request_usd.
	RequestUSD float64         `toml:"request_usd"`
	Sandbox    SandboxOverride `toml:"sandbox"`
}

// CheckGroupName says why a group cannot have that name.
func CheckGroupName(name string) error {
	switch {
	case name == "" || len(name) > 32 || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fmt.Errorf("%.40q cannot name a group: use up to 32 lower-case letters, digits, - and _", name)
	case name == GlobalGroup:
		return errors.New("global is the folder that all groups read, and has no chat: choose another name")
	}
	return nil
}

// GroupDir holds a group's identity and memory, and is its project unless it has been given another.
func (c *Config) GroupDir(name string) string { return filepath.Join(c.Workspace(), "groups", name) }

// Walled reports whether these are the settings of a group that must see nothing of the owner's or of other groups'.
func (c *Config) Walled() bool { return c.Group != "" && c.Group != MainGroup }

// ownDir is where what agents learn is kept: memory, notes, reflections and results.
func (c *Config) ownDir() string {
	if c.Walled() {
		return c.GroupDir(c.Group)
	}
	return c.Workspace()
}

// For returns the settings of conversations in another project, or in a group. An empty project is the group's folder.
func (c *Config) For(project, group string) (*Config, error) {
	s := c.Clone()
	s.Withheld, s.writable = nil, c.WritableMounts()
	if s.Project, s.Group = project, group; group != "" {
		if err := errors.Join(CheckGroupName(group), os.MkdirAll(c.GroupDir(GlobalGroup), 0o700)); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(c.GroupDir(group), 0o700); err != nil {
			return nil, err
		}
		if project == "" {
			s.Project = c.GroupDir(group)
		}
	}
	if err := s.locate(); err != nil {
		return nil, err
	}
	if s.Project != c.Project {
		s.leaveProject()
	}
	if home, _ := realPath(c.Home); s.Project != c.Project && !within(home, s.Project) {
		if err := s.overlayProject(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	s.writable = s.WritableMounts()
	if s.Walled() {
		s.wall()
	}
	own := s.Groups[group]
	s.Sandbox, s.Tools.Deny = s.SandboxFor(Type{Sandbox: own.Sandbox}), slices.Concat(s.Tools.Deny, own.Deny)
	if own.RequestUSD > 0 {
		s.Budget.RequestUSD = own.RequestUSD
	}
	if group != "" {
		s.Sandbox.Mounts = slices.Concat(s.Sandbox.Mounts, []string{c.GroupDir(GlobalGroup) + ":ro"})
	}
	if s.Walled() {
		for i, mount := range s.Sandbox.Mounts {
			s.Sandbox.Mounts[i] = mount[:len(mount)-len("rw")] + "ro"
		}
	}
	return s, nil
}

// leaveProject takes back the agents that the project's own file defines, and what it allows them. Its other
// settings are those of the process, and hold wherever that works.
func (c *Config) leaveProject() {
	for _, key := range c.ownKeys {
		switch home := c.homes; {
		case isType(key):
			delete(c.Subagents.Types, key[2])
			if t, ok := home.Subagents.Types[key[2]]; ok {
				c.Subagents.Types[key[2]] = t
			}
		case key.String() == "tools.allow":
			c.Tools.Allow = home.Tools.Allow
		case key.String() == "sandbox.hosts":
			c.Sandbox.Hosts = home.Sandbox.Hosts
		case key[0] == "sandbox" && slices.Contains([]string{"kind", "network", "mounts", "env"}, key[1]) && loosens(key[1], home.Sandbox, c.Sandbox):
			assign(reflect.ValueOf(c).Elem(), reflect.ValueOf(home).Elem(), key)
		}
	}
	c.homes, c.ownKeys, c.needingTrust = nil, nil, nil
}

// wall takes away what the owner has opened up for their own work.
func (c *Config) wall() {
	c.MCP, c.Tools.Allow = nil, nil
	c.Sandbox.Network, c.Sandbox.Hosts, c.Sandbox.Mounts, c.Sandbox.Env = false, nil, nil, nil
	for name, t := range c.Subagents.Types {
		t.Sandbox = t.Sandbox.walled()
		c.Subagents.Types[name] = t
	}
}
