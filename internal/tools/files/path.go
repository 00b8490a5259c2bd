package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/subpath"
)

var (
	errOutside  = errors.New("is outside the project")
	errFolder   = errors.New("is a folder")
	errTooLarge = fmt.Errorf("larger than %d MiB", maxLoad>>20)
)

// resolve turns a path as a model writes it into a name in the fork. An empty path is the project.
func resolve(project, path string) (string, error) {
	if strings.HasPrefix(path, "~/") {
		return "", fmt.Errorf("~ is not expanded; use a path inside %s", project)
	}
	if filepath.IsLocal(path) {
		return filepath.ToSlash(filepath.Clean(path)), nil
	}
	full := filepath.Clean(path)
	if !filepath.IsAbs(full) {
		full = filepath.Join(project, full)
	}
	if name, ok := subpath.Of(project, full); ok {
		return name, nil
	}
	// Links are followed only as far as the project. Those inside it are the fork's to follow.
	for end := 1; end <= len(full); end++ {
		if end < len(full) && full[end] != filepath.Separator {
			continue
		}
		target, err := filepath.EvalSymlinks(full[:end])
		if err != nil {
			break
		}
		if name, ok := subpath.Of(project, filepath.Join(target, full[end:])); ok {
			return name, nil
		}
	}
	return "", fmt.Errorf("%s %w; give a relative path, such as %s", path, errOutside, tail(full, filepath.Base(project)))
}

// tail returns what follows a folder of that name in a path, or else the name of the file.
func tail(path, folder string) string {
	if _, rest, found := strings.Cut(filepath.ToSlash(path)+"/", "/"+folder+"/"); found {
		return filepath.Clean(rest)
	}
	if filepath.Ext(path) == "" { // It may be a guess at the project's own folder.
		return "."
	}
	return filepath.Base(path)
}

// A place is a name in the fork, or in a dependency's folder.
type place struct {
	files fs.ReadDirFS
	name  string
	// root is the dependency's folder. It is empty in the fork.
	root string
}

// shown is how a model refers to one of the place's files.
func (p place) shown(name string) string {
	if p.root == "" {
		return name
	}
	return path.Join(p.root, name)
}

func (r reader) locate(env actors.Env, path string) (place, error) {
	name, err := resolve(env.Project, path)
	if errors.Is(err, errOutside) && filepath.IsAbs(path) {
		if root, files, name := r.outside.Dependency(env.Sandbox, path); files != nil {
			return place{files, name, root}, nil
		}
	}
	return place{files: env.Files, name: name}, err
}

// load returns a whole file, unless it is a folder or larger than the limit.
func load(files fs.FS, name string, limit int64) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s %w", name, errFolder)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is %w", name, errTooLarge)
	}
	// The spare byte shows, without a second read, whether the file has grown.
	content := make([]byte, info.Size()+1)
	n, err := io.ReadAtLeast(file, content, max(1, len(content)-1))
	if n == len(content) {
		rest, err := io.ReadAll(file)
		return append(content, rest...), err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return content[:n], err
}
