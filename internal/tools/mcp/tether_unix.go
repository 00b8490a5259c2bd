//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// startTethered starts cmd in a process group that dies when killAll is called or this process ends, however it ends.
// A server is often a launcher's grandchild, which a parent-death signal would miss. So a shell leads the group, and
// kills it when a pipe from this process closes.
func startTethered(cmd *exec.Cmd) (killAll func(), err error) {
	leader := exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0")
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	tether, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	killAll = func() {
		// The leader may be gone, if the server signalled its own group. Until Wait, its id cannot be reused.
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL)
		tether.Close()
		_ = leader.Wait()
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		killAll()
		return nil, err
	}
	return killAll, nil
}
