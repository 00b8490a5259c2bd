package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A workspace is the scratch folder in which a task is done and judged. Every task gets the same paths, so that a
// server can keep a program's system prompt in its cache.
type workspace struct {
	root string
	// goCache outlives the tasks, since filling it takes longer than most of them.
	goCache string
	// unconfined runs the model's code without bubblewrap.
	unconfined bool
}

func (w workspace) project() string { return filepath.Join(w.root, "project") }
func (w workspace) home() string    { return filepath.Join(w.root, "home") }
func (w workspace) temp() string    { return filepath.Join(w.root, "tmp") }

// reset leaves an empty home, and a git repository in which the project's files are committed.
func (w workspace) reset(ctx context.Context, project files) error {
	for _, folder := range []string{w.project(), w.home(), w.temp()} {
		if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
			return err
		}
	}
	if err := project.write(w.project()); err != nil {
		return err
	}
	const commit = "git init -q -b main && git add . && " +
		"git -c user.name=eval -c user.email=eval@example.com commit -q --allow-empty -m Start"
	if output, err := w.command(ctx, []string{"sh", "-c", commit}).CombinedOutput(); err != nil {
		return fmt.Errorf("make the repository: %w: %s", err, output)
	}
	return nil
}

// write does not follow a link out of the folder, as an agent may have left one there.
func (f files) write(folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for path, text := range f {
		if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// command prepares a process in the project, with none of the user's environment. When ctx ends, its whole process
// group is killed.
func (w workspace) command(ctx context.Context, args []string) *exec.Cmd {
	// env looks the program up in the PATH below, and not in the user's.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", args...)
	cmd.Dir = w.project()
	cmd.Env = []string{
		"PATH=" + searchPath(),
		"HOME=" + w.home(),
		"PWD=" + w.project(),
		"TMPDIR=" + w.temp(),
		"LANG=C.UTF-8",
		"GOCACHE=" + w.goCache,
		"GOTOOLCHAIN=local",
		"PYTHONDONTWRITEBYTECODE=1",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// confine wraps a command so that it can write only to the workspace, and leaves no process behind.
func (w workspace) confine(args []string) []string {
	if w.unconfined {
		return args
	}
	return append([]string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
		"--bind", w.root, w.root, "--bind", w.goCache, w.goCache,
		"--unshare-pid", "--die-with-parent", "--cap-drop", "ALL", "--",
	}, args...)
}

// searchPath prefers the system's programs, since a version manager's shims need the user's real home.
func searchPath() string {
	folders := []string{"/usr/bin", "/bin"}
	for _, program := range []string{"python3", "node", "go", "git", "rg", "bwrap"} {
		if _, err := os.Stat("/usr/bin/" + program); err == nil {
			continue
		}
		path, err := exec.LookPath(program)
		if err == nil && !slices.Contains(folders, filepath.Dir(path)) {
			folders = append(folders, filepath.Dir(path))
		}
	}
	return strings.Join(folders, ":")
}
