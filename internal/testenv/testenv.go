// Package testenv gives tests the programs that they run: those built here, and those that a machine may lack.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of a program, or gives the test up as [Missing] does.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" is not installed")
	}
	return path
}

// Missing skips the test, or fails it in CI, where everything must be there.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
