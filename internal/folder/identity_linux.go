package folder

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identify returns what tells a folder from all others whatever its path, or nothing. Inode numbers are given out
// again, so it takes a birth time too.
func identify(dir string) string {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &info)
	if err != nil || info.Mask&unix.STATX_BTIME == 0 || info.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d-%d-%d.%d", info.Dev_major, info.Dev_minor, info.Ino, info.Btime.Sec, info.Btime.Nsec)
}
