package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/subpath"
)

// index returns the one index of a project's hidden files.
func (s *Sandbox) index(project string) *hidden.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.indexes[project] == nil {
		s.indexes[project] = hidden.NewIndex(project, s.policy.Hidden)
	}
	return s.indexes[project]
}

// A linked file or folder lies outside the project, is the target of a hidden name, and would be shown by a mount.
type linked struct {
	// source is its real path, and dest is where a command would find it.
	source, dest string
	info         fs.FileInfo
}

// linkedIn finds what shares would show of the targets of hidden names.
func linkedIn(shares []share, scan *hidden.Scan) []linked {
	var found []linked
	for _, target := range scan.Outside {
		for _, m := range shares {
			l := linked{source: m.source, dest: m.dest}
			if name, inside := subpath.Of(m.source, target); inside {
				l = linked{source: target, dest: filepath.Join(m.dest, name)}
			} else if !subpath.Inside(target, m.source) {
				continue
			}
			info, err := os.Stat(l.source)
			if err == nil && (info.IsDir() || info.Mode().IsRegular()) && !isSystemProgram(target) {
				l.info = info
				found = append(found, l)
			}
		}
	}
	return found
}

// isSystemProgram reports whether a path is one of the system's programs or folders. They hold no secret, and commands
// need them even if a denied folder links to one.
func isSystemProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o001 != 0 &&
		slices.ContainsFunc(strings.Fields(systemDirs), func(dir string) bool { return subpath.Inside(dir, path) })
}

// blanks returns the read-only shares that cover the linked files and folders.
func (e *exposure) blanks() ([]share, error) {
	found := e.masked
	if len(found) == 0 {
		return nil, nil
	}
	dir := resolved(e.task.dir)
	folder, file := filepath.Join(dir, "blank-folder"), filepath.Join(dir, "blank-file")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	var covers []share
	for _, l := range found {
		if slices.ContainsFunc(found, func(outer linked) bool { return outer.dest != l.dest && subpath.Inside(outer.dest, l.dest) }) {
			continue
		}
		if l.info.IsDir() {
			covers = append(covers, share{source: folder, dest: l.dest})
		} else {
			covers = append(covers, share{source: file, dest: l.dest})
		}
	}
	return covers, os.WriteFile(file, nil, 0o600)
}
