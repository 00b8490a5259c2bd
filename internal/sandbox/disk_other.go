//go:build !linux && !darwin

package sandbox

import "io/fs"

// Commands need Linux or macOS, so there is nothing to measure here.

func allocated(fs.FileInfo) (fileID, int64) { return fileID{}, 0 }

func freeSpace(string) int64 { return 0 }
