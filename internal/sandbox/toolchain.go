package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/subpath"
)

// A toolchain is a folder that compilers, interpreters or their packages are installed in.
type toolchain struct {
	// variable, if it is set, says where the folder is. Otherwise it is at dir, in the user's home.
	variable, dir string
	// parts are what commands see of the folder, where the rest may hold credentials or the user's own work.
	parts string
}

func toolchains() []toolchain {
	return []toolchain{
		{"GOROOT", "", "."},
		{"GOPATH", "go", "bin pkg/mod pkg/sumdb"},
		{"GOMODCACHE", "", "."},
		{"", "sdk", "."},
		{"NVM_DIR", ".nvm", "."},
		{"VOLTA_HOME", ".volta", "."},
		{"PYENV_ROOT", ".pyenv", "."},
		{"VIRTUAL_ENV", "", "."},
		{"CONDA_PREFIX", "", "."},
		{"CARGO_HOME", ".cargo", "bin registry git"},
		{"RUSTUP_HOME", ".rustup", "."},
		{"RBENV_ROOT", ".rbenv", "."},
		{"JAVA_HOME", "", "."},
		{"ASDF_DATA_DIR", ".asdf", "."},
		{"MISE_DATA_DIR", ".local/share/mise", "."},
		{"", ".local", "bin lib pipx"},
		{"", ".local/share", "uv/python uv/tools pipx pnpm fnm virtualenvs gem/ruby"},
		{"", ".cache", "node/corepack ms-playwright pypoetry/virtualenvs"},
		{"", ".", ".tool-versions .virtualenvs .conda/envs miniconda3 anaconda3 miniforge3 micromamba .sdkman/candidates .m2/repository"},
	}
}

// toolchainSettings may hold a registry's credentials, and are masked.
var toolchainSettings = []string{".condarc", "etc/npmrc"}

// addToolchains shows, read-only, the well-known toolchains and the programs on the PATH.
func (s *Sandbox) addToolchains(v *view, home, project string) {
	paths := append(s.knownToolchains(home), s.pathToolchains(home, project)...)
	slices.Sort(paths)
	shown, userHome, ownHome := strings.Fields(systemDirs), resolved(home), resolved(s.cfg.Home)
	for _, path := range slices.Compact(paths) {
		source, err := filepath.EvalSymlinks(path)
		if err != nil || slices.ContainsFunc(shown, func(dir string) bool { return subpath.Inside(dir, path) && !subpath.Inside(dir, home) }) ||
			subpath.Inside(source, userHome) || subpath.Inside(source, "/tmp") || subpath.Inside(ownHome, source) ||
			subpath.Inside(project, source) || subpath.Inside(project, path) {
			continue
		}
		shown = append(shown, path)
		v.bind("--ro-bind", source, path)
		for _, settings := range toolchainSettings {
			if info, err := os.Lstat(filepath.Join(source, settings)); err == nil && info.Mode().IsRegular() {
				v.add(filepath.Join(path, settings), "--dev-bind", os.DevNull)
			}
		}
	}
}

func (s *Sandbox) knownToolchains(home string) []string {
	var paths []string
	for _, t := range toolchains() {
		var roots []string
		if t.variable != "" {
			roots = filepath.SplitList(s.cfg.Getenv(t.variable))
		}
		if len(roots) == 0 && t.dir != "" {
			roots = []string{filepath.Join(home, t.dir)}
		}
		for _, root := range slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) }) {
			for part := range strings.FieldsSeq(t.parts) {
				paths = append(paths, filepath.Join(root, part))
			}
		}
	}
	return paths
}

// pathToolchains lists the PATH's folders, the programs that they link to, and the installations around both.
func (s *Sandbox) pathToolchains(home, project string) []string {
	var paths []string
	for _, dir := range s.searchPath() {
		dir = filepath.Clean(dir)
		target := resolved(dir)
		if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, target) || subpath.Inside(project, dir) || subpath.Inside(project, target) {
			continue
		}
		paths = append(paths, dir, installation(dir, home), installation(target, home))
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink {
				continue
			}
			program := resolved(filepath.Join(dir, entry.Name()))
			if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				paths = append(paths, program, installation(filepath.Dir(program), home))
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// installation is the folder above bin if that is plainly a toolchain, and not some other work of the user's.
func installation(bin, home string) string {
	prefix := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || prefix == home || prefix == filepath.Join(home, ".local") {
		return ""
	}
	for mark := range strings.FieldsSeq("pkg/tool lib/node_modules lib/rustlib lib/modules lib/pkgconfig pyvenv.cfg conda-meta Cellar") {
		if exists(filepath.Join(prefix, mark)) {
			return prefix
		}
	}
	return ""
}

// projectVenv names the project's Python environment, if it has one in a usual place.
func projectVenv(m actors.Mount) string {
	for _, name := range []string{".venv", "venv"} {
		if isVenv(m, name) {
			return name
		}
	}
	return ""
}

func isVenv(m actors.Mount, name string) bool { return lstat(m, name+"/pyvenv.cfg") != nil }
