//go:build unix

package sandbox_test

import (
	"errors"
	"testing"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
)

// overLimit expects a line to be stopped. Each line takes a bounded amount and then waits, so a fault harms no machine.
func (w *world) overLimit(setting, line string) {
	w.Helper()
	f := w.fork(config.CopyOnWrite)
	out, _, err := w.try(f, line+"; sleep 30")
	if over, ok := errors.AsType[*sandbox.LimitError](err); !ok || over.Setting != setting {
		w.Errorf("%s: got %v\n%s", line, err, out)
	}
	w.run(f, "echo again", "again")
}

const fill = "head -c 6000000 /dev/zero"

func TestLimitsStopACommand(t *testing.T) {
	w := confinedWorld(t)
	w.cfg.Sandbox.MemoryMB, w.cfg.Sandbox.MaxProcesses, w.cfg.Sandbox.DiskMB = 32, 16, 4
	w.overLimit("memory_mb", `for i in 1 2 3; do (printf -v x %16000000s; sleep 30; :) & done`)
	w.overLimit("max_processes", `for i in $(seq 20); do sleep 30 & done`)
	for _, place := range []string{"big", "/tmp/big", "~/big", "/dev/shm/big", "$GOCACHE"} {
		w.overLimit("disk_mb", fill+" > "+place)
	}
	w.overLimit("disk_mb", "exec 7>/tmp/gone; rm /tmp/gone; "+fill+" >&7")
	w.cfg.Sandbox.Kind = "none"
	w.overLimit("disk_mb", fill+" > big")
	w.overLimit("disk_mb", fill+" > $TMPDIR/big")
}

func TestLimitsOnAContainersDisk(t *testing.T) {
	w := containedWorld(t)
	w.cfg.Sandbox.DiskMB = 4
	w.overLimit("disk_mb", fill+" > /tmp/big")
}

func TestLimitsCountOnlyWhatIsUsed(t *testing.T) {
	w := confinedWorld(t)
	f := w.fork(config.CopyOnWrite)
	w.run(f, fill+" > earlier")
	w.cfg.Sandbox.MemoryMB, w.cfg.Sandbox.DiskMB = 64, 4
	// The sleep gives the meters time to look. Forked shells share their pages, and a sparse file takes no space.
	w.run(f, `printf -v x %12000000s; for i in $(seq 8); do (sleep 1.2; :) & done; truncate -s 1G /tmp/sparse; echo >> earlier; wait`)
	w.run(f, `! touch /dev/file && test "$(stat -f -c %i /tmp ~ /dev/shm /sandbox/cache | uniq | wc -l)" = 1`)
	w.run(f, testenv.Need(t, "node")+` -e 'new WebAssembly.Memory({initial: 1, maximum: 65536}); setTimeout(() => {}, 300)'`)
}
