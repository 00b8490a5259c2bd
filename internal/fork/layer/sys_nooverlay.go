//go:build !linux

package layer

import (
	"errors"
	"os"
)

// IsOpaque is always false here: only a mounted overlay makes opaque folders.
func IsOpaque(string) bool { return false }

func markCopiedUp(string) {}

func markOpaque(string) error { return errors.ErrUnsupported }

func makeDevice(string) error { return errors.ErrUnsupported }

func openDirect(string) *os.File { return nil }

func shareBlocks(_, _ *os.File) error { return errors.ErrUnsupported }
