// Package soak_test holds the built program to its promises under kills, a full disk, a damaged store and old stores.
package soak_test

import (
	"flag"
	"os"
	"testing"

	"github.com/aetheel/aetheel/internal/testenv"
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
		if program, err = testenv.Build(dir, testenv.Aetheel); err != nil {
			panic(err)
		}
	}
	m.Run()
}
