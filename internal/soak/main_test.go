// Package soak_test holds the built program to its promises under kills, a full disk, a damaged store and old stores.
package soak_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// program is the path of the program under test.
var program string

func TestMain(m *testing.M) {
	flag.StringVar(&program, "program", "", "an aetheel to test in place of this one")
	flag.Parse()
	if program == "" {
		dir, err := os.MkdirTemp("", "aetheel-build-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		program = filepath.Join(dir, "aetheel")
		build := exec.Command("go", "build", "-o", program, "../../cmd/aetheel")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %s", err, out))
		}
	}
	m.Run()
}
