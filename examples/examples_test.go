package examples

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachRunsScripted(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "./review", "./research", "./foreman", "./weekday", "./cto").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, want := range map[string][]string{
		"review":   {"main.go:1: A scripted finding.\n"},
		"research": {"research started\nlead: It has started.\nlead: Writers append to a log, so readers never wait.\ndone"},
		"foreman":  {"Go.\nWith make test.\n"},
		"weekday":  {"SAW Sunday\n"},
		"cto":      {"(architect): done]\nOne slow plug-in", "(security): done]\nA plug-in could read"},
	} {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, name), "-scripted")
		cmd.Dir, cmd.Env = name, []string{"TMPDIR=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		for _, part := range want {
			if err != nil || !strings.Contains(string(out), part) {
				t.Errorf("%s: %v: no %q in:\n%s", name, err, part, out)
			}
		}
	}
}
