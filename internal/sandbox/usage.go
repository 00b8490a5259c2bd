package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aetheel/aetheel/config"
)

// A processMeter measures the processes in one bubblewrap sandbox, through the sandbox's own /proc. That needs no
// control group, and so no privilege.
type processMeter struct {
	settings config.Sandbox
	// first is the number that the sandbox's first process has outside it, or zero until that is known.
	first atomic.Int64
}

// meterOptions have bwrap name its first process on one descriptor, and hold the command back until another closes.
var meterOptions = []string{"--info-fd", "4", "--block-fd", "5"}

// limit launches a command whose wrapper has [meterOptions], and stops it once it has too much memory or too many
// processes.
func (m *processMeter) limit(ctx context.Context, l launch, c Command) (status int, err error) {
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer info.Close()
	defer infoEnd.Close()
	gateEnd, gate, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer gateEnd.Close()
	go func() {
		defer gate.Close()
		var started struct {
			PID int `json:"child-pid"`
		}
		if json.NewDecoder(info).Decode(&started) == nil { // Otherwise bwrap has failed, and says why.
			restrain(started.PID, m.settings.MaxProcesses)
			m.first.Store(int64(started.PID))
		}
	}()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	end := poll(stop, m.check)
	l.files = []*os.File{infoEnd, gateEnd}
	status, err = l.run(running, c)
	return status, cmp.Or(end(), err)
}

// processes lists the folders in /proc of the sandbox's processes.
func (m *processMeter) processes() []string {
	first := fmt.Sprint("/proc/", m.first.Load())
	// Until bwrap has changed its root, this path leads to the machine's /proc.
	own, err := os.Readlink(first + "/ns/pid")
	if shown, _ := os.Readlink(first + "/root/proc/1/ns/pid"); err != nil || shown != own {
		return nil
	}
	dirs, _ := filepath.Glob(first + "/root/proc/[0-9]*")
	return dirs
}

func (m *processMeter) check() error {
	var threads, memory int64
	dirs := m.processes()
	resident := make([]int64, len(dirs))
	for i, dir := range dirs {
		status, _ := os.ReadFile(dir + "/status") // One that has just ended uses nothing.
		threads += sumFields(status, "Threads")
		if limit := m.settings.MaxProcesses; limit > 0 && threads > int64(limit) {
			return &LimitError{"max_processes", limit, "processes and threads"}
		}
		resident[i] = sumFields(status, "RssAnon", "RssShmem", "VmSwap") << 10
		memory += resident[i]
	}
	limit := int64(m.settings.MemoryMB) << 20
	if limit == 0 {
		return nil
	}
	_, memoryFiles := unlinkedFiles(dirs)
	if memory+memoryFiles <= limit {
		return nil
	}
	// That sum counts a shared page once for each process. The exact figure is slow to get.
	var private, shared int64
	for i, dir := range dirs {
		pages, err := os.ReadFile(dir + "/smaps_rollup")
		if os.IsPermission(err) || err == nil && !strings.Contains(string(pages), "Pss_Anon") {
			private += resident[i]
			continue
		}
		private += sumFields(pages, "Pss_Anon", "SwapPss") << 10
		shared += sumFields(pages, "Pss_Shmem") << 10
	}
	if private+max(shared, memoryFiles) > limit { // A file in memory that is also mapped is in both.
		return &LimitError{"memory_mb", m.settings.MemoryMB, "MB of memory"}
	}
	return nil
}

// unlinkedOnDisk measures the files that the sandbox has removed and still holds open.
func (m *processMeter) unlinkedOnDisk() int64 {
	onDisk, _ := unlinkedFiles(m.processes())
	return onDisk
}

// unlinkedFiles measures the files with no name that processes hold open.
func unlinkedFiles(processes []string) (onDisk, inMemory int64) {
	counted := map[fileID]bool{}
	for _, dir := range processes {
		descriptors, _ := os.ReadDir(dir + "/fd")
		for _, descriptor := range descriptors {
			link := dir + "/fd/" + descriptor.Name()
			target, _ := os.Readlink(link)
			if !strings.HasSuffix(target, " (deleted)") {
				continue
			}
			info, err := os.Stat(link)
			if err != nil {
				continue
			}
			id, size := allocated(info)
			switch {
			case counted[id]:
			case strings.HasPrefix(target, "/memfd:"):
				inMemory += size
			default:
				onDisk += size
			}
			counted[id] = true
		}
	}
	return onDisk, inMemory
}

// sumFields adds up the numbers on the named lines of a file in /proc.
func sumFields(text []byte, names ...string) (sum int64) {
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); slices.Contains(names, name) {
			n, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
			sum += n
		}
	}
	return sum
}
