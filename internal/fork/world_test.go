package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestMain(m *testing.M) {
	if home := os.Getenv(victimHome); home != "" {
		beVictim(home)
	}
	goleak.VerifyTestMain(m)
}

// failer is what tests, benchmarks and properties have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

type files = map[string]string

// A world is a project and a home.
type world struct {
	failer
	*Store
	dir, home string
	overlay   bool
}

func hideEnv(name string) bool { return path.Base(name) == ".env" || name == "secrets" }

func worldIn(t failer, root string, content files) *world {
	w := &world{failer: t, dir: filepath.Join(realPath(root), "project"), home: filepath.Join(root, "home")}
	w.Store = New(w.home, hideEnv)
	w.ok(os.MkdirAll(w.dir, 0o755))
	for name, text := range content {
		w.save(name, text)
	}
	return w
}

func newWorld(t *testing.T, content files) *world {
	testenv.Need(t, "git")
	w := worldIn(t, t.TempDir(), content)
	t.Cleanup(func() { w.ok(w.Close()); w.sweep() })
	return w
}

// bothWays runs a test with commands in an overlay, and in a copy.
func bothWays(t *testing.T, content files, test func(*world)) {
	for _, way := range []string{"overlay", "copy"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t, content)
			if w.overlay = way == "overlay"; w.overlay {
				testenv.Need(t, "bwrap")
			}
			test(w)
		})
	}
}

// restart stands for the end of the process and the start of another.
func (w *world) restart() {
	w.ok(w.Close())
	w.Store = New(w.home, hideEnv)
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v", err)
	}
}

func equal[T any](w *world, got, want T) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func (w *world) contains(text, part string) {
	w.Helper()
	if !strings.Contains(text, part) {
		w.Fatalf("%q lacks %q", text, part)
	}
}

// save is the user writing a file.
func (w *world) save(name, text string) {
	w.Helper()
	file := filepath.Join(w.dir, name)
	w.ok(os.MkdirAll(filepath.Dir(file), 0o755))
	w.ok(os.WriteFile(file, []byte(text), 0o644))
}

// user runs a script in the project itself.
func (w *world) user(script string) string {
	w.Helper()
	out, err := shell(w.dir, "sh", "-ec", script)
	w.ok(err)
	return out
}

func (w *world) commitAll() { w.user("git init -qb main; git add -A; git commit -qm first") }

func shell(dir string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", argv[len(argv)-1], err, out)
	}
	return string(out), err
}

func (w *world) spec(id string, parent actors.Fork, strategy config.Strategy) actors.ForkSpec {
	return actors.ForkSpec{ID: id, Agent: "coding", Project: w.dir, Parent: parent, Strategy: strategy}
}

func (w *world) openSpec(spec actors.ForkSpec) actors.Fork {
	w.Helper()
	f, err := w.Open(w.Context(), spec)
	w.ok(err)
	return f
}

func (w *world) fork(id string, parent actors.Fork) actors.Fork {
	w.Helper()
	return w.openSpec(w.spec(id, parent, config.CopyOnWrite))
}

// read is the Read tool.
func (w *world) read(f actors.Fork, name string) string {
	w.Helper()
	text, err := fs.ReadFile(f, name)
	w.ok(err)
	w.ok(f.Seen(name, actors.Sight{Content: text}))
	return string(text)
}

func (w *world) write(f actors.Fork, name, text string) {
	w.Helper()
	w.ok(f.Write(w.Context(), name, []byte(text)))
}

// refused makes a write that must wait until the file has been read again.
func (w *world) refused(f actors.Fork, name, text string) {
	w.Helper()
	if err := f.Write(w.Context(), name, []byte(text)); !errors.Is(err, errUnseen) {
		w.Fatalf("writing %s gave %v", name, err)
	}
}

