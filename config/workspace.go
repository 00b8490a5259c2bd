package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
)

// InitWorkspace writes the starter workspace and returns the files that it made. It overwrites nothing.
func (c *Config) InitWorkspace() (made []string, err error) {
	err = fs.WalkDir(embedded, "starter", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() && strings.HasPrefix(name, "starter/agents/") && c.CheckNewAgent(e.Name()) != nil {
			return fs.SkipDir
		}
		if err != nil || e.IsDir() {
			return err
		}
		text, _ := embedded.ReadFile(name)
		path := filepath.Join(c.Workspace(), strings.TrimPrefix(name, "starter"))
		if openFolder(filepath.Dir(path)).find(e.Name()) != nil {
			return nil
		}
		made = append(made, path)
		return writeSynced(path, os.O_EXCL, string(text))
	})
	return made, err
}

// CheckNewAgent says why a new specialist cannot have that name.
func (c *Config) CheckNewAgent(name string) error {
	dir := filepath.Join(c.agentsDir(), Slug(name))
	for _, d := range c.Library().Definitions {
		switch {
		case d.Source != BuiltIn && SameName(d.Name, name):
			return fmt.Errorf("%s already exists, in %s", d.Name, d.Source)
		case within(dir, d.Source) && Slug(name) != "":
			return fmt.Errorf("the folder %s holds other agents: choose another name", dir)
		}
	}
	return checkName(name)
}

// CreateAgent writes a new specialist to the workspace and returns the path of its AGENT.md.
func (c *Config) CreateAgent(name string, t Type, soul string) (string, error) {
	if err := c.CheckNewAgent(name); err != nil {
		return "", err
	}
	head := struct {
		Name        string    `yaml:"name"`
		Description string    `yaml:"description,omitempty"`
		Triggers    []string  `yaml:"triggers,flow,omitempty"`
		Model       string    `yaml:"model,omitempty"`
		Tools       *[]string `yaml:"tools,flow,omitzero"`
		Fork        Strategy  `yaml:"fork_strategy,omitempty"`
	}{name, strings.Join(strings.Fields(t.Description), " "), t.Triggers, t.Model, nil, t.ForkStrategy}
	if t.Tools != nil {
		head.Tools = new(c.ToolNames.entries(t.Tools))
	}
	front, err := yaml.Marshal(head)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("---\n%s---\n%s\n", front, strings.TrimSpace(t.Prompt))
	if _, err := parseDefinition(name, text, c.ToolNames); err != nil {
		return "", err
	}
	dir := filepath.Join(c.agentsDir(), Slug(name))
	path := openFolder(dir).pathOf("AGENT.md")
	if err := writeSynced(path, os.O_EXCL, text); err != nil || soul == "" {
		return path, err
	}
	return path, writeSynced(filepath.Join(dir, "SOUL.md"), os.O_EXCL, soul+"\n")
}

func (c *Config) removedDir(name string) string {
	return filepath.Join(c.Workspace(), "removed", NameKey(name))
}

// RemoveAgent moves a specialist, with its soul and notes, to where [Config.RestoreAgent] finds it.
func (c *Config) RemoveAgent(name string) error {
	d, err := c.Library().Find(name)
	switch {
	case err != nil:
		return err
	case d.Source == BuiltIn:
		return fmt.Errorf("%s is built in, and cannot be removed", d.Name)
	case !within(c.agentsDir(), d.Source):
		return fmt.Errorf("%s is not in the workspace: remove it from %s", d.Name, d.Source)
	}
	path := d.Source
	if d.dir != "" && d.dir != c.agentsDir() {
		path = d.dir
	}
	to := filepath.Join(c.removedDir(name), time.Now().UTC().Format("20060102T150405.000000000"))
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	return os.Rename(path, filepath.Join(to, filepath.Base(path)))
}

// RestoreAgent brings back the specialist of that name that was removed last.
func (c *Config) RestoreAgent(name string) error {
	removed, _ := fs.Glob(os.DirFS(c.removedDir(name)), "*/*")
	if len(removed) == 0 || NameKey(name) == "" {
		return fmt.Errorf("no agent named %q has been removed", name)
	}
	from := filepath.Join(c.removedDir(name), removed[len(removed)-1])
	to := filepath.Join(c.agentsDir(), filepath.Base(from))
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in the way: remove it first", to)
	}
	return errors.Join(os.MkdirAll(c.agentsDir(), 0o700), os.Rename(from, to))
}
