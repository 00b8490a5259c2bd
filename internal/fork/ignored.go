package fork

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// byproducts returns the names whose changes stay out of a merge: what commands made and git ignores, unless it may
// hold a deleted file, and what they deleted from an ignored folder that they filled again.
func (f *Fork) byproducts(ctx context.Context, entries map[string]layer.Entry) (map[string]bool, error) {
	made, gone, asked := map[string]layer.Entry{}, map[string]base{}, map[string]bool{}
	for name, entry := range entries {
		switch note, _ := f.bases.Get(name); {
		case entry.Info != nil && !note.Wanted:
			made[name], asked[name] = entry, entry.IsDir()
		case entry.Info == nil && (note.Exists() || note.Unknown):
			gone[name], asked[name] = note, note.Mode.IsDir()
		}
	}
	if len(made) == 0 {
		return nil, nil
	}
	for name := range made {
		for parent := range layer.Parents(name) {
			asked[parent] = true
		}
	}
	ignored, err := repo.Ignored(ctx, f.store.inScratch, repo.Find(ctx, f.project.dir), f.view(), asked)
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	origins, err := moves(made, gone, ignored)
	rebuilt := map[string]bool{}
	for name, entry := range made {
		if ignored[name] && origins[name] == "" && !entry.IsDir() {
			for parent := range layer.Parents(name) {
				rebuilt[parent] = ignored[parent]
			}
		}
	}
	left := map[string]bool{}
	for name := range gone {
		left[name] = ignored[name] && anyParent(name, func(parent string) bool { return rebuilt[parent] })
	}
	vanished := vanishedFiles(gone, origins, ignored)
	for name, entry := range made {
		left[name] = ignored[name] && (origins[name] == "" || left[origins[name]])
		if note, _ := f.bases.Get(name); left[name] && !entry.IsDir() {
			// An archive, such as data.csv.gz or backup.tgz, must land if what went into it is deleted.
			isNamesake := vanished[stem(name)] || slices.Contains(f.record.Packed, stem(name))
			isLoose := len(vanished) > 0 && !note.Exists() && !ignored[path.Dir(name)] && f.isFree(name)
			left[name] = !isNamesake && !isLoose
		}
	}
	return left, err
}

func (f *Fork) isFree(name string) bool {
	theirs, err := f.destination().Find(name)
	return err == nil && theirs.Info == nil
}

// vanishedFiles returns the stems of the deleted files and folders that have not arrived anywhere as they were.
func vanishedFiles(gone map[string]base, origins map[string]string, ignored map[string]bool) map[string]bool {
	moved, vanished := map[string]bool{}, map[string]bool{}
	for _, origin := range origins {
		moved[origin] = true
	}
	for name, note := range gone {
		if note.Size == 0 && !note.Unknown || moved[name] || ignored[name] && ignored[path.Dir(name)] {
			continue
		}
		vanished[stem(name)] = true
		for parent := range layer.Parents(name) {
			if _, deleted := gone[parent]; deleted {
				vanished[stem(parent)] = true
			}
		}
	}
	return vanished
}

// stem is a file's own name up to its first extension.
func stem(name string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "."), ".")
	return first
}

// movedOutOfReach returns the deleted files that a command seems to have moved to a name that cannot merge, such as
// a hidden one. Their deletion must not merge either. unmergeable says which of those names exist.
func (f *Fork) movedOutOfReach(entries map[string]layer.Entry, unmergeable map[string]bool) (map[string]bool, error) {
	sums, stems := map[string]bool{}, map[string]bool{}
	note := func(name string) error {
		v, err := f.view()[:1].Version(name)
		sums[v.Sum], stems[stem(name)] = true, true
		return err
	}
	for name, exists := range unmergeable {
		if !exists || layer.IsGit(name) {
			continue
		}
		err := f.view()[:1].Walk(name, func(inner string, _ fs.DirEntry) error { return note(inner) })
		if err := errors.Join(err, note(name)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	stranded := map[string]bool{}
	for name, entry := range entries {
		if was, _ := f.bases.Get(name); entry.Info == nil && was.Size > 0 && (sums[was.Sum] || stems[stem(name)]) {
			stranded[name] = true
		}
	}
	return stranded, nil
}

// moves maps new names to the deleted ones that they came from. A file is recognised by its content, and then stands
// for the others in a folder that moved with it, changed since or not.
func moves(made map[string]layer.Entry, gone map[string]base, ignored map[string]bool) (map[string]string, error) {
	sizes, sums := map[int64]bool{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if note := gone[name]; note.Size > 0 {
			sizes[note.Size], sums[note.Sum] = true, append(sums[note.Sum], name)
		}
	}
	// A deleted file has gone to one place. If one that merges anyway will do, the ignored ones are copies.
	var plain, others []string
	for _, name := range slices.Sorted(maps.Keys(made)) {
		if ignored[name] {
			others = append(others, name)
		} else {
			plain = append(plain, name)
		}
	}
	origins, folders := map[string]string{}, map[string]string{}
	for _, name := range append(plain, others...) {
		if entry := made[name]; entry.IsDir() || !sizes[entry.Info.Size()] {
			continue
		}
		v, err := made[name].Version()
		if err != nil {
			return nil, err
		}
		alike := sums[v.Sum]
		if len(alike) == 0 {
			continue
		}
		i := max(0, slices.IndexFunc(alike, func(old string) bool { return path.Base(old) == path.Base(name) }))
		origins[name] = alike[i]
		for from, to := alike[i], name; path.Base(from) == path.Base(to) && from != "."; {
			from, to = path.Dir(from), path.Dir(to)
			folders[to] = from
		}
		sums[v.Sum] = slices.Delete(alike, i, i+1)
	}
	for name := range made {
		for to := range layer.Parents(name) {
			from, moved := folders[to]
			old := path.Join(from, strings.TrimPrefix(name, to))
			if _, deleted := gone[old]; moved && deleted {
				origins[name] = old
			}
		}
	}
	return origins, nil
}
