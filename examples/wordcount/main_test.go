package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
)

// The test binary is the program too, when it is started as one.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "delegate" {
		main()
	}
	m.Run()
}

func TestDelegateToAGoFunction(t *testing.T) {
	model, home, project := aetheeltest.NewServer(), t.TempDir(), t.TempDir()
	defer model.Close()
	for path, text := range map[string]string{
		filepath.Join(home, "aetheel.toml"): model.TOML() + "\n[subagents.types.counter]\nengine = \"wordcount\"\n",
		filepath.Join(project, "poem.txt"):  "one two three",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "delegate", "-C", project, "counter", "poem.txt")
	cmd.Env = []string{"AETHEEL_HOME=" + home}
	if out, err := cmd.Output(); err != nil || string(out) != "3 words\n" || len(model.All()) > 0 {
		t.Errorf("it printed %q (%v) after %d model calls", out, err, len(model.All()))
	}
}
