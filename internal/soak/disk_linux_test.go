package soak_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/internal/testenv"
)

const (
	// ownMountsEnv marks the test process that has a mount namespace of its own.
	ownMountsEnv = "AETHEEL_TEST_OWN_MOUNTS"
	cannotMount  = "no small file system can be mounted"
	diskSize     = 16 << 20
)

// inOwnMounts reports whether the test may mount. If not, it has run it again where it may, and no mount can outlast it.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv(ownMountsEnv) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v", "-program", program,
		"-seed", fmt.Sprint(firstSeed()), "-kills", fmt.Sprint(*kills))
	cmd.Env = append(os.Environ(), ownMountsEnv+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran || strings.Contains(string(out), cannotMount) {
		testenv.Missing(t, fmt.Sprint(cannotMount, ": ", err))
	}
	if err != nil {
		t.Fatalf("%s", out)
	}
	return false
}

// A smallDisk holds a site's home.
type smallDisk struct {
	*site
	filler string
}

func onSmallDisk(t *testing.T, seed uint64) smallDisk {
	s := newSite(t, seed)
	if err := syscall.Mount("tmpfs", s.home, "tmpfs", 0, fmt.Sprint("mode=700,size=", diskSize)); err != nil {
		t.Skip(cannotMount, err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(s.home, syscall.MNT_DETACH) })
	s.cramped = true
	s.hire()
	return smallDisk{s, filepath.Join(s.home, "filler")}
}

// fill takes all the room but some pages.
func (d smallDisk) fill(pages int) {
	if err := os.WriteFile(d.filler, make([]byte, diskSize+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.Errorf("filling the disk: %v", err)
	}
	if info, err := os.Stat(d.filler); err == nil {
		_ = os.Truncate(d.filler, max(0, info.Size()-int64(pages*os.Getpagesize())))
	}
}

func (d smallDisk) free() { d.must(os.Remove(d.filler)) }

func TestFullDiskStopsARunAndLosesNothing(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	for round := range max(2, *kills/50) {
		seed := firstSeed() + uint64(round)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := onSmallDisk(t, seed)
			j := d.newJob(false)
			for range 4 {
				calls, pages := 1+d.random.IntN(5), d.random.IntN(4)*d.random.IntN(8)
				p := d.boot(func(bool) {
					if calls--; calls == 0 {
						d.fill(pages)
					}
				}, d.command(j)...)
				status := p.status()
				if d.closeModel(); calls > 0 { // the job was too near its end
					break
				}
				if d.free(); status != 0 {
					d.has(strings.ReplaceAll(p.stderr.String(), syscall.ENOSPC.Error(), "full"), d.home, "full")
				}
				d.noteAcceptance(j, p)
				d.checkMerges()
			}
			d.finish(j)
			d.audit()
		})
	}
}

func TestFullDiskStopsAServersIntake(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := onSmallDisk(t, firstSeed())
	first, second := d.newJob(false), d.newJob(false)
	full := make(chan struct{})
	calls := 3
	c, ok := d.connect(d.boot(func(bool) {
		if calls--; calls == 0 {
			d.fill(0)
			close(full)
		}
	}, "serve"))
	if !ok {
		t.Fatal("the server did not start")
	}
	if status, answer := c.post(first, first.task()); status != http.StatusAccepted {
		t.Fatalf("%d: %s", status, answer)
	}
	<-full
	// The store may have a little room in files that it has already grown.
	for n := 0; ; n++ {
		status, answer := c.post(second, second.task())
		if status >= http.StatusInternalServerError {
			d.has(string(answer), "aetheel.db", "full")
			break
		}
		if status != http.StatusAccepted || n == 100 {
			t.Fatalf("message %d on a full disk: %d: %s", n, status, answer)
		}
		second = d.newJob(false)
	}
	if d.free(); len(c.seeAll(d.order)) > 0 || !c.rest() {
		t.Fatalf("the server ended:\n%s", &c.p.stderr)
	}
	d.must(c.p.Process.Signal(syscall.SIGTERM))
	c.p.succeeds()
	d.audit()
}
