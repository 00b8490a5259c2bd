//go:build unix

package sandbox_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
)

const oldBwrap = `case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac; exec "$real" "$@"`

func TestOnlyToolchainsOfTheHomeAreSeen(t *testing.T) {
	w := confinedWorld(t)
	for name := range strings.FieldsSeq(`private.txt .ssh/id_rsa .aetheel/token .cargo/credentials.toml .local/share/keyrings/login
		.local/share/uv/credentials/a go/src/work/.env other/.env miniconda3/.condarc .npmrc .gitconfig`) {
		w.write("~/"+name, secret)
	}
	tools := strings.Fields(".cargo/registry/a .rustup/a .pyenv/a .local/lib/a .local/share/mise/a .asdf/a miniconda3/a go/pkg/mod/a sdk/a other/bin/a")
	for _, name := range tools {
		w.write("~/"+name, "tool")
	}
	w.write("~/custom/lib/node_modules/data", "linked works")
	w.write("~/custom/bin/linked", "#!/bin/sh\ncat ~/custom/lib/node_modules/data")
	w.must(os.Symlink(w.path("~/custom/bin/linked"), w.path("~/other/bin/linked")))
	w.must(os.Symlink(w.home, w.path("~/alias")))
	for _, dir := range []string{"~/", "~/..", "~/alias", "~/.aetheel", "~/other/bin"} {
		w.onPath(dir)
	}
	w.vars["SOME_API_KEY"], w.vars["PASSED"], w.cfg.Sandbox.Env = secret, "in", []string{"PASSED"}

	f := w.fork(config.CopyOnWrite)
	w.run(f, "env; cat /proc/*/environ; grep -rs . ~; linked; pwd; test ! -e ~/.aetheel -a ! -e /etc/shadow", "PASSED=in", "linked works", w.cfg.Project+"\n")
	w.run(f, "cd; for f in "+strings.Join(tools, " ")+"; do grep -q tool $f && ! echo > $f || exit 1; done; echo > ~/made")
	if _, err := os.Stat(w.path("~/made")); err == nil {
		t.Error("a write reached the user's home")
	}
}

func TestNetworkIsOffUnlessSet(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	line := fmt.Sprintf("if : <>/dev/tcp/%s; then echo reached; else echo cut off; fi", strings.Replace(server.Listener.Addr().String(), ":", "/", 1))
	w := confinedWorld(t)
	f := w.fork(config.ReadOnly)
	w.run(f, line, "cut off")
	w.cfg.Sandbox.Network = true
	w.run(f, line, "reached")

	// Aetheel's own server is then within reach, but its token is not.
	w.write("~/.aetheel/token", secret)
	w.vars[w.cfg.Server.TokenEnv] = secret
	w.run(f, "env; cat /proc/*/environ; grep -rs . ~; ! cat ~/.aetheel/token /proc/*/root$HOME/.aetheel/token", "No such file")
}

func TestMounts(t *testing.T) {
	w := confinedWorld(t)
	w.write("~/data/a", "shown")
	w.write("~/out/a", "")
	w.write("~/.aetheel/token", secret)
	w.write(".env", secret)
	f := w.fork(config.CopyOnWrite)
	w.cfg.Sandbox.Mounts = []string{"../data:ro", "~/out:rw"}
	w.run(f, "cp ~/data/a ~/out/a && ! echo > ~/data/a")
	if got := w.host("cat ~/out/a"); got != "shown" {
		t.Errorf("the writable mount holds %q", got)
	}
	w.must(os.Symlink(w.home, w.path("~/alias")))
	for _, mount := range []string{"~:ro", "~/alias:ro"} {
		w.cfg.Sandbox.Mounts = []string{mount}
		w.run(f, "grep -rs . ~ ; true", "shown")
	}
	for _, mount := range []string{"~/missing:ro", "a.txt:rw", "~/.aetheel:ro"} {
		w.cfg.Sandbox.Mounts = []string{mount}
		if _, _, err := w.try(f, "true"); err == nil || !strings.Contains(err.Error(), mount) {
			t.Errorf("%s: got %v", mount, err)
		}
	}
}

