package inuse

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Find maps each of the regular files that is in use to the program that uses it.
func Find(files []string) map[string]string {
	found := map[string]string{}
	var doubtful []string
	for _, file := range files {
		busy, sure := probe(file)
		if busy {
			found[file] = Unnamed
		}
		if busy || !sure {
			doubtful = append(doubtful, file)
		}
	}
	if len(doubtful) > 0 {
		nameUsers(doubtful, found)
	}
	return found
}

// probe asks the kernel, which grants a read lease only if no process at all has the file open for writing. It is not
// sure of a file that another user owns, or on a file system without leases.
func probe(file string) (busy, sure bool) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, errors.Is(err, unix.ENOENT)
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true, true
	}
	// Closing does not release the lock or the lease while a child that is being started shares the descriptor.
	if errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return true, true
	}
	_ = unix.Flock(fd, unix.LOCK_UN)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return errors.Is(err, unix.EAGAIN), err == nil
}

// nameUsers looks through the processes that it may see for those that write to, or have locked, one of the files.
func nameUsers(files []string, found map[string]string) {
	byTarget := map[string]string{}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			byTarget[target] = file
		}
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		file, wanted := byTarget[target]
		if !wanted || !writesOrLocks(strings.Replace(descriptor, "/fd/", "/fdinfo/", 1)) {
			continue
		}
		process := filepath.Dir(filepath.Dir(descriptor))
		name, _ := os.ReadFile(filepath.Join(process, "comm"))
		found[file] = fmt.Sprintf("%q (process %s)", strings.TrimSpace(string(name)), filepath.Base(process))
	}
}

func writesOrLocks(fdinfo string) bool {
	info, _ := os.ReadFile(fdinfo)
	_, rest, _ := strings.Cut(string(info), "flags:\t")
	octal, _, _ := strings.Cut(rest, "\n")
	flags, _ := strconv.ParseUint(octal, 8, 32)
	return flags&unix.O_ACCMODE != unix.O_RDONLY || strings.Contains(rest, "\nlock:")
}
