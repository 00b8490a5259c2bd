// Package bash provides the tool that runs shell commands on an agent's fork.
package bash

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

const (
	defaultTimeout config.Seconds = 120
	maxTimeout     config.Seconds = 1800
	// mountTime is left for the fork to be copied before a command, and looked over after it.
	mountTime = 5 * time.Minute
	// maxCommand is below what Linux takes as one argument.
	maxCommand = 100_000
)

const description = "Run a bash command, such as a build or the tests. Returns its output and exit status."

// renameHint explains an error of overlays, which without privileges cannot rename a folder of a lower layer.
const renameHint = "[hint: the sandbox cannot rename an existing folder with git mv or rename(); use mv]\n"

// unconfinedNote corrects the prompt, which is written before the sandbox is first tried.
const unconfinedNote = "[the sandbox does not work here, so this ran without one, in a copy of the project]\n"

type arguments struct {
	Command string         `json:"command"`
	Timeout config.Seconds `json:"timeout_seconds"`
	// Milliseconds is how Claude Code gives the timeout.
	Milliseconds float64 `json:"timeout"`
}

// Tool returns Bash.
func Tool(cfg *config.Config) actors.Tool {
	policy, badRules := permit.New(cfg)
	box := sandbox.New(cfg, policy)
	listed := fmt.Sprintf(`{"type":"object","properties":{"command":{"type":"string"},`+
		`"timeout_seconds":{"type":"number","description":"Default %g, at most %g"}},"required":["command"]}`, defaultTimeout, maxTimeout)
	return actors.Tool{
		ToolSpec: agent.ToolSpec{Name: "Bash", Description: description, Schema: json.RawMessage(listed)},
		Extras: schema.Extras{
			Aliases:    map[string]string{"cmd": "command"},
			Properties: json.RawMessage(`{"timeout":{"type":"number"},"description":{}}`),
		},
		Guide:       func(terms actors.Terms) string { return guide(box, terms) },
		ShortSchema: schema.Object(`"command":{"type":"string"}`, `"command"`),
		Log:         true,
		Outside:     true,
		Timeout:     maxTimeout.Duration() + mountTime,
		Risk:        func(env actors.Env) string { return box.Risk(env.Sandbox) },
		Run: actors.Typed(func(ctx context.Context, env actors.Env, args arguments) (string, error) {
			args.Timeout = cmp.Or(args.Timeout, args.otherTimeout())
			if err := cmp.Or(badRules, args.check()); err != nil {
				return "", err
			}
			return run(ctx, box, env, args)
		}),
	}
}

// otherTimeout takes a small number for seconds, as no model means to kill a command within one.
func (a arguments) otherTimeout() config.Seconds {
	if a.Milliseconds < 1000 {
		return config.Seconds(a.Milliseconds)
	}
	return min(config.Seconds(a.Milliseconds/1000), maxTimeout)
}

func (a arguments) check() error {
	switch {
	case strings.TrimSpace(a.Command) == "":
		return errors.New("command is required")
	case strings.Contains(a.Command, "\x00"):
		return errors.New(`a command cannot hold a NUL byte; use printf '\0'`)
	case len(a.Command) > maxCommand:
		return fmt.Errorf("a command is at most %d bytes; write a script to a file and run that", maxCommand)
	case a.Timeout < 0 || a.Timeout > maxTimeout:
		return fmt.Errorf("timeout_seconds must be above 0 and at most %g", maxTimeout)
	}
	return nil
}

func run(ctx context.Context, box *sandbox.Sandbox, env actors.Env, args arguments) (string, error) {
	noteNamedFiles(env, args.Command)
	env.Files.Commanding(args.Command)
	out := newScreen()
	timeout := cmp.Or(args.Timeout, defaultTimeout)
	status, err := box.Run(ctx, env, sandbox.Command{Line: args.Command, Timeout: timeout.Duration(), Output: out})
	text := out.text()
	if exposed, ok := errors.AsType[*sandbox.ExposedError](err); ok {
		return "", fmt.Errorf("the output is withheld: %w", exposed)
	}
	if over, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return fmt.Sprintf("%s[%v]", text, over), nil
	}
	switch {
	case errors.Is(err, sandbox.ErrTimeout):
		return fmt.Sprintf("%s[timed out after %g seconds and was killed; timeout_seconds can be up to %g]", text, timeout, maxTimeout), nil
	case err != nil:
		return "", fmt.Errorf("%s%w", text, err)
	}
	if box.Expected(env.Sandbox) && box.Risk(env.Sandbox) != "" {
		text += unconfinedNote
	}
	if strings.Contains(strings.ToLower(text), "cross-device link") && box.Risk(env.Sandbox) == "" && env.Sandbox.Kind != "container" {
		text += renameHint
	}
	if env.Sandbox.Kind == "container" {
		text += containerHint(env.Sandbox, text, status)
	}
	return fmt.Sprintf("%s[exit status %d]", text, status), nil
}

// containerHint names the limit that a failure looks like. The kernel enforces a container's, and does not say so.
func containerHint(settings config.Sandbox, output string, status int) string {
	const killed = 128 + 9
	output = strings.ToLower(output)
	switch {
	case status == 0:
	case settings.MemoryMB > 0 && (status == killed || strings.Contains(output, "killed")):
		return fmt.Sprintf("[hint: a process is killed when the container passes %d MB of memory; the user can raise [sandbox] memory_mb]\n", settings.MemoryMB)
	case settings.MaxProcesses > 0 && (strings.Contains(output, "resource temporarily unavailable") || strings.Contains(output, "cannot fork") || strings.Contains(output, "can't fork")):
		return fmt.Sprintf("[hint: the container may have %d processes and threads; the user can raise [sandbox] max_processes]\n", settings.MaxProcesses)
	}
	return ""
}