func TestMountThatAnotherAgentCouldSwapIsRefused(t *testing.T) {
	w := confinedWorld(t)
	w.write("~/.ssh/id", secret)
	w.write("~/out/plain/a", "shown")
	w.must(os.Symlink("../.ssh", w.path("~/out/swapped")))
	w.must(os.Symlink(w.path("~/out/swapped"), w.path("~/alias")))
	w.cfg.Subagents.Types = map[string]config.Type{"coding": {Sandbox: config.SandboxOverride{Mounts: []string{"../out:rw"}}}}
	family, err := w.cfg.For("", "family")
	w.must(err)
	for _, box := range []*sandbox.Sandbox{w.box, sandbox.New(family, w)} {
		check := func(mount string) error {
			return box.Check(w.Context(), config.Sandbox{Kind: "bubblewrap", Mounts: []string{mount}})
		}
		for _, mount := range []string{"~/out/swapped:ro", "~/alias:ro", "~/out/plain:rw"} {
			w.refuses(check(mount), "through the writable mount "+w.path("~/out"))
		}
		w.must(check("~/out:ro"))
	}
}

func TestAetheelsHomeInTheProjectIsNotSeen(t *testing.T) {
	w := confinedWorld(t)
	w.cfg.Home, w.cfg.Sandbox.Mounts = w.path("state"), []string{"~:ro"}
	w.write("state/token", secret)
	for _, strategy := range []config.Strategy{config.ReadOnly, config.CopyOnWrite} {
		w.run(w.fork(strategy), "grep -r . .; test ! -e state/token", "a.txt:one")
	}
}

func TestGitWorksAndSecretsStayHiddenInEveryFork(t *testing.T) {
	for name, strategies := range map[string][]config.Strategy{
		"read_only": {config.ReadOnly}, "copy_on_write": {config.CopyOnWrite}, "full_copy": {config.FullCopy}, "named_branch": {config.NamedBranch},
		"nested": {config.CopyOnWrite, config.CopyOnWrite}, "nested read_only": {config.CopyOnWrite, config.ReadOnly},
	} {
		for _, layout := range []string{"repository", "worktree", "subfolder", "old bubblewrap", "no sandbox"} {
			t.Run(name+"/"+layout, func(t *testing.T) {
				w := confinedWorld(t)
				w.cfg.Tools.Deny = []string{"Read(secrets)"}
				for _, name := range []string{".env", "deep/my app.key", "secrets/in/a", "sub/.env", "sub/secrets/a"} {
					w.write(name, secret+"\n")
				}
				w.write("sub/a.txt", "one\n")
				if layout == "no sandbox" {
					// Git cannot be told there that tracked files are left out on purpose.
					w.write(".gitignore", ".env\n*.key\nsecrets\n")
				}
				w.commit()
				switch layout {
				case "worktree":
					w.host("git worktree add -q ../tree")
					w.cfg.Project = w.path("~/tree")
				case "subfolder":
					w.cfg.Project = w.path("sub")
				case "old bubblewrap":
					w.replaceBwrap(oldBwrap)
				case "no sandbox":
					w.cfg.Sandbox.Kind = "none"
				}
				f := w.fork(strategies...)
				if strategies[len(strategies)-1] == config.ReadOnly {
					w.write("a.txt", "two more\n")
					if _, _, err := w.try(f, "echo three > a.txt"); err != nil || w.host("cat a.txt") != "two more\n" {
						t.Fatalf("a read-only fork changed the project: %v", err)
					}
				} else {
					w.run(f, "echo two more > a.txt")
				}
				w.run(f, "grep -r --exclude-dir=.git . . ; git log --oneline && git diff", "Start", "+two")
				if status := w.run(f, "git status --short | grep -v parent.txt"); status != " M a.txt\n" {
					t.Errorf("git status:\n%s", status)
				}
				if diff, err := f.Diff(t.Context()); err != nil || strings.Contains(diff, ".env") || strings.Contains(diff, "secrets") {
					t.Errorf("the masks left changes: %v\n%s", err, diff)
				}
			})
		}
	}
}

func TestHiddenFilesSurviveCommitsAndWrites(t *testing.T) {
	w := confinedWorld(t)
	w.write(".env", secret)
	w.commit()
	line := "echo two > a.txt && git add -A && git commit -qm Next && git show --stat"
	if out := w.run(w.fork(config.CopyOnWrite), line, "1 file changed"); !strings.Contains(out, "a.txt") {
		t.Error(out)
	}
	f := w.fork(config.CopyOnWrite)
	w.run(f, "echo > .env; true")
	if _, err := f.Merge(t.Context(), actors.MergeOptions{}); w.host("cat .env") != secret {
		t.Errorf("a command overwrote a hidden file: %v", err)
	}
}

