package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/config"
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

// mounts resolves those of the settings.
func (s *Sandbox) mounts(settings config.Sandbox, project string) ([]share, error) {
	var shares []share
	for _, entry := range settings.Mounts {
		if entry == s.cfg.GroupDir(config.GlobalGroup)+":ro" && s.cfg.Group != "" {
			continue // It is provided.
		}
		m, err := s.parseShare(entry, project)
		switch {
		case err != nil:
			return nil, fmt.Errorf("[sandbox] mounts: %q: %w", entry, err)
		case inside(project, m.dest) || inside(project, m.source):
			return nil, fmt.Errorf("[sandbox] mounts: %q is in the project, which commands see through the fork; remove it", entry)
		case inside(resolved(s.cfg.Home), m.source):
			return nil, fmt.Errorf("[sandbox] mounts: %q is in Aetheel's home, which commands never see; remove it", entry)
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
	for _, path := range slices.Concat(j.fork.Borrowed, j.ReadOnly) {
		shares = append(shares, shareAt(path, false))
	}
	for _, path := range j.Writable {
		shares = append(shares, shareAt(path, true))
	}
	return shares
}
