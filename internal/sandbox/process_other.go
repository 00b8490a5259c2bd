//go:build !unix

package sandbox

import (
	"errors"
	"os/exec"
)

func detach(*exec.Cmd) error {
	return errors.New("commands need Linux or macOS: on Windows, run Aetheel inside WSL")
}
