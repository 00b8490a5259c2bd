package sandbox

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

const (
	// runtimeFile, in a task's folder, names the runtime that may have a container of that task's.
	runtimeFile = "runtime"
	// runtimeFailed is the exit status with which Podman and Docker report a failure of their own.
	runtimeFailed = 125
	// killTime bounds the wait for a container to stop, after which it is removed.
	killTime  = 30 * time.Second
	killPause = 50 * time.Millisecond
)

// A container is made once for a task, and started anew for each command. When that ends, so does the container's
// first process, and the kernel kills the rest: nothing can change the fork's copy while Aetheel reads or refreshes it.
type container struct {
	client
	// options are what it was made with.
	options []string
	remove  func(context.Context) error
}

func (t *task) containerName() string { return "aetheel-" + filepath.Base(t.dir) }

func (s *Sandbox) contained(ctx context.Context, j job) (status int, err error) {
	if j.Input, err = s.script(j); err != nil {
		return 0, err
	}
	// The mounts are checked for each command, since each start follows their paths again.
	mounts, err := s.mounts(j.env.Sandbox, j.env.Project)
	if err != nil {
		return 0, err
	}
	mounts = append(s.provided(j), mounts...)
	j.hidden = s.index(j.env.Project).Scan()
	e := newExposure(j, mounts)
	covers, err := e.blanks()
	if err != nil {
		return 0, err
	}
	if err := s.ready(ctx, j, append(covers, mounts...)); err != nil || ctx.Err() != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return s.unexposed(ctx, e, func(ctx context.Context) (int, error) { return newDiskMeter(j, "").limit(ctx, j.startContainer) })
}

// startContainer runs the job in its task's container, which is ready.
func (j job) startContainer(ctx context.Context) (status int, err error) {
	box, name := j.task.box, j.task.containerName()
	// The client is left attached until the kill has worked, so that the output so far is not lost.
	attached, detach := context.WithCancel(context.WithoutCancel(ctx))
	killed := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(killed)
		time.AfterFunc(killTime, detach)
		for attached.Err() == nil { // A kill fails until the container has started.
			if _, err := box.ask(context.WithoutCancel(ctx), "kill", name); err == nil {
				return
			}
			time.Sleep(killPause)
		}
	})
	status, err = launch{dir: "/", env: box.env}.supervise(attached, []string{box.path, "start", "--attach", "--interactive", name}, j.Command)
	detach()
	// Unless it is known to have stopped, it is removed, and the next command gets another.
	doubtful := err != nil || status == runtimeFailed
	if !spare() {
		<-killed
		status, err = 0, context.Cause(ctx)
	}
	if doubtful {
		err = errors.Join(err, j.task.removeContainer())
	}
	return status, err
}

// ready gives the task a container that suits the job.
func (s *Sandbox) ready(ctx context.Context, j job, mounts []share) error {
	settings, t := j.env.Sandbox, j.task
	c, err := s.client(settings.Runtime)
	if err != nil {
		return err
	}
	options, err := s.containerOptions(ctx, c, j, mounts)
	if err != nil || t.box != nil && t.box.path == c.path && slices.Equal(t.box.options, options) {
		return err
	}
	if err := t.removeContainer(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(t.dir, runtimeFile), []byte(c.name), 0o600); err != nil {
		return err
	}
	remove, err := c.remover(t.containerName())
	if err != nil {
		return err
	}
	t.box = &container{client: c, remove: remove}
	// A creation that was cut short might still finish after the removal.
	if _, err := c.ask(context.WithoutCancel(ctx), slices.Concat([]string{"create", "--name", t.containerName()}, options)...); err != nil {
		if _, missing := c.ask(ctx, "image", "inspect", settings.Image); missing != nil {
			return fmt.Errorf("%s has no image %s, and Aetheel pulls none: run `%[1]s pull %[2]s` (%w)", c.name, settings.Image, err)
		}
		return err
	}
	t.box.options = options
	return nil
}

