// Package claude runs agents on the Claude Code CLI, in their forks and sandboxes.
//
// The CLI has no way out but through Aetheel. It asks on standard output before each tool call, and makes its model
// calls through a socket, behind which the key is added and the budgets are kept.
package claude

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/subpath"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

// A Relay makes a Messages request under the model's key, writes the response, and returns what it used.
// In place of an error, it writes what word makes of it.
type Relay func(w http.ResponseWriter, r *http.Request, m config.Model, body []byte, word func(error) error) (agent.Usage, error)

type engine struct {
	relay Relay

	mu       sync.Mutex
	projects map[*config.Config]*project
}

// A project is what the runs under one Config share.
type project struct {
	policy *permit.Policy
	box    *sandbox.Sandbox
}

// Engine costs nothing until an agent runs on it.
func Engine(relay Relay) actors.Engine {
	e := &engine{relay: relay, projects: map[*config.Config]*project{}}
	return actors.Engine{Kind: kind{}, Leads: true, Check: check, Model: modelName, Tools: []actors.Tool{{
		ToolSpec: agent.ToolSpec{Name: toolName}, Repeatable: true,
		Timeout: math.MaxInt64, // the task's own deadline applies
		Run:     actors.Typed(e.serve),
	}}}
}

func (e *engine) project(cfg *config.Config) (*project, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.projects[cfg] == nil {
		policy, err := permit.New(cfg)
		if err != nil {
			return nil, err
		}
		e.projects[cfg] = &project{policy, sandbox.New(cfg, policy)}
	}
	return e.projects[cfg], nil
}

func check(cfg *config.Config, d *config.Definition) error {
	err := obstacle(cfg, d)
	switch {
	case err == nil:
		return nil
	case d.Name == config.General && d.Source == config.FromSettings && cfg.Subagents.Types[d.Name].Engine == "":
		return fmt.Errorf(`%w, or set lead = "native" under [engines]`, err)
	}
	return fmt.Errorf(`%w, or set engine = "native" under [subagents.types.%q]`, err, d.Name)
}

func obstacle(cfg *config.Config, d *config.Definition) error {
	switch {
	case runtime.GOOS == "windows":
		return errors.New("the claude engine does not run on Windows: use WSL")
	case runtime.GOOS != "linux" && cfg.SandboxFor(d.Type).Kind == "container":
		return errors.New("the claude engine runs in a container only on Linux: choose another [sandbox] kind")
	case !cfg.TrustsEngine(d):
		return fmt.Errorf("%s asks for the claude engine, which starts a program: run `aetheel trust` in %s", d.Source, cfg.Project)
	}
	if _, err := locate(cfg); err != nil {
		return err
	}
	_, err := chooseModel(cfg, d.Model, "")
	return err
}

// locate returns the CLI's real path. A program in the project may be one that an agent wrote.
func locate(cfg *config.Config) (string, error) {
	command := cfg.Engines.Claude.Command
	if rest, ok := strings.CutPrefix(command, "~/"); ok {
		command = filepath.Join(cfg.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(command) {
		if _, err := exec.LookPath(command); err != nil {
			return "", fmt.Errorf("%s is not a program: correct command under [engines.claude]", command)
		}
		path, err := filepath.EvalSymlinks(command)
		if subpath.Inside(cfg.Project, path) {
			return "", fmt.Errorf("%s is in the project, where an agent could change it: install Claude Code elsewhere, correct command under [engines.claude]", command)
		}
		return path, err
	}
	if command != filepath.Base(command) {
		return "", fmt.Errorf("%q is neither an absolute path nor a name: correct command under [engines.claude]", command)
	}
	for _, dir := range filepath.SplitList(cfg.Getenv("PATH")) {
		path, err := filepath.EvalSymlinks(filepath.Join(dir, command))
		if err != nil || !filepath.IsAbs(dir) || subpath.Inside(cfg.Project, path) {
			continue
		}
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH: install Claude Code, give its path as command under [engines.claude]", command)
}
