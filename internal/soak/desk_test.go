package soak_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

const (
	// patience ends a wait that would otherwise hang.
	patience = 90 * time.Second
	token    = "a-token-for-these-tests-only"
)

// A desk is a user's home and project, with a scripted model.
type desk struct {
	*testing.T
	root, home, project string
	model               *aetheeltest.Server
	settings            string
}

func newDesk(t *testing.T) *desk {
	testenv.Need(t, "git")
	testenv.Need(t, "bash")
	root, err := filepath.EvalSymlinks(t.TempDir())
	d := &desk{T: t, root: root, home: filepath.Join(root, "home"), project: filepath.Join(root, "project")}
	d.must(err)
	for _, dir := range []string{"home", "project", "user", "tmp"} {
		d.must(os.Mkdir(filepath.Join(root, dir), 0o700))
	}
	t.Cleanup(d.closeModel)
	return d
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// newModel replaces the model's server. Whatever a dead process had sent to the old one has been dealt with by then.
func (d *desk) newModel() {
	d.closeModel()
	d.model = aetheeltest.NewServer()
	d.write(filepath.Join(d.root, "aetheel.toml"), fmt.Sprintf(
		"[providers.mock]\nbase_url = %q\n[providers.ollama]\nbase_url = %[1]q\n[model]\ndefault = \"mock/main\"\n%s", d.model.URL, d.settings))
}

func (d *desk) closeModel() {
	if d.model != nil {
		d.model.Close()
		for _, fault := range d.model.Faults() {
			d.Error("the model saw a fault:", fault)
		}
	}
	d.model = nil
}

func (d *desk) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.project, name)
}

func (d *desk) write(name, text string) {
	d.Helper()
	d.must(os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	d.must(os.WriteFile(d.path(name), []byte(text), 0o600))
}

// read returns nothing for a missing file.
func (d *desk) read(name string) string {
	data, _ := os.ReadFile(d.path(name))
	return string(data)
}

// glob matches a pattern in the home.
func (d *desk) glob(pattern string) []string {
	found, err := fs.Glob(os.DirFS(d.home), pattern)
	d.must(err)
	return found
}

// files reads all the files below a folder, but for git's own.
func (d *desk) files(dir string) map[string]string {
	files := map[string]string{}
	d.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err == nil && !e.IsDir() {
			files[name] = d.read(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func (d *desk) agent(name, frontmatter string) {
	d.write(filepath.Join(d.home, "workspace", "agents", name+".md"), fmt.Sprintf("---\n%s\n---\nYou are the %s.\n", frontmatter, name))
}

func (d *desk) has(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// eventually waits for something that gives no sign. missing says what it still lacks, or nothing.
func (d *desk) eventually(missing func() string) {
	d.Helper()
	for began, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		what := missing()
		if what == "" {
			return
		}
		if time.Since(began) > patience {
			d.Fatal(what)
		}
		time.Sleep(pause)
	}
}

// output can be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*exec.Cmd
	d              *desk
	stdout, stderr output
	// alive ends when the process has gone.
	alive context.Context
}

func (d *desk) prepare(path string, args ...string) *process {
	p := &process{Cmd: exec.Command(path, args...), d: d}
	p.Dir, p.Stdout, p.Stderr = d.project, &p.stdout, &p.stderr
	p.Env = []string{
		"HOME=" + filepath.Join(d.root, "user"), "AETHEEL_HOME=" + d.home, "TMPDIR=" + filepath.Join(d.root, "tmp"),
		"PATH=" + os.Getenv("PATH"), "AETHEEL_TOKEN=" + token, "TZ=UTC",
	}
	return p
}

func (p *process) launch() *process {
	p.d.must(p.Start())
	var gone context.CancelFunc
	p.alive, gone = context.WithCancel(context.Background())
	hung := time.AfterFunc(2*patience, p.dumpGoroutines)
	go func() { _ = p.Wait(); hung.Stop(); gone() }()
	p.d.Cleanup(func() {
		if p.alive.Err() == nil && p.d.Failed() {
			p.dumpGoroutines()
			<-p.alive.Done()
			p.d.Logf("%v was still running:\n%s", p.Args[1:], &p.stderr)
		}
		p.kill()
	})
	return p
}

func (d *desk) flags(args ...string) []string {
	return append([]string{"--config", filepath.Join(d.root, "aetheel.toml")}, args...)
}

func (d *desk) start(args ...string) *process {
	return d.prepare(program, d.flags(args...)...).launch()
}

// status waits for the exit status, which is -1 after a kill. No process may panic.
func (p *process) status() int {
	p.d.Helper()
	<-p.alive.Done()
	if stderr := p.stderr.String(); strings.Contains(stderr, "panic: ") || strings.Contains(stderr, "goroutine ") {
		p.d.Fatalf("%v crashed, or hung:\n%s", p.Args[1:], stderr)
	}
	return p.ProcessState.ExitCode()
}

func (p *process) succeeds() string {
	p.d.Helper()
	if p.status() != 0 {
		p.d.Fatalf("%v: %v\n%s%s", p.Args[1:], p.ProcessState, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

func (p *process) dumpGoroutines() { _ = p.Process.Signal(syscall.SIGQUIT) }

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.alive.Done()
}

// run returns the standard output of a command that must succeed.
func (d *desk) run(args ...string) string {
	d.Helper()
	return d.start(args...).succeeds()
}

func (d *desk) git(args ...string) string {
	d.Helper()
	return d.prepare("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...).launch().succeeds()
}

func (d *desk) forks() []actors.ForkInfo {
	return decode[[]actors.ForkInfo](d, []byte(d.run("fork", "list", "--json")))
}

func (d *desk) withStore(use func(*persistence.Store)) {
	d.Helper()
	store, err := sqlite.Open(d.Context(), d.home)
	d.must(err)
	defer store.Close()
	use(store)
}

func (d *desk) number(store *persistence.Store, query string) (n int) {
	d.Helper()
	d.must(store.Driver().DB().QueryRow("SELECT " + query).Scan(&n))
	return n
}

func decode[T any](d *desk, data []byte) (value T) {
	d.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		d.Errorf("%v in %q", err, data)
	}
	return value
}
