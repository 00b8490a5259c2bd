package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/subpath"
)

// An ExposedError says that a hidden file came within a command's reach as it ran. The command has been stopped, and
// its output must not be shown.
type ExposedError struct{ Name string }

func (e *ExposedError) Error() string {
	return fmt.Sprintf("the hidden file %q was made or replaced from outside while the command ran, too late to mask it, so the "+
		"command was stopped. If it read the file in that moment, what it wrote or sent may hold the contents: tell the user. "+
		"The file is hidden from the next command, so run it again", e.Name)
}

// maxWatched bounds the folders that the kernel is asked to report on, since all the user's programs share its quota.
const maxWatched = 2048

// An exposure is what is needed to tell whether a command can reach a hidden file that it has no mask for.
type exposure struct {
	job
	// shares are what the command sees beyond the project, and masked is what is covered in them.
	shares []share
	masked []linked
	// covered holds the project's names that are masked or shielded. It is nil if the command has only a copy.
	covered map[string]bool
}

func newExposure(j job, shares []share) *exposure {
	return &exposure{job: j, shares: shares, masked: linkedIn(shares, j.hidden)}
}

// inScan returns an [ExposedError] if a later scan shows a hidden file within reach.
func (e *exposure) inScan(scan *hidden.Scan) error {
	for _, name := range scan.Names {
		if e.covered != nil && !hidden.Covers(e.covered, name) {
			return &ExposedError{name}
		}
	}
	// A mask on a plain mount falls off when its file is replaced.
	for _, now := range linkedIn(e.shares, scan) {
		if !slices.ContainsFunc(e.masked, func(was linked) bool { return was.dest == now.dest && os.SameFile(was.info, now.info) }) {
			return &ExposedError{now.source}
		}
	}
	return nil
}

// inNewFile returns an [ExposedError] if a file that has just appeared is a hidden one within reach.
func (e *exposure) inNewFile(policy Policy, file string) error {
	if slices.ContainsFunc(e.masked, func(l linked) bool { return l.source == file }) {
		return &ExposedError{file}
	}
	name, inside := subpath.Of(e.env.Project, file)
	if inside && e.covered != nil && policy.Hidden(name) && !hidden.Covers(e.covered, name) {
		return &ExposedError{name}
	}
	return nil
}

// folders lists those in which a new file is noticed at once.
func (e *exposure) folders() []string {
	var dirs []string
	for _, l := range e.masked {
		dirs = append(dirs, filepath.Dir(l.source))
	}
	if e.covered != nil {
		for _, name := range e.hidden.Folders[:min(len(e.hidden.Folders), maxWatched)] {
			dirs = append(dirs, filepath.Join(e.env.Project, name))
		}
	}
	return dirs
}

// unexposed runs a command, and stops it if a hidden file comes within its reach. The kernel reports at once on the
// shallowest folders, even of a file that is soon gone. Scans cover the whole project, and the last follows the command.
func (s *Sandbox) unexposed(ctx context.Context, e *exposure, run func(context.Context) (int, error)) (status int, err error) {
	if e.covered == nil && len(e.shares) == 0 {
		return run(ctx)
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	index := s.index(e.env.Project)
	scan := func() error { return e.inScan(index.Scan()) }
	endScans := poll(stop, scan)
	endReports := watchNewFiles(e.folders(), stop, func(file string) error { return e.inNewFile(s.policy, file) })
	status, err = run(running)
	if exposed := cmp.Or(endReports(), endScans(), scan()); exposed != nil {
		return 0, exposed
	}
	return status, err
}
