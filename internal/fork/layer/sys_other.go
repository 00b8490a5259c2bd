//go:build !linux && !darwin

package layer

import (
	"errors"
	"io/fs"
	"time"
)

// Changed returns when a file was last modified.
func Changed(info fs.FileInfo) time.Time { return info.ModTime() }

// SyncTree leaves it to the system to write dir out.
func SyncTree(string) error { return nil }

func exchange(_, _ string) error { return errors.ErrUnsupported }
