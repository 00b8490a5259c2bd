package aetheel_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t testing.TB, cfg *config.Config, options ...aetheel.Option) *aetheel.Runtime {
	rt, err := aetheel.Start(t.Context(), cfg, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
	})
	return rt
}

// delegating starts a runtime whose lead gives each message to a subagent.
func delegating(t testing.TB) *aetheel.Runtime {
	model := aetheeltest.NewServer()
	t.Cleanup(model.Close)
	model.On("part", aetheeltest.Say(strings.Repeat("finding ", 25)))
	model.On("job", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
		if r.Step%2 == 0 {
			return aetheeltest.Delegate("part")
		}
		return aetheeltest.Say("done")
	}))
	cfg := model.Config(t.TempDir(), t.TempDir())
	cfg.Subagents.ReflectEvery, cfg.Subagents.ArchiveEvery = 0, 0
	return start(t, cfg)
}

func run(t testing.TB, rt *aetheel.Runtime, conversation string) {
	if result, err := rt.Run(t.Context(), aetheel.Prompt{Conversation: conversation, Text: "job"}); err != nil || result.Text != "done" {
		t.Errorf("%+v, %v", result, err)
	}
}

func runMany(t testing.TB, rt *aetheel.Runtime, n int) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() { run(t, rt, "") })
	}
	all.Wait()
}

func TestDefaultsReachNeitherHomeNorKeys(t *testing.T) {
	t.Setenv("AETHEEL_HOME", t.TempDir())
	t.Setenv("OPENAI_API_KEY", "not-a-key")
	cfg := config.Default()
	if _, err := aetheel.Start(t.Context(), cfg); err == nil {
		t.Error("it found a home by itself")
	}
	cfg.Home = t.TempDir()
	if _, err := start(t, cfg).Check(&config.Definition{}); !errors.Is(err, config.ErrNoModel) {
		t.Errorf("looking for a model gave %v", err)
	}
}

func TestStartLeavesItsConfigAlone(t *testing.T) {
	cfg := config.Default()
	cfg.Home, cfg.Providers = t.TempDir(), map[string]config.Provider{}
	rt := start(t, cfg, aetheel.WithProvider("own", nil))
	if cfg.Project != "" || len(cfg.Providers) != 0 {
		t.Errorf("it set the project to %q and the providers to %v", cfg.Project, cfg.Providers)
	}
	cfg.Budget.DailyUSD = 0
	if used := rt.Config(); !filepath.IsAbs(used.Project) || !used.Providers["own"].Custom || used.Budget.DailyUSD == 0 {
		t.Errorf("it runs with %+v", used)
	}
}

func TestFileToolsCannotReachGitsCredentials(t *testing.T) {
	model, project := aetheeltest.NewServer(), t.TempDir()
	defer model.Close()
	guarded := []string{".git/config", "a/.GIT/modules/b/config", ".git/worktrees/a/config.worktree", ".git/logs/refs/heads/main", ".git/FETCH_HEAD"}
	files := fstest.MapFS{".git/refs/heads/config": {Data: []byte("a-branch")}, "git": {Mode: fs.ModeSymlink, Data: []byte(".git")}}
	for _, name := range guarded {
		files[name] = &fstest.MapFile{Data: []byte("a-token")}
	}
	if err := os.CopyFS(project, files); err != nil {
		t.Fatal(err)
	}
	reply := aetheeltest.Use("Grep", aetheeltest.Args{"pattern": "a-", "path": ".git"})
	for _, name := range append(guarded, "git/config", strings.Repeat("./", 3000)+".git/config", project+"/.git/config") {
		reply.Calls = append(reply.Calls, aetheeltest.Call{Name: "Read", Args: aetheeltest.Args{"file_path": name}})
	}
	model.On("", reply, aetheeltest.Echo)
	for allow, want := range map[string]int{"Read(**)": 0, "Read(.git/FETCH_HEAD)": 2} {
		cfg := model.Config(t.TempDir(), project)
		cfg.Tools.Allow = []string{allow}
		result, err := start(t, cfg).Run(t.Context(), aetheel.Prompt{Text: "look"})
		if err != nil || strings.Count(result.Text, "a-token") != want || !strings.Contains(result.Text, "a-branch") {
			t.Errorf("with %s: %.2000s, %v", allow, result.Text, err)
		}
	}
}

func TestManyConversationsAtOnce(t *testing.T) {
	rt := delegating(t)
	runMany(t, rt, 40)
	if all, err := rt.Conversations(t.Context(), false); err != nil || len(all) != 40 {
		t.Errorf("%d conversations, %v", len(all), err)
	}
}

// Each operation is that many new conversations at once, each with one subagent.
func BenchmarkConversations(b *testing.B) {
	for _, n := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rt := delegating(b)
			for b.Loop() {
				runMany(b, rt, n)
			}
		})
	}
}
