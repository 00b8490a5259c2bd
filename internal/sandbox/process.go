package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"
)

// supervisor runs the command in $1 beside a watcher. The watcher waits for standard input to close, as it does even
// if Aetheel is killed, and then kills the process group; or, where the supervisor is process 1, the whole sandbox.
const supervisor = `exec 3<&0 </dev/null 2>/dev/null
trap : HUP INT TERM
(trap '' HUP INT TERM; read -r _ <&3; [ $$ = 1 ] && kill -s KILL -- -1; kill -s KILL 0) &
(exec bash -c -- "$1" 2>&1 3<&-)
exit $?`

// grace bounds the wait for a process that has got away from the watcher.
const grace = time.Second

// A launch says where and how a command starts.
type launch struct {
	// wrapper, unless empty, is the program and arguments to start the shell with.
	wrapper []string
	dir     string
	env     []string
}

func (l launch) run(ctx context.Context, c Command) (status int, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, ErrTimeout)
	defer cancel()
	argv := slices.Concat(l.wrapper, []string{"/bin/sh", "-c", supervisor, "sh", c.Line})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = l.dir, l.env, grace
	// Empty entries close the descriptors that Aetheel itself inherited, which may lead out of the sandbox.
	cmd.ExtraFiles = make([]*os.File, 512)
	if err := detach(cmd); err != nil {
		return 0, err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer output.Close()
	defer input.Close()
	cmd.Stdout, cmd.Stderr = input, input
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel = lifeline.Close

	// Bubblewrap dies with the thread that started it, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start the command: %w", err)
	}
	input.Close()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(c.Output, output) // It can fail only at the deadline below.
	}()
	err = cmd.Wait() // This closes the lifeline.
	stopped := context.Cause(ctx)
	_ = output.SetReadDeadline(time.Now().Add(grace))
	<-copied

	if err != nil && stopped != nil {
		return 0, stopped
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}
