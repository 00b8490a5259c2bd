package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/aetheel/aetheel/actors"
)

// maxBraces bounds the groups of alternatives in a pattern, since each multiplies the cost of a match.
const maxBraces = 6

type searchArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func glob(ctx context.Context, env actors.Env, args searchArgs) (string, error) {
	switch {
	case args.Pattern == "":
		return "", errors.New("pattern is required")
	case !doublestar.ValidatePattern(args.Pattern):
		return "", fmt.Errorf("%q is not a valid pattern; escape a literal [ or { with a backslash", args.Pattern)
	case strings.Count(args.Pattern, "{") > maxBraces:
		return "", fmt.Errorf("a pattern can have at most %d {a,b} groups", maxBraces)
	}
	base, pattern := doublestar.SplitPattern(args.Pattern)
	if pattern == "" || !strings.Contains(args.Pattern, "/") {
		pattern = path.Join("**", pattern)
	}
	if !filepath.IsAbs(base) {
		base = filepath.Join(args.Path, base)
	}
	root, err := resolve(env.Project, base)
	if err != nil {
		return "", err
	}
	var found listing
	prefix := child(root, "")
	w := walker{files: env.Files, visit: func(name string, _ fs.FileMode) bool {
		return !doublestar.MatchUnvalidated(pattern, strings.TrimPrefix(name, prefix)) || found.add(name)
	}}
	if err := w.walk(ctx, root); err != nil {
		return "", err
	}
	return found.report(w.unread), nil
}
