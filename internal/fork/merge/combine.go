// Package merge plans three-way merges into a stack of folders, and carries them out all or nothing.
package merge

import (
	"bytes"
	"context"
	"errors"
	"os/exec"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/fork/repo"
)

// Combine lays the change from base to ours on theirs. On a conflict it gives the reason, and returns the text with
// conflict markers, or theirs if there is no text to mark.
func Combine(ctx context.Context, scratch repo.Scratch, base, ours, theirs layer.Version) (result layer.Version, conflict string, err error) {
	switch {
	case ours.Same(theirs) || ours.Same(base):
		return theirs, "", nil
	case theirs.Same(base):
		return ours, "", nil
	case !ours.Exists() || !theirs.Exists():
		return theirs, "deleted on one side and changed on the other", nil
	case !ours.IsFile() || !theirs.IsFile() || base.Exists() && !base.IsFile():
		return theirs, "changed on both sides, and not a regular file", nil
	}
	mode, ok := pick(base.Mode, ours.Mode, theirs.Mode)
	if !ok {
		return theirs, "its mode changed on both sides", nil
	}
	if sum, ok := pick(base.Sum, ours.Sum, theirs.Sum); ok {
		if result = theirs; sum == ours.Sum {
			result = ours
		}
		result.Mode = mode
		return result, "", nil
	}
	var texts [3][]byte
	for i, v := range []layer.Version{base, ours, theirs} {
		if texts[i], err = Text(v); errors.Is(err, ErrBinary) {
			return theirs, "a binary or very large file, changed on both sides", nil
		} else if err != nil {
			return theirs, "", err
		}
	}
	text, clean, err := repo.MergeText(ctx, scratch, texts[0], texts[1], texts[2])
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return theirs, "changed on both sides, and git, which merges text, is not installed", nil
	case clean && doubles(texts[0], texts[1], texts[2], text):
		return theirs, "lines moved on one side, and moved or removed on the other", nil
	case clean || err != nil:
	case base.Exists():
		conflict = "the same lines changed on both sides"
	default:
		conflict = "written on both sides, with no common version"
	}
	return layer.Content(mode, text), conflict, err
}

func pick[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// ErrBinary says that a version cannot be treated as text.
var ErrBinary = errors.New("not text")

const maxText = 64 << 20

// Text reads a version that is text.
func Text(v layer.Version) ([]byte, error) {
	if v.Size > maxText {
		return nil, ErrBinary
	}
	content, err := v.Bytes()
	if err == nil && bytes.IndexByte(content, 0) >= 0 {
		return nil, ErrBinary
	}
	return content, err
}
