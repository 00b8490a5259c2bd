package aetheeltest

import (
	"io/fs"
	"os"

	"github.com/aetheel/aetheel/config"
)

// T is the part of [testing.TB] that this package needs.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// New starts a server for one test, and returns it with the settings for a runtime that uses it. The home is empty, and
// the project is a copy of files, which may be nil. The test fails if the server has seen any [Server.Faults].
func New(t T, files fs.FS) (*Server, *config.Config) {
	t.Helper()
	home, project := t.TempDir(), t.TempDir()
	if files != nil {
		if err := os.CopyFS(project, files); err != nil {
			t.Fatalf("aetheeltest: copy the project: %v", err)
		}
	}
	s := NewServer()
	t.Cleanup(func() {
		s.Close()
		for _, fault := range s.Faults() {
			t.Errorf("aetheeltest: %s", fault)
		}
	})
	return s, s.Config(home, project)
}
