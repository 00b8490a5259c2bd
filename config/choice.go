package config

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Strategy says how a task sees its parent's files.
type Strategy string

// The fork strategies.
const (
	ReadOnly    Strategy = "read_only"
	CopyOnWrite Strategy = "copy_on_write"
	FullCopy    Strategy = "full_copy"
	NamedBranch Strategy = "named_branch"
)

// UnmarshalText accepts a strategy's name in any spelling, or nothing.
func (s *Strategy) UnmarshalText(text []byte) error {
	return choose(s, string(text), ReadOnly, CopyOnWrite, FullCopy, NamedBranch)
}

// Integration says what a parent gets of a task's result.
type Integration string

// The integrations.
const (
	Append    Integration = "append"
	Summarize Integration = "summarize"
	FileWrite Integration = "file_write"
	Surface   Integration = "surface"
	Silent    Integration = "silent"
)

// UnmarshalText accepts an integration's name in any spelling, or nothing.
func (i *Integration) UnmarshalText(text []byte) error {
	return choose(i, string(text), Append, Summarize, FileWrite, Surface, Silent)
}

// choose sets *to to the choice that text spells, and leaves it alone if text is empty.
func choose[T ~string](to *T, text string, choices ...T) error {
	if text == "" {
		return nil
	}
	for _, c := range choices {
		if fold(string(c)) == fold(text) {
			*to = c
			return nil
		}
	}
	return fmt.Errorf("%q is not one of %q", text, choices)
}

// fold makes "max_turns", "maxTurns" and "Max turns" the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// nearest returns the candidate that takes the fewest edits to reach.
func nearest(word string, candidates []string) string {
	word = fold(word[:min(len(word), 64)])
	best, least := "", 0
	for _, c := range candidates {
		d := levenshtein.ComputeDistance(word, fold(c))
		if strings.HasPrefix(fold(c), word) {
			d = min(d, 1)
		}
		if best == "" || d < least {
			best, least = c, d
		}
	}
	return best
}
