package mcp

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// grace is how long a server has to exit once its input is closed.
	grace = 500 * time.Millisecond
	// ordinary are the variables that any server gets.
	ordinary = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR " +
		"APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERPROFILE"
)

// spawn starts a server that talks over its standard input and output. It ends with ctx.
func (s *server) spawn(ctx context.Context) (link, error) {
	cmd := exec.CommandContext(ctx, s.program(), s.settings.Args...)
	var stderr tail
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = s.cfg.Project, s.environment(), &stderr, grace
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return link{}, err
	}
	cmd.Cancel = stdin.Close
	// With StdoutPipe, Wait could discard a last answer that has not been read yet.
	stdout, serversEnd, err := os.Pipe()
	if err != nil {
		return link{}, err
	}
	defer serversEnd.Close()
	cmd.Stdout = serversEnd
	killAll, err := startTethered(cmd)
	if err != nil {
		stdout.Close()
		return link{}, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // explain reports how it ended
		killAll()
		close(exited)
	}()
	return link{
		transport: &sdk.IOTransport{Reader: stdout, Writer: stdin},
		release:   func() { <-exited; stdout.Close() },
		explain: func(err error) error {
			select {
			case <-exited:
				return fmt.Errorf("%w (%s) %s", err, cmd.ProcessState, bytes.TrimSpace(stderr))
			case <-time.After(2 * grace):
				return err
			}
		},
	}, nil
}

// program looks a bare command up on the PATH that the server gets, which need not be this process's.
func (s *server) program() string {
	command := s.settings.Command
	if filepath.Base(command) == command {
		for _, dir := range filepath.SplitList(s.cfg.Getenv("PATH")) {
			if path, err := exec.LookPath(filepath.Join(dir, command)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return command
}

// environment is never nil, which would pass on everything.
func (s *server) environment() []string {
	env := []string{}
	for _, name := range slices.Concat(strings.Fields(ordinary), s.settings.Env) {
		if value := s.cfg.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// A tail keeps the last lines written to it. It keeps no part of a line, where half a secret would go unnoticed.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const size = 2000
	if *t = append(*t, p...); len(*t) > size {
		_, *t, _ = bytes.Cut((*t)[len(*t)-size:], []byte("\n"))
	}
	return len(p), nil
}
