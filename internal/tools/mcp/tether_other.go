//go:build !unix

package mcp

import "os/exec"

// startTethered only starts cmd. Here a server's own children are trusted to end when their input closes.
func startTethered(cmd *exec.Cmd) (killAll func(), err error) { return func() {}, cmd.Start() }
