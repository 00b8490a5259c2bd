//go:build linux

package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

func (d *desk) contain(podman *testenv.Podman, mount string) {
	d.env[1] = "PATH=" + podman.Path
	d.configure(fmt.Sprintf("[sandbox]\nkind = \"container\"\nruntime = \"podman\"\nimage = %q\nmounts = [\"%s:rw\"]", podman.Image, mount))
	d.write(filepath.Join(d.home, "mounts.allow"), mount+":rw\n")
}

// hold starts a run whose command has begun, and whose processes keep the returned pipe open.
func (d *desk) hold(shared, name string) (*process, io.Reader) {
	fifo := filepath.Join(shared, name)
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		d.Fatal(err)
	}
	d.model.On(name, aetheeltest.Use("Bash", aetheeltest.Args{"command": "exec > " + fifo + "; setsid sleep 999 & echo started; sleep 999"}), aetheeltest.Echo)
	p := d.start("run", "-c", name, name)
	pipe, err := os.Open(fifo)
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { pipe.Close() })
	if line, err := bufio.NewReader(pipe).ReadString('\n'); err != nil {
		d.Fatalf("got %q, %v", line, err)
	}
	return p, pipe
}

// killChildren leaves p none that could tidy up after it, as when the whole service is killed.
func (p *process) killChildren() {
	_ = p.Process.Signal(syscall.SIGSTOP)
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Process.Pid))
	for _, list := range lists {
		for word := range strings.FieldsSeq(p.d.read(list)) {
			if pid, err := strconv.Atoi(word); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

func TestNextStartRemovesOnlyItsOwnOrphans(t *testing.T) {
	podman, shared := testenv.NewPodman(t), t.TempDir()
	d, neighbour := newDesk(t), newDesk(t)
	d.contain(podman, shared)
	neighbour.contain(podman, shared)
	neighbour.model.On("hello", aetheeltest.Say("Hello."))

	live, liveProcesses := d.hold(shared, "live")
	kept := podman.Containers()
	victim, orphans := d.hold(shared, "victim")
	victim.killChildren()
	victim.kill()
	neighbour.run("run", "hello")
	if now := podman.Containers(); len(kept) != 1 || len(now) != 2 {
		t.Errorf("the containers were %q, and are %q", kept, now)
	}

	d.has(d.run("resume", "victim"), "unknown")
	if now := podman.Containers(); !slices.Equal(now, kept) {
		t.Errorf("the containers are %q, not %q", now, kept)
	}
	_, _ = io.ReadAll(orphans) // It ends once they all have.

	// Killed alone, it needs no next start for its processes to end.
	live.kill()
	_, _ = io.ReadAll(liveProcesses)
	d.run("resume", "live")
	if left, _ := filepath.Glob(d.home + "/running/*"); len(left)+len(podman.Containers()) > 0 {
		t.Errorf("left behind: %q, %q", left, podman.Containers())
	}
}

func TestCommandSchedulesWithApproval(t *testing.T) {
	testenv.Need(t, "bwrap")
	d := newDesk(t)
	const line = `echo '{"type":"schedule","prompt":"water the plants","cron":"0 9 * * *"}' > $AETHEEL_IPC/requests/s.json`
	d.model.On("remind", aetheeltest.Use("Bash", aetheeltest.Args{"command": line}),
		aetheeltest.Use("Bash", aetheeltest.Args{"command": "cat $AETHEEL_IPC/answers/s.json"}), aetheeltest.Echo)
	d.has(d.run("run", "remind me"), `"ok":false`, "approval")
	d.lacks(d.run("cron", "list"), "water the plants")
	d.has(d.run("run", "--yes", "remind me"), `"ok":true`)
	d.has(d.run("cron", "list"), "water the plants")
}
