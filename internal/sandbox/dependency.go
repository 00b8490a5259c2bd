package sandbox

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
)

// Dependency finds a file or folder outside the project that commands can see, such as a library's source. It returns
// the folder that is shown to them, that folder's files, and the name among those. The files are nil if commands
// cannot see the path.
func (s *Sandbox) Dependency(settings config.Sandbox, file string) (root string, files fs.ReadDirFS, name string) {
	if settings.Kind == "container" { // it has its image's, which are not this machine's
		return "", nil, ""
	}
	v, err := s.surroundings(settings, s.cfg.Project)
	if err != nil {
		return "", nil, ""
	}
	file = filepath.Join(resolved(filepath.Dir(file)), filepath.Base(file))
	file = resolved(file)
	for _, m := range v {
		if name, inside := subpath.Of(m.source, file); m.source != "" && inside {
			return m.source, shownFolder{s, m.source, s.index(s.cfg.Project).Scan().Outside}, name
		}
	}
	return "", nil, ""
}

// A shownFolder is one that commands see read-only. Like them, tools do not see the real project or Aetheel's home in it.
type shownFolder struct {
	*Sandbox
	root string
	// linked are the real paths that the project's hidden names link to.
	linked []string
}

func (d shownFolder) conceals(name string) bool {
	full := filepath.Join(d.root, name)
	masked := slices.ContainsFunc(toolchainSettings, func(settings string) bool { return path.Base(settings) == path.Base(name) })
	linked := slices.ContainsFunc(d.linked, func(target string) bool { return subpath.Inside(target, full) && !isSystemProgram(target) })
	return masked || linked || d.policy.Hidden(name) || d.policy.Guarded(name) ||
		subpath.Inside(d.cfg.Project, full) || subpath.Inside(resolved(d.cfg.Home), full)
}

func (d shownFolder) Open(name string) (fs.File, error) {
	target, inside := subpath.Of(d.root, resolved(filepath.Join(d.root, name)))
	if !inside || d.conceals(target) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(filepath.Join(d.root, target)); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	if target == "." { // which may be a single program
		return os.Open(d.root)
	}
	return os.OpenInRoot(d.root, target)
}

func (d shownFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(struct{ fs.FS }{d}, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return d.conceals(path.Join(name, e.Name())) }), err
}
