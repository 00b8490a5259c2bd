package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

var built string // the folder of the program under test

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "aetheel-build-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) { return testenv.Build(built, testenv.Aetheel) })

// binary returns the path of the program, built as users get it.
func binary(t testing.TB) string {
	t.Helper()
	program, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// A desk is a user's home and project, with a scripted model.
type desk struct {
	testing.TB
	model         *aetheeltest.Server
	home, project string
	env           []string
	stdin         string
}

func newDesk(t testing.TB) *desk {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	d := &desk{TB: t, model: aetheeltest.NewServer(), home: filepath.Join(root, "user", ".aetheel"), project: filepath.Join(root, "project")}
	d.env = []string{"HOME=" + filepath.Dir(d.home), "PATH=" + os.Getenv("PATH")}
	d.write("README.md", "A project.\n")
	d.configure("")
	t.Cleanup(func() {
		d.model.Close()
		for _, fault := range d.model.Faults() {
			t.Error("the model saw a fault:", fault)
		}
	})
	return d
}

func (d *desk) configure(toml string) {
	d.write(filepath.Join(d.home, "aetheel.toml"), d.model.TOML()+"\n"+toml+"\n")
}

func (d *desk) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.project, name)
}

func (d *desk) write(name, text string) {
	d.Helper()
	if err := os.MkdirAll(filepath.Dir(d.path(name)), 0o700); err != nil {
		d.Fatal(err)
	}
	if err := os.WriteFile(d.path(name), []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

// read returns nothing for a missing file.
func (d *desk) read(name string) string {
	data, _ := os.ReadFile(d.path(name))
	return string(data)
}

func (d *desk) agent(name, frontmatter string) {
	d.write(filepath.Join(d.home, "workspace", "agents", name, "AGENT.md"), fmt.Sprintf("---\n%s\n---\nYou are the %s.\n", frontmatter, name))
}

// patience ends a test that would otherwise hang.
func (d *desk) patience() context.Context {
	ctx, cancel := context.WithTimeout(d.Context(), 2*time.Minute)
	d.Cleanup(cancel)
	return ctx
}

func (d *desk) await(match string, n int) {
	d.Helper()
	if err := d.model.Await(d.patience(), match, n); err != nil {
		d.Fatalf("waiting for request %d of %q: %v", n, match, err)
	}
}

type process struct {
	*exec.Cmd
	d              *desk
	stdout, stderr bytes.Buffer
}

func (d *desk) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.patience(), binary(d), args...)
	cmd.Dir, cmd.Env = d.project, d.env
	return cmd
}

func (d *desk) start(args ...string) *process {
	d.Helper()
	p := &process{Cmd: d.command(args...), d: d}
	if p.Stdout, p.Stderr = &p.stdout, &p.stderr; d.stdin != "" {
		p.Stdin = strings.NewReader(d.stdin)
	}
	if err := p.Start(); err != nil {
		d.Fatal(err)
	}
	return p
}

func (p *process) exits(status int) (stdout, stderr string) {
	p.d.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != status {
		p.d.Fatalf("%v: %v, want status %d\n%s%s", p.Args[1:], p.ProcessState, status, &p.stdout, &p.stderr)
	}
	return p.stdout.String(), p.stderr.String()
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// run returns the standard output of a command that must succeed.
func (d *desk) run(args ...string) string {
	d.Helper()
	out, _ := d.start(args...).exits(0)
	return out
}

// fail returns the standard error of a command that must exit with status.
func (d *desk) fail(status int, args ...string) string {
	d.Helper()
	_, stderr := d.start(args...).exits(status)
	return stderr
}

func (d *desk) has(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func (d *desk) lacks(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			d.Errorf("unexpected %q in:\n%s", part, text)
		}
	}
}

func decode[T any](d *desk, text string) (value T) {
	d.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		d.Fatalf("%v in %q", err, text)
	}
	return value
}
