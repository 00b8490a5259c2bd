package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
)

// A share shows a file or folder of the machine to a command.
type share struct {
	// source has its links resolved.
	source, dest string
	writable     bool
}

func shareAt(path string, writable bool) share { return share{resolved(path), path, writable} }

// parseShare reads "path:ro" or "path:rw". A relative path starts at dir.
func (s *Sandbox) parseShare(entry, dir string) (share, error) {
	path, writable := strings.CutSuffix(entry, ":rw")
	if !writable {
		path = strings.TrimSuffix(entry, ":ro")
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = s.userHome() + path[1:]
	}
	if path = filepath.Clean(path); !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	source, err := filepath.EvalSymlinks(path)
	return share{source, path, writable}, err
}

// existing leaves out the entries that lead nowhere.
func (s *Sandbox) existing(entries []string, dir string) (shares []share) {
	for _, entry := range entries {
		if m, err := s.parseShare(entry, dir); err == nil {
			shares = append(shares, m)
		}
	}
	return shares
}

// exposedTo finds a writable share in which a command could change where m's path leads.
func (m share) exposedTo(others []share) (outer share, found bool) {
	for _, dir := range route(m.dest) {
		if i := slices.IndexFunc(others, func(o share) bool { return o.writable && subpath.Inside(o.source, dir) }); i >= 0 {
			return others[i], true
		}
	}
	return share{}, false
}

// route lists the real folders in which the names of an absolute path are looked up, and those of its links' targets.
func route(path string) (dirs []string) {
	const maxLinks = 255
	dir, names := "/", strings.Split(path, "/")
	for links := 0; len(names) > 0 && links < maxLinks; {
		name := names[0]
		if names = names[1:]; name != "" && name != "." && name != ".." {
			dirs = append(dirs, dir)
		}
		target, err := os.Readlink(filepath.Join(dir, name))
		if err != nil {
			dir = filepath.Join(dir, name)
			continue
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		names, links = append(strings.Split(target, "/"), names...), links+1
	}
	return dirs
}

// mounts resolves those of the settings.
func (s *Sandbox) mounts(settings config.Sandbox, project string) ([]share, error) {
	var shares []share
	others := s.existing(slices.Concat(settings.Mounts, s.cfg.WritableMounts()), project)
	for _, entry := range settings.Mounts {
		if entry == s.cfg.GroupDir(config.GlobalGroup)+":ro" && s.cfg.Group != "" {
			continue // It is provided.
		}
		m, err := s.parseShare(entry, project)
		switch {
		case err != nil:
			return nil, fmt.Errorf("[sandbox] mounts: %q: %w", entry, err)
		case subpath.Inside(project, m.dest) || subpath.Inside(project, m.source):
			return nil, fmt.Errorf("[sandbox] mounts: %q is in the project, which commands see through the fork; remove it", entry)
		case subpath.Inside(resolved(s.cfg.Home), m.source):
			return nil, fmt.Errorf("[sandbox] mounts: %q is in Aetheel's home, which commands never see; remove it", entry)
		}
		if outer, found := m.exposedTo(others); found {
			return nil, fmt.Errorf("[sandbox] mounts: %q is reached through the writable mount %s, where a command could swap it for a link; mount that folder instead", entry, outer.dest)
		}
		shares = append(shares, m)
	}
	if settings.Kind == "container" {
		return shares, s.vet(shares, project)
	}
	return shares, nil
}

// provided is what Aetheel itself shows beside the fork. It may lie in the home.
func (s *Sandbox) provided(j job) []share {
	var shares []share
	if j.env.Host != nil {
		shares = append(shares, share{resolved(j.task.ipc.Dir), ipcDir, true})
	}
	if s.cfg.Group != "" {
		shares = append(shares, shareAt(s.cfg.GroupDir(config.GlobalGroup), false))
	}
	for _, path := range j.fork.Borrowed {
		shares = append(shares, shareAt(path, false))
	}
	for i, path := range slices.Concat(j.Writable, j.ReadOnly) {
		shares = append(shares, share{resolved(path), s.Place(j.env, path), i < len(j.Writable)})
	}
	return shares
}

// Place is where a command finds a path of [Command.ReadOnly] or [Command.Writable]. That is its own, unless the fork
// and its masks are there.
func (s *Sandbox) Place(env actors.Env, path string) string {
	if subpath.Inside(env.Project, path) && s.Risk(env.Sandbox) == "" {
		return ownDir + "/host" + path
	}
	return path
}
