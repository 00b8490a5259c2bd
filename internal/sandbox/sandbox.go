// Package sandbox runs shell commands on a fork: inside bubblewrap where that works, and otherwise in a plain folder.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

// ErrTimeout says that a command was killed at its time limit.
var ErrTimeout = errors.New("timed out")

// A Command is a line for bash to run.
type Command struct {
	Line string
	// Timeout counts from the moment that the fork is mounted.
	Timeout time.Duration
	// Output gets standard output and standard error, in the order written.
	Output io.Writer
}

// A Policy says which files hold secrets, by their slash paths relative to the project.
type Policy interface {
	// Hidden is what the forks go by.
	Hidden(name string) bool
	// Guarded files are git's own, and are shown without their credentials.
	Guarded(name string) bool
}

// A Sandbox runs commands. It is safe for concurrent use.
type Sandbox struct {
	cfg        *config.Config
	policy     Policy
	bubblewrap func() (bubblewrap, error)
}

// New costs nothing: bubblewrap is tried when it is first needed, and once.
func New(cfg *config.Config, policy Policy) *Sandbox {
	s := &Sandbox{cfg: cfg, policy: policy}
	s.bubblewrap = sync.OnceValues(s.probe)
	return s
}

// Risk says why a command with these settings would run unconfined. It is empty if it would not.
func (s *Sandbox) Risk(settings config.Sandbox) string {
	const reach = "the command can reach all your files and the network, since "
	switch settings.Kind {
	case "none":
		return reach + `the sandbox's kind is "none"`
	case "bubblewrap":
		return ""
	}
	if _, err := s.bubblewrap(); err != nil {
		return reach + "there is no sandbox: " + err.Error()
	}
	return ""
}

// Run returns the command's exit status, once the processes that it left behind have been killed.
func (s *Sandbox) Run(ctx context.Context, env actors.Env, c Command) (status int, err error) {
	prepare, overlay := s.unconfined, false
	if s.Risk(env.Sandbox) == "" {
		b, err := s.bubblewrap()
		if err != nil {
			return 0, fmt.Errorf(`the sandbox's kind is "bubblewrap", but %w; set [sandbox] kind = "auto" to be asked about each command instead`, err)
		}
		overlay = b.overlay
		prepare = func(env actors.Env, m actors.Mount) (launch, error) { return s.confined(b, env, m) }
	}
	err = env.Files.Mount(ctx, overlay, func(m actors.Mount) error {
		m, remove, err := s.cleanGit(m, env.Project, overlay)
		defer remove()
		if err != nil {
			return fmt.Errorf("keep git's credentials from the command: %w", err)
		}
		l, err := prepare(env, m)
		if err == nil {
			status, err = l.run(ctx, c)
		}
		return err
	})
	return status, err
}

func (s *Sandbox) unconfined(env actors.Env, m actors.Mount) (launch, error) {
	if m.Dir == "" {
		return launch{}, errors.New("the fork has no plain folder to run the command in")
	}
	// This is not the cache of confined commands, which could plant programs in it.
	cache, err := s.buildCache("unconfined", env.Project)
	return launch{dir: m.Dir, env: append(cacheVariables(cache), s.environment(env.Sandbox, "HOME", "TMPDIR")...)}, err
}
