//go:build unix

package sandbox_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
)

func TestProgramTalksOverItsStreams(t *testing.T) {
	inEachKind(t, func(w *world) {
		w.write("~/engine/run", `#!/bin/sh
while read -r line; do echo "$1 $MODE $line"; done
echo kept > "$2/state"; echo done >&2; exit 7`)
		w.write("~/.aetheel/engine/state", "")
		input, feed := io.Pipe()
		replies, output := io.Pipe()
		go func() {
			defer feed.Close()
			lines := bufio.NewReader(replies)
			for _, word := range []string{"one", "two"} {
				_, _ = io.WriteString(feed, word+"\n")
				if got, _ := lines.ReadString('\n'); got != "it's $x a b "+word+"\n" {
					w.Errorf("got %q", got)
				}
			}
		}()
		var errors strings.Builder
		program, state := w.path("~/engine/run"), w.path("~/.aetheel/engine")
		status, err := w.box.Run(w.Context(), w.env(w.fork(config.ReadOnly)), sandbox.Command{
			Args: []string{program, "it's $x", state}, Input: input, Output: output, Errors: &errors,
			ReadOnly: []string{program}, Writable: []string{state}, Env: []string{"MODE=a b"},
		})
		kept, _ := os.ReadFile(state + "/state")
		if err != nil || status != 7 || errors.String() != "done\n" || string(kept) != "kept\n" {
			w.Errorf("status %d, %v, errors %q, state %q", status, err, &errors, kept)
		}
	})
}

func TestProgramNeedNotReadAllItsInput(t *testing.T) {
	inEachKind(t, func(w *world) {
		input, feed := io.Pipe()
		defer feed.Close()
		status, err := w.box.Run(w.Context(), w.env(w.fork(config.ReadOnly)), sandbox.Command{Args: []string{"false"}, Input: input, Output: io.Discard})
		if err != nil || status != 1 {
			w.Errorf("status %d, %v", status, err)
		}
	})
}