// edit is the Edit tool.
func (w *world) edit(f actors.Fork, name, from, to string) {
	w.Helper()
	old, err := fs.ReadFile(f, name)
	w.ok(err)
	text := strings.Replace(string(old), from, to, 1)
	f.Editing(name, old, []byte(text))
	w.write(f, name, text)
}

// run is the Bash tool.
func (w *world) run(f actors.Fork, script string) (out string) {
	w.Helper()
	f.Commanding(script)
	w.ok(f.Mount(w.Context(), w.overlay, func(m actors.Mount) (err error) {
		out, err = w.runIn(m, script)
		return err
	}))
	return out
}

func (w *world) runIn(m actors.Mount, script string) (string, error) {
	if !w.overlay {
		return shell(m.Dir, "sh", "-ec", script)
	}
	argv := strings.Fields("bwrap --unshare-all --die-with-parent --cap-drop ALL --dev /dev --tmpfs /tmp")
	for _, dir := range append([]string{"/usr", "/bin", "/lib", "/lib64", "/etc"}, m.Borrowed...) {
		argv = append(argv, "--ro-bind-try", dir, dir)
	}
	for _, dir := range m.Layers {
		argv = append(argv, "--overlay-src", dir)
	}
	switch {
	case m.Dir != "" && m.ReadOnly:
		argv = append(argv, "--ro-bind", m.Dir, w.dir)
	case m.Dir != "":
		argv = append(argv, "--bind", m.Dir, w.dir)
	case m.ReadOnly:
		argv = append(argv, "--ro-overlay", w.dir)
	default:
		argv = append(argv, "--overlay", m.Upper, m.Work, w.dir)
	}
	for _, name := range m.Hidden {
		if file := filepath.Join(w.dir, name); name == "secrets" {
			argv = append(argv, "--tmpfs", file)
		} else {
			argv = append(argv, "--ro-bind", "/dev/null", file)
		}
	}
	return shell("/", append(argv, "--chdir", w.dir, "sh", "-ec", script)...)
}

func (w *world) aftermath(f actors.Fork) actors.Aftermath {
	w.Helper()
	news, err := f.Aftermath(true)
	w.ok(err)
	return news
}

func (w *world) try(f actors.Fork) actors.Merge {
	w.Helper()
	result, err := f.Merge(w.Context(), actors.MergeOptions{})
	w.ok(err)
	return result
}

// land merges a fork that must merge.
func (w *world) land(f actors.Fork) actors.Merge {
	w.Helper()
	result := w.try(f)
	if len(result.Conflicts) > 0 || result.NeedsApproval != "" {
		w.Fatalf("not merged: %+v", result)
	}
	return result
}

// conflicts merges a fork that must conflict in just these files.
func (w *world) conflicts(f actors.Fork, want ...string) {
	w.Helper()
	var got []string
	for _, conflict := range w.try(f).Conflicts {
		got = append(got, conflict.Path)
	}
	equal(w, got, want)
}

func (w *world) dissolve(f actors.Fork, status string) []string {
	w.Helper()
	kept, err := f.Dissolve(status)
	w.ok(err)
	f.Forget()
	return kept
}

// sweep works in a test's cleanup too, when its context has ended.
func (w *world) sweep() { w.Helper(); w.ok(w.Sweep(context.WithoutCancel(w.Context()))) }

func (w *world) list() []actors.ForkInfo {
	w.Helper()
	infos, err := w.List(w.dir)
	w.ok(err)
	return infos
}

// contents reads every regular file but git's.
func (w *world) contents(tree fs.FS) files {
	w.Helper()
	found := files{}
	w.ok(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		found[name] = string(text)
		return err
	}))
	return found
}

func (w *world) project() files { w.Helper(); return w.contents(os.DirFS(w.dir)) }

// later makes sure that the next change to a file gets a time after now.
func later() { time.Sleep(layer.Tick) }

// lines is a text whose lines are far enough apart to be edited separately.
const lines = "one\n.\n..\ntwo\n...\n....\nthree\n"

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(lines) }
