package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A language says how to run a check. The check passes only if it prints proof, since exit status 0 alone could
// come from the agent's code ending the process early.
type language struct {
	file    string
	command []string
	// ending is added to the check's source.
	ending, proof string
}

const reachedEnd = "the check ran to its end"

// languages is keyed by the name of the task's section.
var languages = map[string]language{
	"check.py": {
		file:    "hidden_check.py",
		command: []string{"python3", "hidden_check.py"},
		ending:  fmt.Sprintf("\nprint(%q)\n", reachedEnd),
		proof:   reachedEnd,
	},
	"check.js": {
		file:    "hidden_check.js",
		command: []string{"node", "hidden_check.js"},
		ending:  fmt.Sprintf("\nconsole.log(%q);\n", reachedEnd),
		proof:   reachedEnd,
	},
	"check.go": {
		file:    "hidden_check_test.go",
		command: []string{"go", "test", "-v", "-vet=off", "-count=1", "-run=^TestHiddenCheck$", "."},
		proof:   "--- PASS: TestHiddenCheck",
	},
}

// checkTimeout leaves room for Go to compile its standard library.
const checkTimeout = 3 * time.Minute

// A verdict is a judge's decision. Reason says why a task failed.
type verdict struct {
	Passed bool   `json:"passed"`
	Reason string `json:"reason,omitempty"`
}

// judge looks at the final answer and at the project as the agent left it. An error means that it could not decide.
func (t task) judge(ctx context.Context, w workspace, answer string) (verdict, error) {
	switch {
	case t.accept != nil && !t.accept.MatchString(answer):
		return verdict{Reason: fmt.Sprintf("the answer does not match `%s`", t.accept)}, nil
	case t.reject != nil && t.reject.MatchString(answer):
		return verdict{Reason: fmt.Sprintf("the answer holds %q", t.reject.FindString(answer))}, nil
	case t.check == "":
		return t.judgeUnchanged(w), nil
	}
	return t.runCheck(ctx, w)
}

// judgeUnchanged fails an agent that edited the code which it was only asked about.
func (t task) judgeUnchanged(w workspace) verdict {
	for path, original := range t.project {
		text, err := os.ReadFile(filepath.Join(w.project(), path))
		if err != nil || string(text) != original {
			return verdict{Reason: path + " was changed"}
		}
	}
	return verdict{Passed: true}
}

func (t task) runCheck(ctx context.Context, w workspace) (verdict, error) {
	if err := (files{t.language.file: t.check + t.language.ending}).write(w.project()); err != nil {
		return verdict{Reason: "the project cannot take the check: " + err.Error()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cmd := w.command(ctx, w.confine(t.language.command))
	output, err := cmd.CombinedOutput()
	switch {
	case cmd.ProcessState == nil:
		return verdict{}, fmt.Errorf("run the check: %w", err)
	case err != nil:
		return verdict{Reason: fmt.Sprintf("the check failed (%v):\n%s", err, output)}, nil
	case !strings.Contains(string(output), t.language.proof):
		return verdict{Reason: fmt.Sprintf("the check did not reach its end:\n%s", output)}, nil
	}
	return verdict{Passed: true}, nil
}
