package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

// Aetheel is the package of the program itself.
const Aetheel = "github.com/aetheel/aetheel/cmd/aetheel"

// Build compiles a main package into dir, and returns the program's path. Like a release, it has no cgo, and so no
// race detector.
func Build(dir, pkg string) (program string, err error) {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w: %s", pkg, err, out)
	}
	return filepath.Join(dir, path.Base(pkg)), nil
}
