//go:build unix

package claude

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestReadOnlyFoldersAreRemovedWithTheirSession(t *testing.T) {
	if os.Geteuid() == 0 { // whom no mode would stop
		const nobody = 65534
		// By this name, the program need not lie where that user can look.
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
		cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	dir := t.TempDir()
	if out, err := exec.Command("/bin/sh", "-ec", `cd "$0"; for s in own old; do mkdir -p $s/tmp/mod/pkg; chmod a-w $s/tmp/mod; done`, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := os.Chtimes(filepath.Join(dir, "old"), time.Time{}, time.Now().Add(-2*retention)); err != nil {
		t.Fatal(err)
	}
	_, _, err := session{dir: filepath.Join(dir, "own")}.open(t.Context(), order{Batches: []batch{{Run: 1}}}, nil)
	if left, _ := filepath.Glob(dir + "/*/*"); err != nil || len(left) > 0 {
		t.Errorf("%v, with these left: %q", err, left)
	}
}
