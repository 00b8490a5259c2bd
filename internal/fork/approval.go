package fork

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

func (b base) approves(v layer.Version) bool { return b.Approved != nil && b.Approved.Same(v) }

// needsApproval says what the user must agree to before changes merge, if anything.
func (f *Fork) needsApproval(ctx context.Context, changes []change) (string, error) {
	var settings, deleted, reasons []string
	guarded, commanded := f.guarded(), map[string]layer.Version{}
	arrives := map[string]bool{} // by content
	for _, c := range changes {
		arrives[c.ours.Sum] = c.ours.Sum != ""
	}
	for _, c := range changes {
		if c.note.approves(c.ours) || c.base.Sum == "" && c.ours.Sum == "" && !c.note.Unknown {
			continue
		}
		// A link in the place of a parent folder redirects the settings too.
		name := strings.ToLower(c.name) + "/"
		if slices.ContainsFunc(guarded, func(g string) bool { return strings.HasPrefix(name, g) || strings.HasPrefix(g, name) }) ||
			slices.ContainsFunc(settingsNames, func(s string) bool { return strings.Contains(name, "/"+s+"/") }) {
			settings = append(settings, c.name)
		}
		if !c.ours.Exists() && arrives[c.base.Sum] { // It has only moved.
			continue
		}
		if !c.ours.Exists() || c.ours.Sum != c.note.Written && c.ours.Sum != c.base.Sum {
			commanded[c.name] = c.ours
		}
		// What only other forks have made is not the user's to lose.
		if entry, _ := (layer.Stack{f.project.dir}).Find(c.name); !c.ours.Exists() && entry.Info != nil {
			deleted = append(deleted, c.name)
		}
	}
	if len(settings) > 0 {
		reasons = append(reasons, "changes Aetheel's configuration or agent definitions: "+some(settings))
	}
	moved, err := f.movedHead(ctx)
	if err != nil {
		return "", err
	}
	if moved || slices.ContainsFunc(changes, func(c change) bool { return c.note.Moved }) {
		reasons = append(reasons, "moved git's HEAD or stash, which may have reverted uncommitted work: "+some(paths(changes)))
	}
	lost, err := f.losses(ctx, commanded, deleted)
	return strings.Join(append(reasons, lost...), "; "), err
}

// settingsNames are where Aetheel looks for its settings, in the project or in any folder that is used as one.
var settingsNames = []string{"aetheel.toml", ".aetheel", ".aetheel/agents", ".claude/agents"}

// guarded lists where the project's settings are, by name and by where links lead, in lower case with a final slash.
func (f *Fork) guarded() (names []string) {
	view, seen := f.view(), map[string]bool{}
	places := slices.Clone(settingsNames)
	if name, err := filepath.Rel(f.project.dir, f.store.Settings); err == nil && filepath.IsLocal(name) {
		places = append(places, filepath.ToSlash(name))
	}
	for ; len(places) > 0; places = places[1:] {
		names = append(names, strings.ToLower(places[0])+"/")
		resolved, entry, err := view.Resolve(places[0], f.project.dir, anyName)
		if err != nil || seen[resolved] {
			continue
		}
		names, seen[resolved] = append(names, strings.ToLower(resolved)+"/"), true
		if entry.IsDir() && places[0] != ".aetheel" { // which may be a whole home
			_ = view.Walk(resolved, func(name string, entry fs.DirEntry) error { // what cannot be listed defines no agent
				if entry.Type()&fs.ModeSymlink != 0 {
					places = append(places, name)
				}
				return nil
			})
		}
	}
	return names
}

// losses says which of the user's work in a repository would go, with no copy in git. commanded are the versions that
// commands made, and deleted those of their names that remove something of the user's.
func (f *Fork) losses(ctx context.Context, commanded map[string]layer.Version, deleted []string) (reasons []string, err error) {
	if len(commanded) == 0 {
		return nil, nil
	}
	r := repo.Find(ctx, f.project.dir)
	if r == nil {
		return nil, nil
	}
	reverted, err := r.Reverted(ctx, commanded)
	if len(reverted) > 0 {
		reasons = append(reasons, "throws away uncommitted changes: "+some(reverted))
	}
	if err != nil || len(deleted) == 0 {
		return reasons, err
	}
	tracked, err := r.Tracked(ctx)
	if deleted = slices.DeleteFunc(deleted, func(name string) bool { return tracked[name] }); len(deleted) > 0 {
		reasons = append(reasons, "deletes files that git cannot bring back: "+some(deleted))
	}
	return reasons, err
}

// movedHead reports whether the fork's commands have left HEAD or the stash elsewhere than its parent has them.
func (f *Fork) movedHead(ctx context.Context) (bool, error) {
	if !f.layered || !f.view().Owns(".git") {
		return false, nil
	}
	r := repo.Find(ctx, f.project.dir)
	if r == nil {
		return false, nil
	}
	view, remove, err := f.withGit(ctx, r, f.view())
	if err != nil {
		return false, err
	}
	defer remove()
	ours, err := repo.Position(view)
	if err != nil {
		return false, err
	}
	theirs, err := repo.Position(view[1:])
	return ours != theirs, err
}

func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
