package sandbox

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A diskMeter measures what a command has written, since no file system gives a user a quota for a folder.
type diskMeter struct {
	limitMB int
	// dirs are the command's own. What they held beforehand does not count.
	dirs   []string
	before int64
	// cache, unless empty, is too large to measure before each command. The files changed since began count whole.
	cache string
	began time.Time
	// unlinked, unless nil, measures the open files that have no name.
	unlinked func() int64

	// The last measurement left this much of the limit, when the disk had that much free. Another is due at next.
	left, free int64
	next       time.Time
}

// newDiskMeter covers the fork, the task's folder with its temporary files, and a build cache.
func newDiskMeter(j job, cache string) *diskMeter {
	m := &diskMeter{limitMB: j.env.Sandbox.DiskMB, dirs: []string{j.task.dir}, cache: cache, began: time.Now().Add(-layer.Tick)}
	if !j.fork.ReadOnly {
		m.dirs = append(m.dirs, cmp.Or(j.fork.Upper, j.fork.Dir))
	}
	return m
}

// limit runs a command, and stops it once it has written too much.
func (m *diskMeter) limit(ctx context.Context, run func(context.Context) (int, error)) (status int, err error) {
	if m.limitMB == 0 {
		return run(ctx)
	}
	m.before = spaceUsed(time.Time{}, m.dirs...)
	m.left, m.free = int64(m.limitMB)<<20, freeSpace(m.dirs[0])
	m.next = time.Now().Add(time.Second)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	end := poll(stop, m.check)
	status, err = run(running)
	if over := end(); over != nil || err != nil {
		return 0, cmp.Or(over, err)
	}
	return status, m.check()
}

// check measures when the disk has lost enough space for the limit to be near. Other programs may free as much as the
// command takes, so it also measures now and then.
func (m *diskMeter) check() error {
	began, free := time.Now(), freeSpace(m.dirs[0])
	if m.free-free < m.left/2 && began.Before(m.next) {
		return nil
	}
	written := spaceUsed(time.Time{}, m.dirs...) - m.before
	if m.cache != "" {
		written += spaceUsed(m.began, m.cache)
	}
	if m.unlinked != nil {
		written += m.unlinked()
	}
	m.left, m.free = int64(m.limitMB)<<20-written, free
	m.next = time.Now().Add(max(time.Second, 20*time.Since(began)))
	if m.left < 0 {
		return &LimitError{"disk_mb", m.limitMB, "MB written to disk"}
	}
	return nil
}

// A fileID tells one file from another, whatever their names.
type fileID struct{ device, inode uint64 }

// spaceUsed adds up the files under dirs that have changed since a time. A file counts once, and for at least a block,
// so that empty ones cannot use up the disk's inodes.
func spaceUsed(since time.Time, dirs ...string) (total int64) {
	const block = 4096
	counted := map[fileID]bool{}
	for _, dir := range dirs {
		// Files come and go under the walk. The slash follows a link to the folder itself.
		_ = filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			info, err := entry.Info()
			if err != nil || layer.Changed(info).Before(since) {
				return nil
			}
			if id, size := allocated(info); !counted[id] {
				counted[id] = true
				total += max(size, block)
			}
			return nil
		})
	}
	return total
}
