package soak_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/backup"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
)

// plan leaves the conversation "finished", an undo record, and the kept fork t1-2, which adds turret.txt.
func (d *desk) plan() *desk {
	d.fixtureModel()
	d.write("plan.txt", "blank\n")
	d.agent("dreamer", "fork_strategy: full_copy")
	d.run("run", "-c", "finished", "Plan the shed.")
	return d
}

// findsPlan uses all that plan has left.
func (d *desk) findsPlan() {
	d.Helper()
	d.has(d.run("conversations"), "finished")
	d.has(d.run("run", "-c", "finished", "And now?"), "Still planned.")
	d.run("undo")
	d.run("fork", "merge", "t1-2")
	if d.read("plan.txt") != "blank\n" || d.read("turret.txt") != "tall" {
		d.Errorf("the files are %q", d.files(d.project))
	}
}

func (d *desk) says(status int, args ...string) string {
	d.Helper()
	p := d.start(args...)
	if got := p.status(); got != status {
		d.Errorf("%v ended with status %d: %s", args, got, &p.stderr)
	}
	return p.stdout.String() + p.stderr.String()
}

func TestRenamedProjectKeepsItsWork(t *testing.T) {
	d := newDesk(t).plan()
	d.run("cron", "add", "0 9 * * 1", "Check the roof.")
	old := d.project
	d.project = filepath.Join(d.root, "renamed")
	d.must(os.Rename(old, d.project))
	d.must(os.Mkdir(old, 0o700))
	d.has(d.run("cron", "list"), d.project)
	d.findsPlan()
}

func TestCopiedProjectAdoptsItsWork(t *testing.T) {
	d := newDesk(t).plan()
	old := d.project
	d.project = filepath.Join(d.root, "copied")
	d.prepare("cp", "-a", old, d.project).in(d.root).launch().succeeds()
	d.must(os.RemoveAll(old))
	d.has(d.says(0, "fork", "list"), "t1-2", "aetheel moved "+old)
	doctor := d.start("doctor")
	doctor.status()
	d.has(doctor.stdout.String(), "t1-2", "aetheel moved "+old)
	d.has(d.says(2, "moved", old+"-mistyped"), "nothing is kept")
	d.run("moved", old)
	d.findsPlan()
}

func (p *process) in(dir string) *process {
	p.Dir = dir
	return p
}

func TestBackupOfAHomeInUseIsRestoredWhole(t *testing.T) {
	testenv.Need(t, "tar")
	testenv.Need(t, "bwrap")
	d := newDesk(t)
	// An open store keeps what is written in its log, as a server's does.
	d.withStore(func(*persistence.Store) {
		d.plan()
		d.write("gone.txt", "old")
		d.write("shed/old.txt", "old")
		d.model.On("Rebuild.", assign("dreamer", "Tear it down."), aetheeltest.Say("Rebuilt."))
		d.model.On("Tear it down.", aetheeltest.Use("Bash", args{"command": "rm -r gone.txt shed; mkdir shed; echo new > shed/new.txt"}), aetheeltest.Say("Torn."))
		d.run("run", "--yes", "Rebuild.")
		for _, name := range []string{"cache/file", "large/sum", "forks/t1-2/copy/file"} {
			d.write(filepath.Join(d.home, name), "needless")
		}
		d.run("backup", "../home.tar.gz")
	})
	file, diff := filepath.Join(d.root, "home.tar.gz"), d.run("fork", "diff", "t2-1")
	d.has(diff, "gone.txt", "shed/old.txt", "shed/new.txt")
	scratch, _ := filepath.Glob(filepath.Join(d.root, ".aetheel-backup-*"))
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 || len(scratch) > 0 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	d.has(d.says(1, "backup", file), "exists")
	d.has(d.says(1, "backup", filepath.Join(d.home, "inside")), "in the home")

	d.must(os.Rename(d.home, d.home+".lost"))
	d.must(os.Mkdir(d.home, 0o700))
	d.prepare("tar", append(strings.Fields(backup.RestoreFlags), file, "-C", d.home)...).launch().succeeds()
	for _, name := range []string{"cache", "large", "trash", "forks/t1-2/copy"} {
		if exists(filepath.Join(d.home, name)) {
			t.Errorf("the backup holds %s", name)
		}
	}
	d.withStore(func(store *persistence.Store) { d.must(store.Verify(d.Context())) })
	if restored := d.run("fork", "diff", "t2-1"); restored != diff {
		t.Errorf("the fork had\n%s\nand has\n%s", diff, restored)
	}
	d.has(d.run("team", "list"), "dreamer")
	d.findsPlan()
	d.run("fork", "merge", "t2-1")
	if exists(d.path("gone.txt")) || exists(d.path("shed/old.txt")) || d.read("shed/new.txt") != "new\n" {
		t.Errorf("the files are %q", d.files(d.project))
	}
}

func TestForksAreListedOnAFullDiskAndBesideAnUnreadableOne(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newDesk(t)
	if err := syscall.Mount("tmpfs", d.home, "tmpfs", 0, fmt.Sprint("mode=700,size=", diskSize)); err != nil {
		t.Skip(cannotMount, err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(d.home, syscall.MNT_DETACH) })
	d.plan()
	d.must(os.MkdirAll(filepath.Join(d.home, "forks", "t9-1", "fork.log"), 0o700)) // which not even root can read as a file
	d.has(d.says(0, "fork", "list"), "turret.txt", "cannot be read: fork t9-1")
	d.must(os.RemoveAll(filepath.Join(d.home, "trash"))) // or sweeping it would make room
	smallDisk{&site{desk: d}, filepath.Join(d.home, "filler")}.fill(0)
	d.has(d.says(0, "fork", "list"), "turret.txt", "t9-1", "make room")
	if forks := d.forks(); len(forks) != 1 {
		t.Errorf("the report is %v", forks)
	}
}
