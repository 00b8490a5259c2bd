//go:build unix

package sandbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
)

func (w *world) refuses(err error, want string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		w.Errorf("got %v, want %q", err, want)
	}
}

func TestContainerSeesOnlyItsFork(t *testing.T) {
	w := containedWorld(t)
	w.cfg.Project += `, "odd": a=b`
	for _, name := range []string{".env", "keys/id_rsa", "~/private.txt", "~/.aetheel/aetheel.toml"} {
		w.write(name, secret)
	}
	w.write("a.txt", "one\n")
	w.write(".git/config", "[remote \"origin\"]\n\turl = https://"+secret+"@example.com/r\n")
	f := w.fork(config.CopyOnWrite, config.CopyOnWrite)
	w.run(f, fmt.Sprintf("pwd; cat parent.txt .env keys/id_rsa .git/config %[1]s/private.txt %[1]s/.aetheel/aetheel.toml; cat /proc/self/status", w.home),
		w.cfg.Project, "from the parent", "https://example.com/r", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	w.run(w.fork(config.ReadOnly), "echo 1; echo 2 >&2; echo 3; ! touch a.txt", "1\n2\n3\n", "Read-only")
	w.nothingLeft()
}

func TestContainerHasNoNetworkUnlessAskedAndNeverTheMachinesLoopback(t *testing.T) {
	testenv.Need(t, "slirp4netns")
	w := containedWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	f := w.fork(config.ReadOnly)
	w.run(f, "! ip route | grep default && ! wget -qO- "+server.URL, "refused")
	w.cfg.Sandbox.Network = true
	w.run(f, "ip route && ! wget -qO- "+server.URL, "default via", "refused")
}

func TestContainerKeepsValuesOutOfSight(t *testing.T) {
	w := containedWorld(t, testenv.Need(t, "bash"))
	const odd = "it's \"$(x)\" \\n é\x81\x88\r\nsecond line\n"
	token := rand.Text()
	w.vars["TOKEN"], w.vars["ODD"], w.vars["OTHER"] = token, odd, secret
	w.cfg.Sandbox.Env, w.cfg.Sandbox.MemoryMB, w.cfg.Sandbox.MaxProcesses = []string{"TOKEN", "ODD"}, 64, 32
	f := w.fork(config.ReadOnly)
	w.run(f, `[[ -z $OTHER ]] && printf '%s|%s|' ${#TOKEN} "$ODD"`, fmt.Sprintf("%d|%s|", len(token), odd))

	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	started, ended := make(chan struct{}), make(chan error)
	go func() {
		c := sandbox.Command{Line: "echo started; sleep 999", Output: writerFunc(sync.OnceFunc(func() { close(started) }))}
		_, err := w.box.Run(ctx, w.env(f), c)
		ended <- err
	}()
	select {
	case <-started:
	case err := <-ended:
		t.Fatal("the command ended:", err)
	}
	inspected := w.podman.Run("inspect", w.podman.Containers()[0])
	found := w.host(`grep -rlsF "$1" ~ || :`, token)
	arguments, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range arguments {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), token) {
			t.Errorf("the value shows in %q", line)
		}
	}
	cancel()
	w.refuses(<-ended, "canceled")
	for _, limit := range []string{`"Memory": 67108864`, `"MemorySwap": 67108864`, `"PidsLimit": 32`} {
		if !strings.Contains(inspected, limit) && os.Getuid() == 0 { // Without root, a runtime may have no control groups.
			t.Errorf("no %s", limit)
		}
	}
	if strings.Contains(inspected, token) || found != "" {
		t.Errorf("the value shows in %q or in\n%s", found, inspected)
	}
}

func TestContainerLimitsHold(t *testing.T) {
	w := containedWorld(t)
	w.cfg.Sandbox.MemoryMB, w.cfg.Sandbox.MaxProcesses = 32, 32
	f := w.fork(config.ReadOnly)
	if out, _, _ := w.try(f, "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max"); !strings.Contains(out, "32\n") {
		t.Skip("this machine gives a container no control groups:", out)
	}
	if keys, err := w.box.Unenforced(w.Context(), w.cfg.Sandbox); keys != nil || err != nil {
		t.Errorf("not enforced: %v, %v", keys, err)
	}
	if out, status, err := w.try(f, "dd if=/dev/zero of=/dev/null bs=100M count=1"); status != 128+int(syscall.SIGKILL) {
		t.Errorf("100 MB: status %d, %v: %s", status, err, out)
	}
	w.run(f, "dd if=/dev/zero of=/dev/null bs=8M count=1; ! (for i in $(seq 64); do sleep 999 & done)", "can't fork")
}

