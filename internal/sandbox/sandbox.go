// Package sandbox runs commands on a fork: inside bubblewrap or a container, and otherwise in a plain folder.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/hidden"
)

// ErrTimeout says that a command was killed at its time limit.
var ErrTimeout = errors.New("timed out")

// A Command is a line for bash to run, or a program.
type Command struct {
	Line string
	// Args, unless nil, is a program and its arguments, in place of Line.
	Args []string
	// Input, unless nil, is standard input. It is neither logged nor stored. [Sandbox.Run] does not wait for it to
	// end, so the caller must release a Read that is still blocked.
	Input io.Reader
	// Timeout, unless zero, counts from the moment that the fork is mounted.
	Timeout time.Duration
	// Output gets standard output and, if Errors is nil, standard error, in the order written.
	Output, Errors io.Writer
	// ReadOnly and Writable are absolute paths to show, each at its [Sandbox.Place]. No rule on mounts binds them,
	// so they must not come from a model or a project.
	ReadOnly, Writable []string
	// Env holds NAME=value entries that go before all others. The program's children can read them.
	Env []string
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

	mu      sync.Mutex
	tasks   map[string]*task
	indexes map[string]*hidden.Index
	// users holds the user to run containers as, by the path of each runtime that has answered.
	users sync.Map
}

// New costs nothing: bubblewrap is tried when it is first needed, and once.
func New(cfg *config.Config, policy Policy) *Sandbox {
	s := &Sandbox{cfg: cfg, policy: policy, tasks: map[string]*task{}, indexes: map[string]*hidden.Index{}}
	s.bubblewrap = sync.OnceValues(s.probe)
	return s
}

// Risk says why a command with these settings would run unconfined. It is empty if it would not.
func (s *Sandbox) Risk(settings config.Sandbox) string {
	const reach = "the command can reach all your files and the network, since "
	switch settings.Kind {
	case "none":
		return reach + `the sandbox's kind is "none"`
	case "bubblewrap", "container":
		return ""
	}
	if _, err := s.bubblewrap(); err != nil {
		return reach + "there is no sandbox: " + err.Error()
	}
	return ""
}

// Expected reports whether commands with these settings should be confined. Unlike [Sandbox.Risk] it starts no program,
// so it does not notice a bubblewrap that is installed and does not work.
func (s *Sandbox) Expected(settings config.Sandbox) bool {
	switch settings.Kind {
	case "none":
		return false
	case "bubblewrap", "container":
		return true
	}
	return s.find("bwrap") != ""
}

// Check says why commands with these settings would fail, with the fix. It does not object to a [Sandbox.Risk].
// For a container, it makes one and starts its shell.
func (s *Sandbox) Check(ctx context.Context, settings config.Sandbox) error {
	if _, err := s.runnerFor(settings); err != nil || s.Risk(settings) != "" {
		return err
	}
	if settings.Kind == "container" {
		_, err := s.tryContainer(ctx, settings, ":")
		return err
	}
	_, err := s.mounts(settings, s.cfg.Project)
	return err
}

// A runner starts commands in one kind of sandbox.
type runner struct {
	// overlay says that it can mount a fork's layers.
	overlay bool
	run     func(context.Context, job) (status int, err error)
}

// A job is a command with all that it runs on.
type job struct {
	Command
	env  actors.Env
	task *task
	fork actors.Mount
	// temp is an empty folder on disk, which is removed after the command.
	temp string
	// hidden is how the project stood as a confined command began.
	hidden *hidden.Scan
}

func (s *Sandbox) runnerFor(settings config.Sandbox) (runner, error) {
	switch {
	case settings.Kind == "container":
		return runner{run: s.contained}, nil
	case s.Risk(settings) != "":
		return runner{run: s.unconfined}, nil
	}
	b, err := s.bubblewrap()
	if err != nil {
		return runner{}, fmt.Errorf(`the sandbox's kind is "bubblewrap", but %w; set [sandbox] kind = "auto" to be asked about each command instead`, err)
	}
	return runner{b.overlay, func(ctx context.Context, j job) (int, error) { return s.confined(ctx, b, j) }}, nil
}

// Run returns the command's exit status, once the processes that it left behind have been killed. With env.Host,
// the folder in $AETHEEL_IPC is served meanwhile, and until its requests have their answers or the time is up.
// A task runs one command at a time. The error may be a [LimitError] or an [ExposedError].
func (s *Sandbox) Run(ctx context.Context, env actors.Env, c Command) (status int, err error) {
	r, err := s.runnerFor(env.Sandbox)
	if err != nil {
		return 0, err
	}
	t, done, err := s.taskFor(env)
	if err != nil {
		return 0, fmt.Errorf("make the task's folder: %w", err)
	}
	defer done()
	t.busy.Lock()
	defer t.busy.Unlock()
	temp, removeTemp, err := t.newTemp()
	if err != nil {
		return 0, fmt.Errorf("make the command's temporary folder: %w", err)
	}
	defer removeTemp()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	clock := time.AfterFunc(math.MaxInt64, func() { stop(ErrTimeout) })
	defer clock.Stop()
	if env.Host != nil {
		// The last calls are awaited with the fork unmounted, since those who answer them may need it.
		finish, err := t.ipc.Serve(running, env.Host)
		if err != nil {
			return 0, fmt.Errorf("serve the IPC folder: %w", err)
		}
		defer finish()
	}
	err = env.Files.Mount(ctx, r.overlay, func(m actors.Mount) error {
		m, remove, err := s.cleanGit(m, env.Project, r.overlay)
		defer remove()
		if err != nil {
			return fmt.Errorf("keep git's credentials from the command: %w", err)
		}
		if c.Timeout > 0 {
			clock.Reset(c.Timeout)
		}
		status, err = r.run(running, job{Command: c, env: env, task: t, fork: m, temp: temp})
		return err
	})
	return status, err
}

// variables are the command's own, and the name of the IPC folder, which it finds at ipc.
func (j job) variables(ipc string) []string {
	if j.env.Host == nil {
		return j.Env
	}
	return append(slices.Clip(j.Env), "AETHEEL_IPC="+ipc)
}

func (s *Sandbox) unconfined(ctx context.Context, j job) (status int, err error) {
	if j.fork.Dir == "" {
		return 0, errors.New("the fork has no plain folder to run the command in")
	}
	// This is not the cache of confined commands, which could plant programs in it.
	cache, err := s.buildCache("unconfined", j.env.Project)
	if err != nil {
		return 0, err
	}
	env := slices.Concat(cacheVariables(cache), []string{"TMPDIR=" + j.temp}, s.environment(j.env.Sandbox, "HOME"), j.variables(j.task.ipc.Dir))
	return newDiskMeter(j, cache).limit(ctx, func(ctx context.Context) (int, error) {
		return launch{dir: j.fork.Dir, env: env}.run(ctx, j.Command)
	})
}
