// Package hidden finds a project's hidden files, and the files and folders that hidden names link to.
package hidden

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/subpath"
)

// An Index remembers a project's folders, so that a scan lists only those that have changed. It passes over .git,
// node_modules and Python environments, whose links lead to programs. It is safe for concurrent use.
type Index struct {
	dir   string
	hides func(name string) bool
	last  atomic.Pointer[Scan]

	mu      sync.Mutex
	folders map[string]folder
}

// NewIndex reads nothing yet. hides is given slash paths relative to dir.
func NewIndex(dir string, hides func(name string) bool) *Index {
	return &Index{dir: dir, hides: hides}
}

// A Scan is how a project stood at one time. Its names are slash paths relative to the project.
type Scan struct {
	// Folders are those that tools may see, the shallowest first.
	Folders []string
	// Names are the hidden files and folders, with those that are hidden because a hidden name links to them.
	Names []string
	// Outside are the real paths beyond the project that hidden names link to.
	Outside []string
	// linked holds the names in the project that hidden names link to, in lower case.
	linked  map[string]bool
	expires time.Time
}

// IsLinked reports whether a hidden name links to name itself. It is false for a nil Scan.
func (s *Scan) IsLinked(name string) bool {
	return s != nil && len(s.linked) > 0 && s.linked[strings.ToLower(name)]
}

// Last returns the latest scan, or nil if there has been none.
func (x *Index) Last() *Scan { return x.last.Load() }

// Recent is for callers that ask thousands of times a second. It scans again unless that would take more than about a
// tenth of the time, which makes the result a millisecond old in a small project, and under a second in a huge one.
func (x *Index) Recent() *Scan {
	x.mu.Lock()
	defer x.mu.Unlock()
	if last := x.Last(); last != nil && time.Now().Before(last.expires) {
		return last
	}
	return x.scan()
}

// Scan looks the project over now. Folders that cannot be read count as empty, as they do for tools.
func (x *Index) Scan() *Scan {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.scan()
}

func (x *Index) scan() *Scan {
	began := time.Now()
	scan := &Scan{linked: map[string]bool{}}
	folders := make(map[string]folder, len(x.folders))
	var links []string
	hidden := map[string]bool{}
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		f := x.list(dir)
		folders[dir] = f
		queue = append(queue, f.folders...)
		links = append(links, f.links...)
		if len(hidden) > 0 && Covers(hidden, dir) {
			continue
		}
		scan.Folders = append(scan.Folders, dir)
		scan.Names = append(scan.Names, f.hidden...)
		for _, name := range f.hidden {
			hidden[name] = true
		}
	}
	x.follow(links, hidden, scan)
	x.folders = folders
	scan.expires = time.Now().Add(min(10*time.Since(began), time.Second))
	x.last.Store(scan)
	return scan
}

// Covers reports whether names holds name, or a folder above it.
func Covers(names map[string]bool, name string) bool {
	for parent := range layer.Parents(name) {
		if names[parent] {
			return true
		}
	}
	return names[name]
}

// follow adds the targets of the hidden links. A folder that is hidden in this way may hold further links.
func (x *Index) follow(links []string, hidden map[string]bool, scan *Scan) {
	for {
		i := slices.IndexFunc(links, func(link string) bool { return Covers(hidden, link) })
		if i < 0 {
			return
		}
		project := realPath(x.dir)
		target := realPath(filepath.Join(project, links[i]))
		links = slices.Delete(links, i, i+1)
		switch name, inside := subpath.Of(project, target); {
		case subpath.Inside(target, project), isVenv(target): // Hiding these would leave nothing to work with.
		case !inside:
			scan.Outside = append(scan.Outside, target)
		case !Covers(hidden, name):
			hidden[name] = true
			scan.linked[strings.ToLower(name)] = true
			if _, err := os.Lstat(target); err == nil {
				scan.Names = append(scan.Names, name)
			}
		}
	}
}

// realPath follows the links in a path, even to a file that is yet to be made.
func realPath(file string) string {
	const maxLinks = 40
	for range maxLinks {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			return resolved
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(file))
		if err != nil {
			return file
		}
		target, err := os.Readlink(file)
		switch {
		case err != nil:
			return filepath.Join(dir, filepath.Base(file))
		case filepath.IsAbs(target):
			file = target
		default:
			file = filepath.Join(dir, target)
		}
	}
	return file
}

func isVenv(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil
}

// A folder is what matters of one listing.
type folder struct {
	// info is nil if the folder had only just changed, when a further change might leave its time as it is.
	info                   fs.FileInfo
	folders, links, hidden []string
}

func (x *Index) list(dir string) folder {
	full := filepath.Join(x.dir, dir)
	info, err := os.Stat(full)
	if err != nil {
		return folder{}
	}
	if known := x.folders[dir]; os.SameFile(known.info, info) && layer.Changed(known.info).Equal(layer.Changed(info)) {
		return known
	}
	var f folder
	const coarsestClock = 2 * time.Second
	if time.Since(layer.Changed(info)) > coarsestClock {
		f.info = info
	}
	entries, _ := os.ReadDir(full)
	if dir != "." && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "pyvenv.cfg" }) {
		return f
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if x.hides(name) {
			f.hidden = append(f.hidden, name)
		}
		switch {
		case entry.Type()&fs.ModeSymlink != 0:
			f.links = append(f.links, name)
		case entry.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules":
			f.folders = append(f.folders, name)
		}
	}
	return f
}
