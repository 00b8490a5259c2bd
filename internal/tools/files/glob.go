package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/aetheel/aetheel/actors"
)

// maxBraces bounds the groups of alternatives in a pattern, since each multiplies the cost of a match.
const maxBraces = 6

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func checkGlob(pattern string) error {
	switch {
	case pattern == "":
		return errors.New("pattern is required")
	case !doublestar.ValidatePattern(pattern):
		return fmt.Errorf("%q is not a valid pattern; escape a literal [ or { with a backslash", pattern)
	case strings.Count(pattern, "{") > maxBraces:
		return fmt.Errorf("a pattern can have at most %d {a,b} groups", maxBraces)
	}
	return nil
}

func (r reader) glob(ctx context.Context, env actors.Env, args globArgs) (string, error) {
	if err := checkGlob(args.Pattern); err != nil {
		return "", err
	}
	base, pattern := doublestar.SplitPattern(args.Pattern)
	if pattern == "" || !strings.Contains(args.Pattern, "/") {
		pattern = path.Join("**", pattern)
	}
	if !filepath.IsAbs(base) {
		base = filepath.Join(args.Path, base)
	}
	at, err := r.locate(env, base)
	if err != nil {
		return "", err
	}
	// What nearly matches is gathered in the same walk: in another letter case, at another depth, with brackets that are
	// part of a name, as in app/[id], or as the contents of a folder that matches.
	loose := "**/" + spelling(pattern)
	literal := strings.NewReplacer("[", `\[`, "]", `\]`).Replace(loose)
	var found, near listing
	prefix := child(at.name, "")
	w := walker{files: at.files, visit: func(name string, _ fs.FileMode) bool {
		inner := strings.TrimPrefix(name, prefix)
		if doublestar.MatchUnvalidated(pattern, inner) {
			return found.add(at.shown(name))
		}
		if len(found.lines) == 0 && !near.cut && matchesAny(spelling(inner), loose, literal, loose+"/**") {
			near.add(at.shown(name))
		}
		return true
	}}
	switch err := w.walk(ctx, at.name); {
	case errors.Is(err, fs.ErrNotExist) && at.root == "":
		return "", missingRoot(ctx, env, at.name)
	case err != nil:
		return "", err
	case len(found.lines) == 0 && len(near.lines) > 0:
		return "[Nothing matches exactly, but these nearly do.]\n" + near.report(w.unread), nil
	case len(found.lines) == 0 && at.root == "" && !strings.ContainsAny(args.Pattern, "*?[{"):
		if like := candidates(ctx, env, path.Join(args.Path, args.Pattern), withFolders); like != nil {
			return noMatches + " " + didYouMean(like), nil
		}
		return found.report(w.unread) + " Glob matches the names of files; Grep searches their text.", nil
	}
	return found.report(w.unread), nil
}

func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

// missingRoot says that a search's file or folder does not exist, and what it may mean.
func missingRoot(ctx context.Context, env actors.Env, name string) error {
	return suggest(name, fs.ErrNotExist, candidates(ctx, env, name, withFolders))
}
