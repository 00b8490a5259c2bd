package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// clientVariables tell Podman and Docker where their engine, settings and storage are.
const clientVariables = `HOME USER TMPDIR XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK
	DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY DOCKER_API_VERSION
	CONTAINER_HOST CONTAINER_CONNECTION CONTAINER_SSHKEY CONTAINERS_CONF CONTAINERS_STORAGE_CONF`

// clientTime bounds each exchange with a runtime, but for the command itself.
const clientTime = time.Minute

// A client is the command-line program of Podman or of Docker. Only what both understand is asked of it.
type client struct {
	name, path string
	env        []string
}

// client finds the runtime of that name or, without one, the first that is installed.
func (s *Sandbox) client(name string) (client, error) {
	for _, candidate := range []string{"podman", "docker"} {
		if path := s.find(candidate); path != "" && cmp.Or(name, candidate) == candidate {
			return client{candidate, path, append(s.passed(strings.Fields(clientVariables)), s.pathVariable())}, nil
		}
	}
	return client{}, fmt.Errorf(`the sandbox's kind is "container", but %s is not on the PATH: install it, or set [sandbox] kind = "auto"`, cmp.Or(name, "podman or docker"))
}

// command is out of reach of a terminal's Ctrl-C, which must not cut a removal short.
func (c client) command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", c.env, stopTime
	return cmd, detach(cmd)
}

// ask returns the runtime's output, or its complaint as an error.
func (c client) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, clientTime, errors.New("no answer in a minute"))
	defer cancel()
	cmd, err := c.command(ctx, c.path, args...)
	if err != nil {
		return "", err
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", c.name, args[0], cmp.Or(context.Cause(ctx), err))
	}
	return string(out), nil
}

// user is who a container runs as, for its files to be the user's. A rootless runtime maps root to the user.
func (s *Sandbox) user(ctx context.Context, c client) (string, error) {
	if user, known := s.users.Load(c.path); known {
		return user.(string), nil
	}
	info, err := c.ask(ctx, "info")
	if err != nil {
		return "", fmt.Errorf("%w; start its engine, and see that `%s info` works", err, c.name)
	}
	user := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	if regexp.MustCompile(`(?m)^\s*rootless(: true)?\s*$`).MatchString(info) {
		user = "0:0"
	}
	s.users.Store(c.path, user)
	return user, nil
}

// removal waits for its input to close. It kills first, since Podman's rm would give the container ten seconds.
const removal = `read -r _; "$0" kill "$1"; exec "$0" rm --force --volumes "$1"`

// remover starts a process that removes a container once release is called or, since that closes its input too, once
// Aetheel has died. release waits for it.
func (c client) remover(name string) (release func(context.Context) error, err error) {
	killed, kill := context.WithCancel(context.Background())
	cmd, err := c.command(killed, "/bin/sh", "-c", removal, c.path, name)
	lifeline, failed := cmd.StdinPipe()
	if err = cmp.Or(err, failed); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, clientTime)
		defer cancel()
		context.AfterFunc(ctx, kill)
		if errors.Join(lifeline.Close(), cmd.Wait()) == nil {
			return nil
		}
		// Some versions fail on a container that was never made, or that another process is removing.
		left, err := c.ask(ctx, "ps", "--all", "--quiet", "--filter", "name="+name)
		if strings.TrimSpace(left) != "" {
			err = fmt.Errorf("%s did not remove the container %s", c.name, name)
		}
		return err
	}, nil
}
