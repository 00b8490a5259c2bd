//go:build unix

package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "hidden-value"

// A world is a scratch user's home, with a project and Aetheel's home in it.
type world struct {
	*testing.T
	home   string
	vars   map[string]string
	cfg    *config.Config
	box    *sandbox.Sandbox
	forks  int
	podman *testenv.Podman
}

func newWorld(t *testing.T) *world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return worldAt(t, home)
}

func worldAt(t *testing.T, home string) *world {
	w := &world{T: t, home: home, cfg: config.Default(), vars: map[string]string{"HOME": home, "PATH": "/usr/local/bin:/usr/bin:/bin"}}
	w.cfg.Home, w.cfg.Project = home+"/.aetheel", home+"/my project"
	w.cfg.Getenv = func(name string) string { return w.vars[name] }
	w.box = sandbox.New(w.cfg, w)
	w.write("a.txt", "one\n")
	// An overlay leaves a work folder that not even its owner may list.
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", home).Run() })
	return w
}

// confinedWorld fails its commands, rather than run them unconfined.
func confinedWorld(t *testing.T) *world {
	bwrap := testenv.Need(t, "bwrap")
	w := newWorld(t)
	w.vars["PATH"] = filepath.Dir(bwrap) + ":" + w.vars["PATH"]
	w.cfg.Sandbox.Kind = "bubblewrap"
	if risk := sandbox.New(w.cfg, w).Risk(config.Sandbox{}); risk != "" {
		testenv.Missing(t, risk)
	}
	return w
}

func containedWorld(t *testing.T, programs ...string) *world {
	w := newWorld(t)
	w.podman = testenv.NewPodman(t, programs...)
	w.vars["PATH"] = w.podman.Path
	w.cfg.Sandbox.Kind, w.cfg.Sandbox.Runtime, w.cfg.Sandbox.Image = "container", "podman", w.podman.Image
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// policy is made anew for each question, since tests change the rules.
func (w *world) policy() *permit.Policy {
	policy, err := permit.New(w.cfg)
	w.must(err)
	return policy
}

func (w *world) Hidden(name string) bool  { return w.policy().Hidden(name) }
func (w *world) Guarded(name string) bool { return w.policy().Guarded(name) }

func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(w.home, rest)
	}
	return filepath.Join(w.cfg.Project, name)
}

func (w *world) write(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o700))
}

func (w *world) onPath(dir string) { w.vars["PATH"] = w.path(dir) + ":" + w.vars["PATH"] }

// replaceBwrap puts a script before the real program, which it finds in $real.
func (w *world) replaceBwrap(script string) {
	w.write("~/fake/bwrap", "#!/bin/sh\nreal="+testenv.Need(w, "bwrap")+"\n"+script+"\n")
	w.onPath("~/fake")
}

// host runs a line as the user would, outside any sandbox.
func (w *world) host(line string, args ...string) string {
	w.Helper()
	cmd := exec.Command("/bin/sh", append([]string{"-ec", line, "sh"}, args...)...)
	cmd.Dir, cmd.Env = w.cfg.Project, []string{"HOME=" + w.home, "PATH=" + w.vars["PATH"]}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (w *world) commit() {
	testenv.Need(w, "git")
	w.host("git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start")
}

// fork opens a chain of forks, and returns the last.
func (w *world) fork(strategies ...config.Strategy) actors.Fork {
	w.Helper()
	forks := fork.New(w.cfg.Home, w.Hidden)
	var last actors.Fork
	for _, strategy := range strategies {
		if last != nil {
			w.must(last.Write(w.Context(), "parent.txt", []byte("from the parent\n")))
		}
		w.forks++
		f, err := forks.Open(w.Context(), actors.ForkSpec{ID: fmt.Sprint("task", w.forks), Project: w.cfg.Project, Parent: last, Strategy: strategy})
		w.must(err)
		w.Cleanup(func() { _, _ = f.Dissolve("done") })
		last = f
	}
	return last
}

func (w *world) env(f actors.Files) actors.Env {
	return actors.Env{Project: w.cfg.Project, Files: f, Sandbox: w.cfg.Sandbox}
}

func (w *world) try(f actors.Files, line string) (output string, status int, err error) {
	var out strings.Builder
	status, err = w.box.Run(w.Context(), w.env(f), sandbox.Command{Line: line, Timeout: 8 * time.Minute, Output: &out})
	return out.String(), status, err
}

// run expects a line to succeed and to print each of the texts, and never the secret.
func (w *world) run(f actors.Files, line string, texts ...string) string {
	w.Helper()
	out, status, err := w.try(f, line)
	if err != nil || status != 0 || strings.Contains(out, secret) {
		w.Fatalf("%s: status %d, %v\n%s", line, status, err, out)
	}
	for _, text := range texts {
		if !strings.Contains(out, text) {
			w.Fatalf("%s: no %q in\n%s", line, text, out)
		}
	}
	return out
}

// unchanged expects a merge to have nothing to apply or to name.
func (w *world) unchanged(f actors.Fork) {
	w.Helper()
	merge, err := f.Merge(w.Context(), actors.MergeOptions{})
	if err != nil || len(merge.Files)+len(merge.Conflicts)+len(merge.LeftOut) > 0 || merge.NeedsApproval != "" {
		w.Errorf("the fork has changed: %+v, %v", merge, err)
	}
}
