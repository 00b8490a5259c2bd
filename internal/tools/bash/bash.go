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
	out := newScreen()
	timeout := cmp.Or(args.Timeout, defaultTimeout)
	status, err := box.Run(ctx, env, sandbox.Command{Line: args.Command, Timeout: timeout.Duration(), Output: out})
	text := out.text()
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
	return fmt.Sprintf("%s[exit status %d]", text, status), nil
}
