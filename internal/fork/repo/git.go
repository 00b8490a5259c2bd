// Package repo asks git about a user's repository. It never runs git on a .git that a fork could have written.
package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// git runs in dir with none of the user's environment, settings or hooks, and looks for no repository by itself.
func git(ctx context.Context, dir, gitDir string, input []byte, args ...string) ([]byte, error) {
	options := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(input)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + dir,
		"GIT_COMMITTER_NAME=" + committer, "GIT_COMMITTER_EMAIL=" + committerEmail, emptyVariable + "=",
	}
	var problem bytes.Buffer
	cmd.Stderr = &problem
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		err = fmt.Errorf("git %s: %s (%w)", args[0], bytes.TrimSpace(problem.Bytes()), err)
	}
	return out, err
}

// emptyVariable is set to nothing, for --config-env to blank a setting with.
const emptyVariable = "AETHEEL_EMPTY"

const (
	committer      = "Aetheel"
	committerEmail = "aetheel@localhost"
)

// exitCode is -1 unless git ran and failed.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

func joinZ(names []string) []byte {
	if len(names) == 0 {
		return nil
	}
	return []byte(strings.Join(names, "\x00") + "\x00")
}

func splitZ(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

const oursLabel, theirsLabel = "this task's version", "the parent's version"

// Scratch runs use with an empty folder, which is removed afterwards, and after a crash too.
type Scratch func(ctx context.Context, use func(dir string) error) error

// MergeText merges line by line. Unless the result is clean, it has conflict markers.
func MergeText(ctx context.Context, scratch Scratch, base, ours, theirs []byte) (text []byte, clean bool, err error) {
	err = scratch(ctx, func(dir string) (err error) {
		for name, content := range map[string][]byte{"base": base, "ours": ours, "theirs": theirs} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				return err
			}
		}
		text, err = git(ctx, dir, filepath.Join(dir, "none"), nil,
			"merge-file", "-p", "-L", oursLabel, "-L", "base", "-L", theirsLabel, "ours", "base", "theirs")
		return err
	})
	if conflicts := exitCode(err); conflicts > 0 && conflicts < 128 {
		return text, false, nil
	}
	return text, err == nil, err
}

// HasMarkers reports whether text holds a marker that [MergeText] wrote.
func HasMarkers(text []byte) bool {
	return bytes.Contains(text, []byte("<<<<<<< "+oursLabel)) || bytes.Contains(text, []byte(">>>>>>> "+theirsLabel))
}
