package soak_test

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
)

// stuckCommand returns a call that never ends, and a wait for it to have begun.
func (d *desk) stuckCommand() (call aetheeltest.Reply, begun func()) {
	sign := filepath.Join(d.root, "outside", "sign")
	d.write(sign, "")
	d.settings += fmt.Sprintf("[sandbox]\nmounts = [%q]\n", filepath.Dir(sign)+":rw")
	return aetheeltest.Use("Bash", args{"command": fmt.Sprintf("echo begun >> '%s'; tail -f '%[1]s'", sign)}), func() {
		d.eventually(func() string {
			if d.read(sign) != "begun\n" {
				return "the command has left " + d.read(sign)
			}
			return ""
		})
	}
}

func TestStuckCommandEndsAtItsTasksDeadline(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.settings = "[subagents]\ntimeout_seconds = 3\n[subagents.types.coding]\ntimeout_seconds = 600\n"
	stuck, _ := d.stuckCommand()
	d.newModel()
	d.model.On("job", aetheeltest.Reply{Calls: append(assign("general", "stick").Calls, assign("coding", "work").Calls...)}, aetheeltest.Echo)
	d.model.On("stick", stuck)
	d.model.On("work", aetheeltest.Say("The sibling's result."))
	d.has(d.run("run", "--yes", "job"), "timed_out", "timeout_seconds", "The sibling's result.")
	d.checkProcesses()
}

func TestClosingTheTerminalDuringACommandSpoilsNoLaterRequest(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	stuck, begun := d.stuckCommand()
	d.newModel()
	d.model.On("job", aetheeltest.Reply{Calls: append(stuck.Calls, write("after.txt", "written").Calls...)}, aetheeltest.Echo)
	p := d.start("run", "--yes", "-c", "talk", "job")
	begun()
	d.must(p.Process.Signal(syscall.SIGHUP))
	p.status()
	d.checkProcesses()

	// The model refuses a history in which a call has no result.
	d.has(d.run("run", "--yes", "-c", "talk", "Are you there?"), "outcome is unknown", "after.txt")
	begun() // once
}

func TestEndlessSpawningStopsAtTheDefaultSpendingCap(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.settings = "[providers.mock.models.main]\ninput_usd = 0.0\noutput_usd = 100.0\nmax_output_tokens = 5000\n"
	d.newModel()
	spawn := aetheeltest.Delegate("a", "b", "c")
	spawn.Usage = aetheeltest.Usage{Input: 1, Output: 5000}
	d.model.On("", spawn)
	p := d.start("run", "job")
	if status, calls := p.status(), len(d.model.All()); status != 3 || calls < 19 || calls > 20 {
		t.Errorf("status %d, after %d calls of 50 cents", status, calls)
	}
	d.has(p.stderr.String(), "budget.request_usd")
}
