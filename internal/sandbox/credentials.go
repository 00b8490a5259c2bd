package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
)

// cleanGit returns the fork as it is without the credentials in git's files. They are replaced and not masked, since
// git writes to them: by one more layer, which remove takes away, or where there are no layers, in the fork's copy.
func (s *Sandbox) cleanGit(m actors.Mount, project string, overlay bool) (clean actors.Mount, remove func(), err error) {
	remove = func() {}
	files, err := s.cleanedFiles(m)
	switch {
	case err != nil || len(files) == 0:
		return m, remove, err
	case m.Dir != "" && m.Dir != project && (!overlay || !m.ReadOnly):
		return m, remove, replace(m.Dir, files)
	}
	dir, err := s.scratch()
	if err != nil {
		return m, remove, err
	}
	m.Dir, m.Layers = "", append(slices.Clip(lowerLayers(m)), dir)
	return m, func() { _ = os.RemoveAll(dir) }, replace(dir, files)
}

// cleanedFiles holds the new content of each guarded file that has a credential, in any repository in the fork.
// The upper layer needs no search: commands wrote it, and they saw none.
func (s *Sandbox) cleanedFiles(m actors.Mount) (map[string][]byte, error) {
	files := map[string][]byte{}
	for i, layer := range lowerLayers(m) {
		err := fs.WalkDir(os.DirFS(layer), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return unlessUnreadable(err)
			case entry.IsDir() && (entry.Name() == "node_modules" || strings.HasSuffix("/"+name, "/.git/objects")):
				return fs.SkipDir
			case i > 0 && !entry.IsDir(): // It covers what the layers below have here.
				maps.DeleteFunc(files, func(below string, _ []byte) bool { return strings.HasPrefix(below+"/", name+"/") })
			}
			if !entry.Type().IsRegular() || !s.policy.Guarded(name) {
				return nil
			}
			content, err := readIn(layer, name)
			if clean := withoutCredentials(name, content); !bytes.Equal(clean, content) {
				files[name] = clean
			}
			return unlessUnreadable(err)
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// unlessUnreadable drops the errors that a command would meet too.
func unlessUnreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func readIn(dir, name string) ([]byte, error) {
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func replace(dir string, files map[string][]byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name), root.WriteFile(name, content, 0o644))
	}
	return err
}
