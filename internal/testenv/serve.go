package testenv

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// serve starts a server whose context is the test's, and returns what follows ready in its log.
func serve(t testing.TB, server *exec.Cmd, ready string) string {
	t.Helper()
	output, err := server.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	defer time.AfterFunc(time.Minute, func() { _ = server.Process.Kill() }).Stop()

	var log strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &log)); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), ready); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return strings.TrimSpace(rest)
		}
	}
	t.Fatalf("%s did not start:\n%s", server.Path, log.String())
	return ""
}
