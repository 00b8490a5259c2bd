package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
)

// ownDir holds what the sandbox provides to a command, such as its project's build cache.
const (
	ownDir   = "/sandbox"
	cacheDir = ownDir + "/cache"
	ipcDir   = ownDir + "/ipc"
)

// bubblewrap is a bwrap that has been seen to work.
type bubblewrap struct {
	path    string
	overlay bool
}

func (b bubblewrap) wrapper(v view, options ...string) []string {
	// With the supervisor as process 1, bwrap exits only after every process inside has.
	isolation := []string{b.path, "--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"}
	return slices.Concat(isolation, v.arguments(), options, []string{"--remount-ro", "/dev", "--remount-ro", "/", "--"})
}

func (s *Sandbox) probe() (bubblewrap, error) {
	if runtime.GOOS != "linux" {
		return bubblewrap{}, errors.New("bubblewrap needs Linux")
	}
	b := bubblewrap{path: s.find("bwrap")}
	if b.path == "" {
		return b, errors.New("bwrap is not on the PATH (install the bubblewrap package)")
	}
	if b.overlay = s.tryOverlay(b) == nil; b.overlay {
		return b, nil
	}
	return b, s.try(b, systemView())
}

// tryOverlay mounts one in Aetheel's home, because some file systems cannot hold the forks' layers.
func (s *Sandbox) tryOverlay(b bubblewrap) error {
	dir, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	m := actors.Mount{Layers: []string{dir + "/lower"}, Upper: dir + "/upper", Work: dir + "/work"}
	if err := errors.Join(os.Mkdir(m.Layers[0], 0o700), os.Mkdir(m.Upper, 0o700), os.Mkdir(m.Work, 0o700)); err != nil {
		return err
	}
	v := systemView()
	v.fork(m, "/tmp/probe")
	return s.try(b, v)
}

func (s *Sandbox) try(b bubblewrap, v view) error {
	var output strings.Builder
	l := launch{wrapper: b.wrapper(v), env: []string{s.pathVariable()}}
	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Minute, errors.New("it did not answer"))
	defer cancel()
	status, err := l.run(ctx, Command{Line: ":", Output: &output})
	if err == nil && status != 0 {
		err = errors.New(cmp.Or(strings.TrimSpace(output.String()), fmt.Sprint("exit status ", status)))
	}
	if err != nil {
		return fmt.Errorf("bubblewrap does not work here (%w)", err)
	}
	return nil
}

func (s *Sandbox) confined(ctx context.Context, b bubblewrap, j job) (status int, err error) {
	cache, err := s.buildCache("build", j.env.Project)
	if err != nil {
		return 0, err
	}
	j.hidden = s.index(j.env.Project).Scan()
	v, exposure, err := s.view(b, j, cache)
	if err != nil {
		return 0, err
	}
	options := append([]string{"--chdir", j.env.Project}, meterOptions...)
	if j.env.Sandbox.Network {
		options = append(options, "--share-net")
	}
	// The variables are inherited, since arguments can be read by every user of the machine.
	env := append(s.confinedEnvironment(j.env, j.fork), j.variables(ipcDir)...)
	l := launch{wrapper: b.wrapper(v, options...), dir: "/", env: env}
	processes := &processMeter{settings: j.env.Sandbox}
	disk := newDiskMeter(j, cache)
	disk.unlinked = processes.unlinkedOnDisk
	return s.unexposed(ctx, exposure, func(ctx context.Context) (int, error) {
		return disk.limit(ctx, func(ctx context.Context) (int, error) { return processes.limit(ctx, l, j.Command) })
	})
}

// surroundings is what commands see of the machine: its programs and toolchains, and the settings' mounts.
func (s *Sandbox) surroundings(settings config.Sandbox, project string) (view, error) {
	v, home := systemView(), s.userHome()
	v.empty(home)
	s.addToolchains(&v, home, project)
	mounts, err := s.mounts(settings, project)
	if err != nil {
		return nil, err
	}
	v.share(mounts)
	v.conceal(project)
	// Inside the project, it is the fork that leaves Aetheel's home out.
	if own := resolved(s.cfg.Home); !subpath.Inside(project, own) {
		v.conceal(own)
	}
	return v, nil
}

// view returns what a command sees, and what it takes to notice a hidden file coming into that.
func (s *Sandbox) view(b bubblewrap, j job, cache string) (view, *exposure, error) {
	project := j.env.Project
	v, err := s.surroundings(j.env.Sandbox, project)
	if err != nil {
		return nil, nil, err
	}
	v.add(cacheDir, "--bind", cache)
	v.share(s.provided(j))
	e := newExposure(j, v.shares())
	covers, err := e.blanks()
	if err != nil {
		return nil, nil, err
	}
	for _, cover := range covers {
		v.add(cover.dest, "--ro-bind", cover.source)
	}
	if j.readsProject() {
		if e.covered, err = s.shield(&j); err != nil {
			return nil, nil, fmt.Errorf("shield the hidden names: %w", err)
		}
		for _, name := range j.hidden.Names {
			e.covered[name] = true
		}
		j.fork.Hidden = withLateNames(j.fork, slices.Sorted(maps.Keys(e.covered)))
	}
	v.fork(j.fork, project)
	if j.fork.ReadOnly {
		v.scratchModules(j.fork, project, b.overlay)
	}
	if err := s.mask(&v, j.fork, project); err != nil {
		return nil, nil, fmt.Errorf("mask the hidden files: %w", err)
	}
	return v, e, v.moveToDisk(j.temp)
}
