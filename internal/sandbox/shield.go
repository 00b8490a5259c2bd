package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/hidden"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// usualNames are the hidden files that a user is likeliest to make. The first few are as likely in a subfolder.
const (
	usualNames = `.env .env.local .envrc .env.development .env.development.local .env.production .env.production.local
		.env.staging .env.test .env.test.local .dev.vars .npmrc .netrc .pypirc credentials.json`
	usualInSubfolders = 3
	// maxShielded bounds the folders that get the usual names, and the hidden files that get an editor's.
	maxShielded = 64
)

// readsProject reports whether a command has the user's own folder as a layer, and so sees new files appear there.
func (j job) readsProject() bool { return lowerLayers(j.fork)[0] == j.env.Project }

// shield lays a layer directly on the project, and returns the names that it covers. Whatever the user puts
// under one of those later, the command finds what the layer has: for a usual name that is not in use, a whiteout.
func (s *Sandbox) shield(j *job) (covered map[string]bool, err error) {
	covered = map[string]bool{}
	dir := filepath.Join(j.temp, "shield")
	whiteout := filepath.Join(j.temp, "whiteout")
	if err := errors.Join(os.Mkdir(dir, 0o700), makeWhiteout(whiteout)); err != nil {
		return nil, err
	}
	modes := map[string]fs.FileMode{}
	names := slices.Concat(j.hidden.Names, s.likelyNames(*j))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !noteModes(modes, j.env.Project, name) || hidden.Covers(covered, name) {
			continue
		}
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o700); err != nil {
			return nil, err
		}
		if err := standIn(filepath.Join(j.env.Project, name), filepath.Join(dir, name), whiteout); err != nil {
			return nil, err
		}
		covered[name] = true
	}
	// An overlay shows the mode of the topmost folder.
	for folder, mode := range modes {
		if err := os.Chmod(filepath.Join(dir, folder), mode); err != nil {
			return nil, err
		}
	}
	j.fork.Layers = slices.Insert(slices.Clone(lowerLayers(j.fork)), 1, dir)
	j.fork.Dir = ""
	return covered, nil
}

// standIn makes what the shield has in place of one of the project's names. Git sees no change in a link or a file.
func standIn(original, file, whiteout string) error {
	if target, err := os.Readlink(original); err == nil {
		return os.Symlink(target, file)
	}
	info, err := os.Lstat(original)
	switch {
	case err == nil && info.IsDir(): // Its mask stays in place, as long as the name is a folder.
		return os.Mkdir(file, 0o755)
	case err == nil && info.Mode().IsRegular():
		return errors.Join(os.WriteFile(file, nil, info.Mode().Perm()|0o600), os.Truncate(file, info.Size()))
	}
	return os.Link(whiteout, file)
}

// noteModes records the modes of the project's folders that lead to name. It is false if one has gone, or is closed.
func noteModes(modes map[string]fs.FileMode, project, name string) bool {
	for _, folder := range append(slices.Collect(layer.Parents(name)), ".") {
		if _, noted := modes[folder]; noted {
			continue
		}
		info, err := os.Stat(filepath.Join(project, folder))
		if err != nil || !info.IsDir() || info.Mode()&0o500 != 0o500 {
			return false
		}
		modes[folder] = info.Mode()
	}
	return true
}

// likelyNames lists the usual hidden names in the shallowest folders, and what editors make beside a hidden file.
func (s *Sandbox) likelyNames(j job) []string {
	usual := strings.Fields(usualNames)
	names := slices.Clone(usual)
	for _, folder := range j.hidden.Folders[:min(len(j.hidden.Folders), maxShielded)] {
		for _, base := range usual[:usualInSubfolders] {
			names = append(names, path.Join(folder, base))
		}
	}
	for _, name := range append([]string{".env"}, j.hidden.Names[:min(len(j.hidden.Names), maxShielded)]...) {
		dir, base := path.Split(name)
		for form := range strings.FieldsSeq("*~ #*# .#* *.swp *.swx .*.swp .*.swx *.tmp *.bak *___jb_tmp___ *___jb_old___") {
			names = append(names, dir+strings.Replace(form, "*", base, 1))
		}
	}
	slices.Sort(names)
	const maxName = 255
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return len(path.Base(name)) > maxName || !s.policy.Hidden(name) })
}
