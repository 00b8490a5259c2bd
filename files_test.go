package aetheel_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

const threeParts = "one\n.\n..\n...\ntwo\n....\n.....\n......\nthree\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, file, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	check(t, os.WriteFile(file, []byte(text), 0o644))
}

func converse(t *testing.T, rt *aetheel.Runtime, conversation, text string) string {
	t.Helper()
	result, err := rt.Run(t.Context(), aetheel.Prompt{Conversation: conversation, Text: text})
	check(t, err)
	check(t, rt.Idle(t.Context(), conversation))
	return result.Text
}

func write(name, text string) script.Reply {
	return script.Use("Write", script.Args{"file_path": name, "content": text})
}

// In each case an agent reads a file, the user edits its last line, and the agent then rewrites its first.
func TestAWriteFromMemoryKeepsTheUsersEdit(t *testing.T) {
	for _, how := range []string{"same conversation", "continued task", "branch", "swept lead"} {
		t.Run(how, func(t *testing.T) {
			model, cfg := script.New(t, fstest.MapFS{"a.txt": {Data: []byte(threeParts)}})
			read := script.Use("Read", script.Args{"file_path": "a.txt"})
			rewrite := func(text string) script.Reply { return write("a.txt", strings.Replace(text, "one", "AGENT", 1)) }
			steps := []script.Step{read, script.Say("read"), rewrite(threeParts), script.Func(func(r script.Request) script.Reply {
				switch last := r.Results[len(r.Results)-1]; {
				case strings.Contains(last, "Read it first"), strings.Contains(last, "read it again"):
					return read
				case strings.HasPrefix(last, "1\tone"):
					return rewrite(regexp.MustCompile(`(?m)^\d+\t`).ReplaceAllString(last, ""))
				}
				return script.Echo(r)
			})}
			model.On("start", steps...)
			if how == "continued task" {
				model.On("study", steps...)
				model.On("start", script.Use("Delegate", script.Args{"agent": "coding", "task": "study"}), script.Say("read"),
					script.Use("Delegate", script.Args{"task": "now change it", "continue": "t1-1"}), script.Echo)
			}
			rt, conversation, file := start(t, cfg), "talk", filepath.Join(cfg.Project, "a.txt")
			converse(t, rt, conversation, "start")
			save(t, file, strings.Replace(threeParts, "three", "USER", 1))
			switch how {
			case "branch":
				check(t, rt.Branch(t.Context(), actors.Branch{Source: conversation, Name: "side"}))
				conversation = "side"
			case "swept lead":
				check(t, rt.Close())
				old := time.Now().AddDate(0, 0, -31)
				check(t, os.Chtimes(filepath.Join(cfg.Home, "idle", "t1-lead"), old, old))
				_ = os.Remove(filepath.Join(cfg.Home, "projects", "swept"))
				check(t, start(t, cfg).Close())
				rt = start(t, cfg)
			}
			said := converse(t, rt, conversation, "go on")
			if now, _ := os.ReadFile(file); !strings.Contains(string(now), "USER") || !strings.Contains(string(now), "AGENT") {
				t.Errorf("the file is %q, and the lead said %q", now, said)
			}
		})
	}
}

func TestSettingsElsewhereInTheProjectNeedApproval(t *testing.T) {
	for how, name := range map[string]string{
		"the project's file": "aetheel.toml", "named by --config": "team.toml", "a linked definition": "prompts/helper.md", "a trusted subfolder": "api/aetheel.toml",
	} {
		t.Run(how, func(t *testing.T) {
			model, plain := script.New(t, nil)
			project, file := plain.Project, filepath.Join(plain.Project, name)
			env := func(key string) string { return map[string]string{"AETHEEL_HOME": plain.Home}[key] }
			src, before, after := config.Source{Project: project, Getenv: env}, model.TOML(), model.TOML()+"[sandbox]\nkind = \"none\"\n"
			if how == "a linked definition" {
				before, after = "---\ntools: [Read]\n---\nHelp.\n", "---\ntools: [Bash]\n---\nHelp.\n"
				check(t, os.MkdirAll(filepath.Join(project, ".claude/agents"), 0o755))
				check(t, os.Symlink("../../"+name, filepath.Join(project, ".claude/agents/helper.md")))
			}
			save(t, filepath.Join(plain.Home, config.FileName), model.TOML())
			save(t, file, before)
			switch how {
			case "named by --config":
				src.File = file
			case "a trusted subfolder":
				sub, err := config.Load(config.Source{Project: filepath.Dir(file), Getenv: env})
				check(t, err)
				check(t, sub.Trust())
			}
			cfg, err := config.Load(src)
			check(t, err)
			if how == "a linked definition" {
				_, err := cfg.Library().Find("helper")
				check(t, err)
			}
			model.On("start", script.Use("Read", script.Args{"file_path": name}), write(name, after), script.Say("done"))
			converse(t, start(t, cfg), "talk", "start")
			if now, _ := os.ReadFile(file); string(now) != before {
				t.Errorf("%s changed with nobody to approve it", name)
			}
		})
	}
}

func TestPruneSparesALiveBranchsSource(t *testing.T) {
	model, cfg := script.New(t, nil)
	model.On("", script.Say("noted"))
	rt := start(t, cfg)
	converse(t, rt, "talk", "first")
	check(t, rt.Branch(t.Context(), actors.Branch{Source: "talk", Name: "side"}))
	converse(t, rt, "side", "second")
	_, err := rt.Store().Driver().DB().Exec(`UPDATE conversations SET updated = ? WHERE name = 'talk'`, time.Now().AddDate(0, 0, -31).UnixMicro())
	check(t, err)
	_, err = rt.Prune(t.Context(), 30*24*time.Hour, false)
	check(t, err)
	if _, err := rt.MergeBranch(t.Context(), "side"); err != nil {
		t.Errorf("the branch cannot be merged: %v", err)
	}
}
