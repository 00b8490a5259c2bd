//go:build unix

package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
)

// leaveProcesses starts processes that share a lock on ~/out/lock, so the lock is free only once all have ended.
func leaveProcesses(kind string) string {
	line := "exec 9< $LOCK; LANG=C perl -e 'flock STDIN, 2' <&9; sleep 999 & nohup sleep 999 >/dev/null 2>&1 & "
	if kind != "none" {
		line += "setsid sleep 999 & "
	}
	return line + "echo started; "
}

func (w *world) shareLock(kind string) {
	w.vars["LOCK"] = w.path("~/out/lock")
	w.cfg.Sandbox.Kind, w.cfg.Sandbox.Mounts, w.cfg.Sandbox.Env = kind, []string{"~/out:ro"}, []string{"LOCK"}
}

func perlWorld(t *testing.T) *world { return containedWorld(t, testenv.Need(t, "perl")) }

func inEachKind(t *testing.T, test func(*world)) {
	for kind, open := range map[string]func(*testing.T) *world{"bubblewrap": confinedWorld, "container": perlWorld, "none": newWorld} {
		t.Run(kind, func(t *testing.T) {
			w := open(t)
			w.write("~/out/lock", "")
			w.write("~/.aetheel/mounts.allow", "~/out:ro")
			w.shareLock(kind)
			test(w)
			w.awaitLock()
		})
	}
}

func (w *world) awaitLock() {
	lock, err := os.Open(w.path("~/out/lock"))
	w.must(err)
	defer lock.Close()
	w.must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
}

func TestNothingOutlivesTheCommand(t *testing.T) {
	inEachKind(t, func(w *world) { w.run(w.fork(config.CopyOnWrite), leaveProcesses(w.cfg.Sandbox.Kind), "started") })
}

func TestCommandMaySignalItsOwnGroup(t *testing.T) {
	inEachKind(t, func(w *world) {
		w.run(w.fork(config.ReadOnly), "trap '' TERM; "+leaveProcesses(w.cfg.Sandbox.Kind)+"kill 0; echo went on", "went on")
	})
}

func TestInheritedDescriptorsStayOut(t *testing.T) {
	w := confinedWorld(t)
	w.write("~/private.txt", secret)
	fd, err := syscall.Open(w.path("~/private.txt"), syscall.O_RDONLY, 0)
	w.must(err)
	defer syscall.Close(fd)
	w.run(w.fork(config.ReadOnly), fmt.Sprintf("! cat <&%d", fd), "Bad file descriptor")
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestNothingOutlivesCancelling(t *testing.T) {
	inEachKind(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		c := sandbox.Command{Line: leaveProcesses(w.cfg.Sandbox.Kind) + "wait", Timeout: time.Hour, Output: writerFunc(cancel)}
		if _, err := w.box.Run(ctx, w.env(w.fork(config.CopyOnWrite)), c); !errors.Is(err, context.Canceled) {
			w.Errorf("got %v", err)
		}
	})
}

func TestNothingOutlivesAKilledAetheel(t *testing.T) {
	if home := os.Getenv("VICTIM_HOME"); home != "" {
		w, kind := worldAt(t, home), os.Getenv("VICTIM_KIND")
		w.vars["PATH"], w.cfg.Sandbox.Image = os.Getenv("PATH"), os.Getenv("VICTIM_IMAGE")
		w.shareLock(kind)
		c := sandbox.Command{Line: leaveProcesses(kind) + "wait", Timeout: time.Hour, Output: os.Stdout}
		_, err := w.box.Run(t.Context(), w.env(w.fork(config.CopyOnWrite)), c)
		t.Fatalf("the command ended: %v", err)
	}
	inEachKind(t, func(w *world) {
		victim := exec.Command(os.Args[0], "-test.run=^TestNothingOutlivesAKilledAetheel$")
		victim.Env = []string{"VICTIM_HOME=" + w.home, "VICTIM_KIND=" + w.cfg.Sandbox.Kind, "VICTIM_IMAGE=" + w.cfg.Sandbox.Image, "PATH=" + w.vars["PATH"]}
		out, err := victim.StdoutPipe()
		w.must(err)
		w.must(victim.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		w.must(victim.Process.Kill())
		if err := victim.Wait(); line != "started\n" {
			w.Fatalf("got %q, %v", line, err)
		}
		w.awaitLock()
		w.must(sandbox.Sweep(w.Context(), w.cfg))
	})
}