func TestHiddenFileThatACommandMadeIsItsOwn(t *testing.T) {
	w := confinedWorld(t)
	w.write("web/.env", secret)
	f := w.fork(config.CopyOnWrite)
	w.run(f, "echo A=1 > .env; touch web/.env; mv web moved; true")
	w.run(f, "grep -r . . && rm .env && test ! -e .env", ".env:A=1")
}

func TestReadOnlyForkRefusesWrites(t *testing.T) {
	w := confinedWorld(t)
	w.run(w.fork(config.CopyOnWrite, config.ReadOnly), "cat parent.txt; ! touch b.txt", "from the parent", "Read-only file system")
}

func TestBuildCacheLastsAndIsPerProject(t *testing.T) {
	w := confinedWorld(t)
	w.run(w.fork(config.ReadOnly), "echo built > $GOCACHE")
	w.box = sandbox.New(w.cfg, w)
	w.run(w.fork(config.CopyOnWrite), "cat $GOCACHE", "built")
	w.cfg.Project = w.path("~/another")
	w.write("a.txt", "")
	w.run(w.fork(config.ReadOnly), "test ! -e $GOCACHE")
}

func TestWithoutBubblewrapCommandsAskFirst(t *testing.T) {
	for name, breakIt := range map[string]func(*world){
		"not on the PATH": func(w *world) {
			w.host(`mkdir ~/bin; ln -s "$1" "$2" ~/bin`, testenv.Need(w, "bash"), testenv.Need(w, "env"))
			w.vars["PATH"] = w.path("~/bin")
		},
		"No permissions": func(w *world) { w.replaceBwrap("echo 'bwrap: No permissions to create new namespace' >&2; exit 1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := confinedWorld(t)
			breakIt(w)
			f := w.fork(config.CopyOnWrite)
			if _, _, err := w.try(f, "echo ran"); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("kind bubblewrap: got %v", err)
			}
			w.cfg.Sandbox.Kind, w.vars["SOME_API_KEY"] = "auto", secret
			if risk := w.box.Risk(w.cfg.Sandbox); !strings.Contains(risk, name) {
				t.Errorf("risk: %q", risk)
			}
			w.run(f, "env; echo two > a.txt", "HOME="+w.home)
			if diff, _ := f.Diff(t.Context()); !strings.Contains(diff, "+two") || w.host("read -r a < a.txt; echo $a") != "one\n" {
				t.Errorf("the change should be in the fork alone:\n%s", diff)
			}
		})
	}
}

func TestBubblewrapIsProbedLazilyAndOnce(t *testing.T) {
	w := confinedWorld(t)
	w.replaceBwrap("echo >> '" + w.path("~/starts") + `'; exec "$real" "$@"`)
	w.write("~/starts", "")
	if w.box.Risk(config.Sandbox{Kind: "none"}) == "" || w.host("cat ~/starts") != "" {
		t.Error("kind none should ask, and probe nothing")
	}
	w.box.Risk(config.Sandbox{Kind: "auto"})
	starts := w.host("cat ~/starts")
	if w.box.Risk(config.Sandbox{Kind: "auto"}) != "" || starts == "" || w.host("cat ~/starts") != starts {
		t.Error("want one probe, and no risk")
	}
}

// TestUnprivileged repeats this package's tests as an ordinary user, when they are run by root.
func TestUnprivileged(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests are unprivileged already")
	}
	w := confinedWorld(t)
	const nobody = 65534
	self, err := os.Executable()
	w.must(err)
	w.host(`cp "$1" ~/test; chown -R 65534:65534 ~; chmod 711 ~/..`, self)
	// A rootless container's network needs /dev/net/tun, which some machines keep for root.
	cmd := exec.CommandContext(t.Context(), w.path("~/test"), "-test.skip=TestGoTest|TestContainerHasNoNetwork|EveryFork/./(worktree|subfolder|no_sandbox)")
	cmd.Dir, cmd.Env = w.home, []string{"PATH=" + w.vars["PATH"], "TMPDIR=" + w.home, "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
