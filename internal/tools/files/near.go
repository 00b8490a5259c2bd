package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

const (
	// maxCompared bounds the files that a wrong path is compared with.
	maxCompared  = 100_000
	maxSuggested = 5
)

// A candidate is a file that a wrong path may mean.
type candidate struct {
	name string
	// distance is how far the two differ. From misspelt on, it grows by one for each wrong letter.
	distance int
}

const (
	// respelt paths differ only in letter case, Unicode form, or the kind of their spaces, quotes and slashes.
	respelt = iota
	// shortened paths leave out the first folders, or add some that lie outside the project.
	shortened
	// moved files have the right name in another folder.
	moved
	misspelt
)

// isWrongPath reports whether an error says that a path leads nowhere that tools can go.
func isWrongPath(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errOutside)
}

// spelling is the same for all the ways in which a model may respell a path.
func spelling(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = text.Plain(norm.NFC.String(name))
	}
	return strings.ToLower(name)
}

// entryKinds says what a path may have been meant to name.
type entryKinds bool

const (
	filesOnly   entryKinds = false
	withFolders entryKinds = true
)

// candidates returns the files that a wrong path may mean, the likeliest first.
func candidates(ctx context.Context, env actors.Env, wrong string, among entryKinds) (found []candidate) {
	wrong = strings.ReplaceAll(strings.Trim(wrong, " \t\n\"'`@"), `\`, "/")
	if name, err := resolve(env.Project, wrong); err == nil {
		wrong = name
	}
	wrong = spelling(wrong)
	base := path.Base(wrong)
	if len(base) > 255 {
		return nil
	}
	compared := 0
	w := walker{files: env.Files, folders: among == withFolders, visit: func(name string, _ fs.FileMode) bool {
		if distance, near := compare(wrong, base, spelling(name)); near {
			found = append(found, candidate{name, distance})
		}
		compared++
		return compared < maxCompared
	}}
	_ = w.walk(ctx, ".") // whatever was found is still worth suggesting
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Or(a.distance-b.distance, sharedFolders(wrong, b.name)-sharedFolders(wrong, a.name))
	})
	return found
}

func compare(wrong, wrongBase, name string) (distance int, near bool) {
	base := path.Base(name)
	switch {
	case name == wrong:
		return respelt, true
	case strings.HasSuffix(name, "/"+wrong), path.IsAbs(wrong) && strings.HasSuffix(wrong, "/"+name):
		return shortened, true
	case base == wrongBase:
		return moved, true
	case stem(base) == stem(wrongBase) && stem(base) != "":
		return misspelt, true
	}
	most := min(len(wrongBase)/3, 2)
	if max(len(base)-len(wrongBase), len(wrongBase)-len(base)) > most {
		return 0, false
	}
	edits := levenshtein.ComputeDistance(base, wrongBase)
	return misspelt + edits, edits <= most
}

func stem(base string) string { return strings.TrimSuffix(base, path.Ext(base)) }

func sharedFolders(a, b string) (n int) {
	for folder := range strings.SplitSeq(path.Dir(a), "/") {
		if strings.Contains("/"+b, "/"+folder+"/") {
			n++
		}
	}
	return n
}

// suggest adds to the error about a wrong path the files that it may mean.
func suggest(wrong string, err error, found []candidate) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: %w", wrong, fs.ErrNotExist)
	}
	if len(found) == 0 && errors.Is(err, errOutside) {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("%w. Glob finds files by name", err)
	}
	return fmt.Errorf("%w. %s", err, didYouMean(found))
}

func didYouMean(found []candidate) string {
	var names []string
	for _, c := range found[:min(len(found), maxSuggested)] {
		names = append(names, c.name)
	}
	return "Did you mean " + strings.Join(names, " or ") + "?"
}

// meant returns the one file that a wrong path means, if it is within a distance. Otherwise it returns err, with
// suggestions. The rules were applied to the wrong path, so they are applied again to the call with the right one.
func meant[Args any](ctx context.Context, env actors.Env, tool, wrong string, err error, within int, corrected func(name string) Args) (string, error) {
	found := candidates(ctx, env, wrong, filesOnly)
	if isElsewhere(wrong, err) || len(found) == 0 || found[0].distance > within || len(found) > 1 && found[1].distance == found[0].distance {
		return "", suggest(wrong, err, found)
	}
	name := found[0].name
	if env.Host == nil {
		return name, nil
	}
	args, _ := json.Marshal(corrected(name)) // plain data
	return name, env.Host.Permit(ctx, rand.Text(), tool, args, "")
}

// isElsewhere reports whether a path outside the project may name a real file, and not be made up like /path/to/a.go.
// Only its first folder is looked at, so that the answer tells nothing of the user's files.
func isElsewhere(wrong string, err error) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(wrong, "/"), "/")
	_, missing := os.Lstat("/" + top)
	return errors.Is(err, errOutside) && missing == nil
}

// tookFor tells a model which file was used in place of the one that it named.
func tookFor(wrong, name string) string {
	return fmt.Sprintf("[There is no %s, so this is %s.]\n", wrong, name)
}
