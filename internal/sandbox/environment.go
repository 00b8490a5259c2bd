package sandbox

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
)

// safeVariables hold no secrets. Those that locate a toolchain are in [toolchains].
const safeVariables = "LANG LC_ALL LC_CTYPE TZ USER LOGNAME CGO_ENABLED GOFLAGS GOTOOLCHAIN RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION"

// plainOutput tells programs that no person is watching.
const plainOutput = "LANG=C.UTF-8 TERM=dumb NO_COLOR=1 GIT_TERMINAL_PROMPT=0"

// environment holds the safe variables, those named, and those that the settings pass in. Later entries win.
func (s *Sandbox) environment(settings config.Sandbox, names ...string) []string {
	names = slices.Concat(names, strings.Fields(safeVariables), settings.Env)
	for _, t := range toolchains() {
		if t.variable != "" {
			names = append(names, t.variable)
		}
	}
	return slices.Concat([]string{s.pathVariable()}, strings.Fields(plainOutput), s.passed(names))
}

func (s *Sandbox) pathVariable() string { return "PATH=" + strings.Join(s.searchPath(), ":") }

// passed holds those of the named variables that are set, but for PATH.
func (s *Sandbox) passed(names []string) []string {
	var env []string
	for _, name := range names {
		if value := s.cfg.Getenv(name); value != "" && name != "PATH" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// searchPath is PATH without relative entries, through which a file in the fork could pass for an allowed program.
func (s *Sandbox) searchPath() []string {
	dirs := filepath.SplitList(cmp.Or(s.cfg.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"))
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// find returns the path of a program, or nothing. It passes over one in the project, which an agent may have written.
func (s *Sandbox) find(program string) string {
	for _, dir := range s.searchPath() {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !subpath.Inside(s.cfg.Project, resolved(dir)) {
			return path
		}
	}
	return ""
}

// userHome is where a confined command finds its home.
func (s *Sandbox) userHome() string {
	if home := filepath.Clean(s.cfg.Getenv("HOME")); filepath.IsAbs(home) && home != "/" {
		return home
	}
	return "/home/user"
}

// confinedEnvironment also sends builds to the project's own cache, and activates the project's Python environment.
func (s *Sandbox) confinedEnvironment(e actors.Env, m actors.Mount) []string {
	env := append(cacheVariables(cacheDir), "HOME="+s.userHome(), "GIT_CONFIG_SYSTEM="+gitConfigFile)
	if m.ReadOnly {
		// These go by modification times, so forks that differ must not share them.
		env = append(env, "CARGO_TARGET_DIR=/tmp/target", "RUFF_CACHE_DIR=/tmp/ruff", "MYPY_CACHE_DIR=/tmp/mypy")
	}
	env = append(env, s.environment(e.Sandbox)...)
	if venv := projectVenv(m); venv != "" && s.cfg.Getenv("VIRTUAL_ENV") == "" {
		dirs := append([]string{filepath.Join(e.Project, venv, "bin")}, s.searchPath()...)
		env = append(env, "PATH="+strings.Join(dirs, ":"))
	}
	return env
}
