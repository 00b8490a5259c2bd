//go:build unix

package bash

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestStoppedCommandSaysWhy(t *testing.T) {
	cfg, shared := config.Default(), t.TempDir()
	cfg.Home, cfg.Project = t.TempDir(), t.TempDir()
	cfg.Sandbox.DiskMB, cfg.Sandbox.Mounts = 1, []string{shared + ":rw"}
	files, err := fork.New(cfg.Home, nil).Open(t.Context(), actors.ForkSpec{ID: "task", Project: cfg.Project, Strategy: config.ReadOnly})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	tool, env := Tool(cfg), actors.Env{Project: cfg.Project, Files: files, Sandbox: cfg.Sandbox}
	if risk := tool.Risk(env); risk != "" {
		testenv.Missing(t, risk)
	}
	run := func(command string) (string, error) {
		raw, _ := json.Marshal(arguments{Command: command})
		return tool.Run(t.Context(), env, raw)
	}

	got, err := run("echo early; head -c 2000000 /dev/zero > /tmp/big; sleep 60")
	if err != nil || !strings.HasPrefix(got, "early\n") || !strings.Contains(got, "1 MB") || !strings.Contains(got, "[sandbox] disk_mb") {
		t.Errorf("got %q, %v", got, err)
	}

	// The user makes a key once the command has printed.
	user := exec.CommandContext(t.Context(), "sh", "-c", `until [ -e "$1/printed" ]; do sleep 0.01; done; echo > "$2/new.key"`, "sh", shared, cfg.Project)
	if err := user.Start(); err != nil {
		t.Fatal(err)
	}
	got, err = run("echo early; touch " + shared + "/printed; sleep 60")
	if text := fmt.Sprint(got, err); strings.Contains(text, "early") || !strings.Contains(text, `withheld: the hidden file "new.key"`) {
		t.Fatal(text)
	}
	if err := user.Wait(); err != nil {
		t.Error(err)
	}
}

func TestContainerHintNamesTheLimit(t *testing.T) {
	settings := config.Default().Sandbox
	if hint := containerHint(settings, "", 137); !strings.Contains(hint, "memory_mb") {
		t.Errorf("killed: %q", hint)
	}
	if hint := containerHint(settings, "sh: can't fork", 2); !strings.Contains(hint, "max_processes") {
		t.Errorf("no fork: %q", hint)
	}
	if hint := containerHint(settings, "FAIL", 1); hint != "" {
		t.Errorf("a plain failure: %q", hint)
	}
}