func (s *Sandbox) containerOptions(ctx context.Context, c client, j job, mounts []share) ([]string, error) {
	settings := j.env.Sandbox
	if settings.Image == "" {
		return nil, errors.New(`the sandbox's kind is "container", but it names no image: set [sandbox] image to one that has sh and your tools`)
	}
	// Unlike the container's own layer, a /tmp in the task's folder can be measured.
	temp := share{filepath.Join(resolved(j.task.dir), "tmp"), "/tmp", true}
	if err := os.MkdirAll(temp.source, 0o700); err != nil {
		return nil, err
	}
	user, err := s.user(ctx, c)
	if err != nil {
		return nil, err
	}
	// SELinux labels are off, since the alternative is to relabel the user's own files. Without a log, no output is stored.
	options := []string{
		"--pull=never", "--interactive", "--log-driver=none", "--no-healthcheck", "--label=aetheel.task=" + j.env.Task,
		"--user=" + user, "--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable",
		"--workdir=" + j.env.Project, fmt.Sprint("--pids-limit=", cmp.Or(settings.MaxProcesses, -1)),
	}
	if !settings.Network { // Otherwise it gets the runtime's usual network, which has a loopback of its own.
		options = append(options, "--network=none")
	}
	if settings.MemoryMB > 0 {
		options = append(options, fmt.Sprintf("--memory=%dm", settings.MemoryMB), fmt.Sprintf("--memory-swap=%dm", settings.MemoryMB))
	}
	fork := share{resolved(j.fork.Dir), j.env.Project, !j.fork.ReadOnly}
	places := map[string]bool{}
	for _, m := range slices.Concat([]share{fork}, mounts, []share{temp}) {
		if !places[m.dest] { // A runtime refuses two mounts at one place.
			options, places[m.dest] = append(options, m.option()), true
		}
	}
	return append(options, "--entrypoint=sh", settings.Image, "-c", entrypoint), nil
}

// option is a line of CSV, in which a path may hold any character.
func (m share) option() string {
	fields := []string{"type=bind", "source=" + m.source, "target=" + m.dest}
	if !m.writable {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // A Builder does not fail.
	return "--mount=" + strings.TrimSuffix(line.String(), "\n")
}

// removeContainer keeps the note of a container that would not go, for [Sweep].
func (t *task) removeContainer() error {
	if t.box == nil {
		return nil
	}
	remove := t.box.remove
	if err := remove(context.Background()); err != nil {
		t.box.options, t.box.remove = nil, func(context.Context) error { return err }
		return err
	}
	t.box = nil
	return nil
}

// removeOrphan removes the container of a task whose process is gone, if it had one.
func (s *Sandbox) removeOrphan(ctx context.Context, t *task) error {
	runtime, err := os.ReadFile(filepath.Join(t.dir, runtimeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c, err := s.client(string(runtime))
	if err != nil {
		return err
	}
	remove, err := c.remover(t.containerName())
	if err != nil {
		return err
	}
	return remove(ctx)
}

// tryContainer runs a line on an empty folder, and returns its output.
func (s *Sandbox) tryContainer(ctx context.Context, settings config.Sandbox, line string) (string, error) {
	t, err := s.newTask()
	if err != nil {
		return "", err
	}
	defer t.end()
	ctx, cancel := context.WithTimeout(ctx, clientTime)
	defer cancel()
	var output strings.Builder
	env := actors.Env{Project: s.cfg.Project, Sandbox: settings}
	status, err := s.contained(ctx, job{Command: Command{Line: line, Output: &output}, env: env, task: t, fork: actors.Mount{Dir: t.ipc.Dir, ReadOnly: true}})
	if err == nil && status != 0 {
		err = fmt.Errorf("sh does not start in a container of %s (exit status %d): %s", settings.Image, status, strings.TrimSpace(output.String()))
	}
	return output.String(), err
}

// showLimits prints those of its control group, in either version's layout.
const showLimits = `for file in memory.max memory/memory.limit_in_bytes pids.max pids/pids.max; do
	read -r limit </sys/fs/cgroup/$file && echo "${file%%[./]*}=$limit"
done 2>/dev/null; :`

// Unenforced names the limits that a container with these settings does not get. A runtime drops them if it has no
// control groups.
func (s *Sandbox) Unenforced(ctx context.Context, settings config.Sandbox) (keys []string, err error) {
	if settings.Kind != "container" {
		return nil, nil
	}
	output, err := s.tryContainer(ctx, settings, showLimits)
	if err != nil {
		return nil, err
	}
	shown := strings.Fields(output)
	if settings.MemoryMB > 0 && !slices.Contains(shown, fmt.Sprint("memory=", int64(settings.MemoryMB)<<20)) {
		keys = append(keys, "memory_mb")
	}
	if settings.MaxProcesses > 0 && !slices.Contains(shown, fmt.Sprint("pids=", settings.MaxProcesses)) {
		keys = append(keys, "max_processes")
	}
	return keys, nil
}
