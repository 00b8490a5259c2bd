package files

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	tree = map[string]string
	args = map[string]any
)

// A project is a folder with a real fork of it.
type project struct {
	actors.Env
	cfg   *config.Config
	fork  actors.Fork
	tools map[string]actors.Tool
}

func newProject(t testing.TB, files tree) *project {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	p := &project{Env: actors.Env{Project: dir}, tools: map[string]actors.Tool{}}
	p.save(t, files)
	cfg := config.Default()
	cfg.Home, cfg.Project = t.TempDir(), dir
	policy, err := permit.New(cfg)
	check(t, err)
	forks := fork.New(cfg.Home, policy.Hidden)
	p.fork, err = forks.Open(t.Context(), actors.ForkSpec{ID: "task", Project: dir, Strategy: config.CopyOnWrite})
	check(t, err)
	t.Cleanup(func() { _, _ = p.fork.Dissolve("done") })
	p.Files, p.cfg = p.fork, cfg
	for _, tool := range Tools(sandbox.New(cfg, policy)) {
		p.tools[tool.Name] = tool
	}
	return p
}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save writes to the real folder, as the user would.
func (p *project) save(t rapid.TB, files tree) {
	for name, content := range files {
		path := filepath.Join(p.Project, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func (p *project) call(tool string, a args) (string, error) {
	raw, _ := json.Marshal(a)
	decoded, err := schema.ForTool(p.tools[tool].Schema, p.tools[tool].Extras).Decode(string(raw))
	if err != nil {
		return "", err
	}
	return p.tools[tool].Run(context.Background(), p.Env, decoded.JSON)
}

func (p *project) must(t rapid.TB, tool string, a args) string {
	t.Helper()
	text, err := p.call(tool, a)
	check(t, err)
	return text
}

func (p *project) want(t rapid.TB, tool string, a args, want string) {
	t.Helper()
	if got := p.must(t, tool, a); got != want {
		t.Errorf("%s %v:\n got %.500q\nwant %.500q", tool, a, got, want)
	}
}

func (p *project) wantError(t rapid.TB, tool string, a args, want string) {
	t.Helper()
	if got, err := p.call(tool, a); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %.80v: got %.200q, %v; want an error with %q", tool, a, got, err, want)
	}
}

func (p *project) wantFile(t rapid.TB, name, want string) {
	t.Helper()
	if got, err := fs.ReadFile(p.Files, name); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestSchemasAreJSON(t *testing.T) {
	for _, tool := range Tools(nil) {
		if !json.Valid(tool.Schema) || tool.Writes == tool.Repeatable {
			t.Errorf("%s: %s", tool.Name, tool.Schema)
		}
	}
}

func TestEveryPathMeansTheFork(t *testing.T) {
	p := newProject(t, tree{"dir/a.txt": "real"})
	links := t.TempDir()
	check(t, os.Symlink(p.Project, links+"/project"))
	check(t, os.Symlink(p.Project+"/dir", links+"/dir"))
	p.must(t, "Read", args{"file_path": "dir/a.txt"})
	for _, path := range []string{
		"dir/a.txt", "./dir//a.txt", p.Project + "/dir/a.txt", "../" + filepath.Base(p.Project) + "/dir/a.txt",
		links + "/project/dir/a.txt", links + "/dir/a.txt",
	} {
		p.must(t, "Write", args{"file_path": path, "content": path})
		p.want(t, "Read", args{"file_path": path}, "1\t"+path)
		p.want(t, "Grep", args{"pattern": ".", "path": path}, "dir/a.txt:1:"+path)
		p.want(t, "Glob", args{"pattern": path}, "dir/a.txt")
	}
	if content, _ := os.ReadFile(p.Project + "/dir/a.txt"); string(content) != "real" {
		t.Errorf("the real file holds %q", content)
	}
}

func TestNothingOutsideIsReached(t *testing.T) {
	p := newProject(t, tree{"../outside.txt": "KEY=1", ".env": "KEY=2", "inside.txt": "KEY=3"})
	outside := filepath.Join(p.Project, "../outside.txt")
	check(t, os.Symlink(outside, p.Project+"/link.txt"))
	for _, path := range []string{"../outside.txt", outside, p.Project + "-sibling/a.txt"} {
		p.wantError(t, "Read", args{"file_path": path}, "outside the project")
		p.wantError(t, "Write", args{"file_path": path, "content": ""}, "outside the project")
		p.wantError(t, "Grep", args{"pattern": "KEY", "path": path}, "outside the project")
		p.wantError(t, "Glob", args{"pattern": path}, "outside the project")
	}
	p.wantError(t, "Read", args{"file_path": "link.txt"}, "link.txt")
	p.wantError(t, "Read", args{"file_path": ".env"}, ".env")
	p.wantError(t, "Write", args{"file_path": "~/a.txt", "content": ""}, "not expanded")
	p.want(t, "Grep", args{"pattern": "KEY"}, "inside.txt:1:KEY=3")
}
