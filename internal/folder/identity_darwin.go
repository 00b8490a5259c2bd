package folder

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identify returns what tells a folder from all others whatever its path, or nothing.
func identify(dir string) string {
	var info unix.Stat_t
	if unix.Lstat(dir, &info) != nil || info.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d-%d.%d", info.Dev, info.Ino, info.Btim.Sec, info.Btim.Nsec)
}
