//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

// detach gives a command a process group of its own, and no terminal to prompt on or type into.
func detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return nil
}
