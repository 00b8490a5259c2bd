//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

// Overlays and bubblewrap exist only on Linux. Elsewhere, scans alone watch a container's mounts.

func makeWhiteout(string) error { return errors.ErrUnsupported }

func restrain(int, int) {}

func watchNewFiles([]string, context.CancelCauseFunc, func(string) error) func() error {
	return func() error { return nil }
}
