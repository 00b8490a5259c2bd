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

// supervisor runs its arguments beside a watcher. The watcher waits for descriptor 3 to close, as it does even if
// Aetheel is killed, and then kills the process group; or, where the supervisor is process 1, the whole sandbox.
const supervisor = `exec 4>&2 2>/dev/null
trap : HUP INT TERM
(trap '' HUP INT TERM; read -r _ <&3; [ $$ = 1 ] && kill -s KILL -- -1; kill -s KILL 0) </dev/null &
(exec "$@" 2>&4 3<&- 4>&-)
exit $?`

const (
	// grace bounds the wait for the output of a process that has got away from the watcher.
	grace = time.Second
	// stopTime bounds the wait for one that was told to stop. Past it, Aetheel goes on while that may still be running.
	stopTime = 10 * time.Second
)

// A launch says where and how a command starts.
type launch struct {
	// wrapper, unless empty, is the program and arguments to start the shell with.
	wrapper []string
	dir     string
	env     []string
	// files are the wrapper's descriptors from 4 on.
	files []*os.File
}

func (l launch) run(ctx context.Context, c Command) (status int, err error) {
	args := c.Args
	if args == nil {
		args = []string{"bash", "-c", "--", c.Line}
	}
	return l.supervise(ctx, args, c)
}

// supervise runs a program with c's input and output, and kills it when ctx ends.
func (l launch) supervise(ctx context.Context, args []string, c Command) (status int, err error) {
	argv := slices.Concat(l.wrapper, []string{"/bin/sh", "-c", supervisor, "sh"}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = l.dir, l.env, stopTime
	if err := detach(cmd); err != nil {
		return 0, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer watched.Close()
	// Empty entries close the descriptors that Aetheel itself inherited, which may lead out of the sandbox.
	cmd.ExtraFiles = make([]*os.File, 512)
	cmd.ExtraFiles[0], cmd.Cancel = watched, lifeline.Close
	copy(cmd.ExtraFiles[1:], l.files)
	var s streams
	defer s.close()
	defer lifeline.Close()
	if err := s.connect(cmd, c); err != nil {
		return 0, err
	}

	// Bubblewrap dies with the thread that started it, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start the command: %w", err)
	}
	err = cmd.Wait()
	if stopped := context.Cause(ctx); err != nil && stopped != nil {
		return 0, stopped
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// streams end the pipes between a process and a command's reader and writers. Those of os/exec would wait for a reader
// that never ends, and for whatever the process has left in the background.
type streams []func()

func (s *streams) connect(cmd *exec.Cmd, c Command) (err error) {
	if cmd.Stdout, err = s.collect(c.Output); err != nil {
		return err
	}
	if cmd.Stderr = cmd.Stdout; c.Errors != nil {
		if cmd.Stderr, err = s.collect(c.Errors); err != nil {
			return err
		}
	}
	if c.Input == nil {
		return nil
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, c.Input) // The process need not read it all.
	}()
	return nil
}

func (s *streams) collect(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer r.Close()
		if _, err := io.Copy(to, r); errors.Is(err, os.ErrDeadlineExceeded) {
			// A slow writer may have used up the grace. One read empties the largest pipe.
			_ = r.SetReadDeadline(time.Now().Add(grace / 10))
			rest := make([]byte, 1<<20)
			if n, _ := r.Read(rest); n > 0 {
				_, _ = to.Write(rest[:n])
			}
		}
	}()
	*s = append(*s, func() {
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(grace))
		<-copied
	})
	return w, nil
}

func (s *streams) close() {
	for _, end := range *s {
		end()
	}
}