func TestLimitsThatTheRuntimeDropsAreNamed(t *testing.T) {
	w := containedWorld(t)
	w.write("~/lax/podman", `#!/bin/sh
for arg; do shift; case $arg in --memory*|--pids-limit*) ;; *) set -- "$@" "$arg";; esac; done
PATH=${PATH#*:} exec podman "$@"`)
	w.onPath("~/lax")
	if keys, err := w.box.Unenforced(w.Context(), w.cfg.Sandbox); fmt.Sprint(keys) != "[memory_mb max_processes]" {
		t.Errorf("got %v, %v", keys, err)
	}
}

func TestContainerMountsNeedTheAllowlist(t *testing.T) {
	w := containedWorld(t)
	for _, name := range []string{"data/set/a.txt", "data/server.key", "data/backup/.aws/config", "out/a.txt", "other/a.txt", ".ssh/id", ".config/gh/hosts.yml"} {
		w.write("~/"+name, "content")
	}
	for link, target := range map[string]string{"data/away": "other", "data/keys": ".ssh", "data/own": ".aetheel", "out/planted": "other", "near": "data/set"} {
		w.must(os.Symlink(w.path("~/"+target), w.path("~/"+link)))
	}
	t.Chdir(w.home) // The whole path is too long for a socket.
	socket, err := net.Listen("unix", "data/engine.sock")
	w.must(err)
	defer socket.Close()
	check := func(mounts ...string) error {
		w.cfg.Sandbox.Mounts = mounts
		return w.box.Check(w.Context(), w.cfg.Sandbox)
	}
	w.refuses(check("~/data/set:ro"), "add the line "+w.path("~/data/set")+":ro to "+w.path("~/.aetheel/mounts.allow"))
	w.write("~/.aetheel/mounts.allow", "\n~/data\n")
	w.refuses(check("~/data/set:ro"), "line 2")

	w.write("~/.aetheel/mounts.allow", "\uFEFF# Shared\r\n\r\n ~/data:ro \r\n~/out:rw\r\n~/out/planted:ro\r\n~/missing:ro\r\n~/.ssh:ro\r\n")
	for mount, want := range map[string]string{
		"~/data/set:rw": "not allowed", "~/other:ro": "not allowed", "~/data/away:ro": "not allowed", "~/out/planted:ro": "not allowed",
		"~/data/keys:ro": ".ssh", "~/.config:ro": ".config/", "~/data/backup:ro": ".aws", "~/data/server.key:ro": "hidden",
		"~/data/own:ro": "Aetheel's home", "~:ro": "holds the project", "~/data/engine.sock:ro": "neither a folder",
	} {
		w.refuses(check(mount), want)
	}

	w.must(check("~/near:ro", "~/out:rw"))
	w.run(w.fork(config.ReadOnly), fmt.Sprintf("cp %[1]s/near/a.txt %[1]s/out/made.txt && ! touch %[1]s/near/b.txt", w.home), "Read-only")
	info, err := os.Stat(w.path("~/out/made.txt"))
	w.must(err)
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Getuid() {
		t.Errorf("the file belongs to user %d", owner)
	}
}

func TestCheckNamesTheFix(t *testing.T) {
	w := containedWorld(t)
	settings := w.cfg.Sandbox
	w.must(w.box.Check(w.Context(), settings))
	settings.Image = "localhost/absent:1"
	w.refuses(w.box.Check(w.Context(), settings), "run `podman pull localhost/absent:1`")
	settings.Image = ""
	w.refuses(w.box.Check(w.Context(), settings), "set [sandbox] image")
	w.vars["PATH"] = t.TempDir()
	w.refuses(w.box.Check(w.Context(), w.cfg.Sandbox), "podman is not on the PATH")
	w.refuses(w.box.Check(w.Context(), config.Sandbox{Kind: "bubblewrap"}), `kind = "auto"`)
	w.must(w.box.Check(w.Context(), config.Sandbox{Kind: "auto"}))
	w.nothingLeft()
}
