package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

func makeWhiteout(file string) error { return unix.Mknod(file, unix.S_IFCHR, 0) }

// restrain has the kernel protect the machine from a sandbox that outruns its [processMeter]. If memory runs out, the
// sandbox's processes are killed first, and but for root they cannot multiply far past their limit. The meter works
// without either, so a refusal is no error.
func restrain(pid, maxProcesses int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
	if maxProcesses > 0 && countsProcessesBySandbox() {
		most := 2 * uint64(maxProcesses) // The room above the limit lets the meter see it passed, and name it.
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}, nil)
	}
}

// countsProcessesBySandbox is false before Linux 5.14, which counts all of the user's processes against the limit.
func countsProcessesBySandbox() bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	var major, minor int
	_, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
}

// watchNewFiles calls check with each file that is made in, or moved into, one of dirs, and stop with its first error.
// end checks the reports that are still queued, and returns that error. Folders beyond the user's inotify quota go
// unreported, so the caller must also scan.
func watchNewFiles(dirs []string, stop context.CancelCauseFunc, check func(file string) error) (end func() error) {
	if len(dirs) == 0 {
		return func() error { return nil }
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return func() error { return nil }
	}
	watched := map[uint32]string{}
	for _, dir := range dirs {
		if id, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR); err == nil {
			watched[uint32(id)] = dir
		}
	}
	reports := os.NewFile(uintptr(fd), "inotify")
	result := make(chan error, 1)
	go func() {
		// Closing takes the kernel some milliseconds, which the command's result need not wait for.
		defer reports.Close()
		err := checkReports(reports.Read, watched, check)
		if err == nil {
			err = checkReports(func(p []byte) (int, error) { return unix.Read(fd, p) }, watched, check)
		}
		if err != nil {
			stop(err)
		}
		result <- err
	}()
	return func() error {
		_ = reports.SetReadDeadline(time.Now())
		return <-result
	}
}

// checkReports decodes inotify's events until read or check fails, and returns only the latter's error.
func checkReports(read func([]byte) (int, error), watched map[uint32]string, check func(file string) error) error {
	buffer := make([]byte, 16<<10)
	for {
		n, err := read(buffer)
		if err != nil {
			return nil
		}
		for events := buffer[:n]; len(events) > 0; {
			dir := watched[binary.NativeEndian.Uint32(events)]
			size := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:size], "\x00")
			events = events[size:]
			if len(name) == 0 {
				continue
			}
			if err := check(filepath.Join(dir, string(name))); err != nil {
				return err
			}
		}
	}
}
