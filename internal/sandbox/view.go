package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/subpath"
)

// A view is the file system that a command sees.
type view []mount

type mount struct {
	// options are bwrap's, without the destination.
	options []string
	dest    string
	// source is the real path of what a mount shows of the host, if it may hold what must be concealed.
	source string
}

// systemDirs hold programs and libraries.
const systemDirs = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store"

// systemSettings is what programs need of /etc. The rest stays out: root could read the machine's keys there.
const systemSettings = `alternatives ld.so.* ld-musl* passwd group nsswitch.conf hosts resolv.conf protocols services localtime
	os-release mime.types fonts terminfo ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs
	pki/tls/cert.pem crypto-policies java* maven/m2.conf maven/logging python3* perl php R`

func systemView() view {
	var v view
	for dir := range strings.FieldsSeq(systemDirs) {
		if target, err := os.Readlink(dir); err == nil {
			v.add(dir, "--symlink", target)
		} else if exists(dir) {
			v.bind("--ro-bind", dir, dir)
		}
	}
	for pattern := range strings.FieldsSeq(systemSettings) {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			v.add(path, "--ro-bind-try", path)
		}
	}
	v.add("/proc", "--proc")
	v.add("/dev", "--dev")
	v.empty("/dev/shm")
	v.empty("/tmp")
	v.empty("/var/tmp")
	return v
}

func (v *view) add(dest string, options ...string) {
	*v = append(*v, mount{options: options, dest: dest})
}

func (v *view) empty(dest string) { v.add(dest, "--tmpfs") }

// moveToDisk gives each empty folder, and each overlay whose writes are thrown away, a place under dir instead of in RAM.
func (v view) moveToDisk(dir string) error {
	for i, m := range v {
		place, last := filepath.Join(dir, strconv.Itoa(i)), len(m.options)-1
		var err error
		switch m.options[last] {
		case "--tmpfs":
			v[i].options = []string{"--bind", place}
			err = os.Mkdir(place, 0o700)
		case "--tmp-overlay":
			v[i].options = slices.Concat(m.options[:last], []string{"--overlay", place, place + "-work"})
			err = errors.Join(os.Mkdir(place, 0o700), os.Mkdir(place+"-work", 0o700))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shares lists what the view shows of the machine's own files.
func (v view) shares() []share {
	var shares []share
	for _, m := range v {
		if m.source != "" {
			shares = append(shares, share{source: m.source, dest: m.dest})
		} else if m.options[0] == "--ro-bind-try" {
			shares = append(shares, shareAt(m.dest, false))
		}
	}
	return shares
}

func (v *view) bind(option, source, dest string) {
	*v = append(*v, mount{options: []string{option, source}, dest: dest, source: source})
}

func (v *view) share(shares []share) {
	for _, s := range shares {
		if s.writable {
			v.bind("--bind", s.source, s.dest)
		} else {
			v.bind("--ro-bind", s.source, s.dest)
		}
	}
}

// conceal covers a folder wherever a mount would show it.
func (v *view) conceal(dir string) {
	for _, m := range *v {
		if m.source != "" && subpath.Inside(m.source, dir) {
			v.empty(filepath.Join(m.dest, strings.TrimPrefix(dir, m.source)))
		}
	}
}

// arguments mounts each folder before what lies in it. At one place, the mount added last is on top.
func (v view) arguments() []string {
	var args []string
	for _, m := range slices.SortedStableFunc(slices.Values(v), func(a, b mount) int { return cmp.Compare(a.dest, b.dest) }) {
		args = append(append(args, m.options...), m.dest)
	}
	return args
}

func (v *view) fork(m actors.Mount, project string) {
	switch layers := layersOf(m); {
	case m.Dir == "" && !m.ReadOnly:
		v.add(project, append(overlaySources(m.Layers), "--overlay", m.Upper, m.Work)...)
	case len(layers) > 1:
		v.add(project, append(overlaySources(layers), "--ro-overlay")...)
	case m.ReadOnly:
		v.add(project, "--ro-bind", layers[0])
	default:
		v.add(project, "--bind", m.Dir)
	}
}

// scratchModules throws away writes to node_modules instead of refusing them: test runners fail if they cannot write there.
func (v *view) scratchModules(m actors.Mount, project string, overlay bool) {
	const name = "node_modules"
	var dirs []string
	for _, layer := range layersOf(m) {
		if info, err := os.Lstat(filepath.Join(layer, name)); err == nil && info.IsDir() {
			dirs = append(dirs, filepath.Join(layer, name))
		} else if err == nil {
			dirs = nil
		}
	}
	switch dest := filepath.Join(project, name); {
	case len(dirs) == 0:
	case overlay:
		v.add(dest, append(overlaySources(dirs), "--tmp-overlay")...)
	case m.Dir != project: // A copy, from which a read-only fork takes nothing back.
		v.add(dest, "--bind", dirs[0])
	}
}

func overlaySources(dirs []string) []string {
	var options []string
	for _, dir := range dirs {
		options = append(options, "--overlay-src", dir)
	}
	return options
}

// layersOf lists the folders that make up a fork, bottom first.
func layersOf(m actors.Mount) []string {
	if m.Upper != "" {
		return append(slices.Clip(m.Layers), m.Upper)
	}
	return lowerLayers(m)
}

// lowerLayers leaves out an overlay's writable folder.
func lowerLayers(m actors.Mount) []string {
	if m.Dir != "" {
		return []string{m.Dir}
	}
	return m.Layers
}

// lstat describes a name as the topmost layer that has it does. It is nil if none has.
func lstat(m actors.Mount, name string) fs.FileInfo {
	for _, layer := range slices.Backward(layersOf(m)) {
		if info, err := os.Lstat(filepath.Join(layer, name)); err == nil {
			return info
		}
	}
	return nil
}

// resolved follows symbolic links, if the path exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
