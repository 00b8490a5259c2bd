package text

import (
	"slices"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A line is one that is not blank, taken apart.
type line struct {
	// gap holds the line breaks and blank lines before it.
	gap, indent, body, trail string
}

func (l line) String() string { return l.gap + l.indent + l.body + l.trail }

// splitLines returns the lines of a text, and the white space after the last.
func splitLines(text string) (lines []line, end string) {
	for {
		rest := strings.TrimLeftFunc(text, unicode.IsSpace)
		if rest == "" {
			return lines, text
		}
		space := text[:len(text)-len(rest)]
		breaks := strings.LastIndexByte(space, '\n') + 1
		content, _, _ := strings.Cut(rest, "\n")
		body := strings.TrimRightFunc(content, unicode.IsSpace)
		lines = append(lines, line{space[:breaks], space[breaks:], body, content[len(body):]})
		text = rest[len(content):]
	}
}

// restyle makes the change from quote to replacement at a place where the text differs from the quote in style.
// Whatever the model left as it was keeps the text's bytes. The change is empty if the lines are nested differently
// there, since that may change their meaning.
func restyle(text string, at span, quote, replacement string) Change {
	old, oldEnd := splitLines(quote)
	at = widen(text, at, old[0], oldEnd)
	found, foundEnd := splitLines(text[at.start:at.end])
	wanted, wantedEnd := splitLines(replacement)
	startsLine := at.start == 0 || text[at.start-1] == '\n' || found[0].gap != ""
	indents, ok := newIndenter(text, old, found, wanted, startsLine)
	if !ok {
		return Change{}
	}

	var result strings.Builder
	for i, j := range pairLines(old, wanted) {
		l := wanted[i]
		l.indent = indents.convert(l.indent, i == 0)
		if j >= 0 {
			l.body = restyleBody(l.body, old[j].body, found[j].body)
			l.gap = unlessChanged(l.gap, old[j].gap, found[j].gap)
			l.trail = unlessChanged(l.trail, old[j].trail, found[j].trail)
		}
		result.WriteString(l.String())
	}
	result.WriteString(unlessChanged(wantedEnd, oldEnd, foundEnd))
	return Change{Indexes: []int{at.start}, From: text[at.start:at.end], To: result.String(), Forgiven: true}
}

// unlessChanged returns the text's own white space, unless the model has changed what it quoted.
func unlessChanged(wanted, quoted, found string) string {
	if wanted == quoted {
		return found
	}
	return wanted
}

// widen takes in the first line's indentation, and the white space that the quote has around it.
func widen(text string, at span, first line, end string) span {
	isBlank := func(r rune) bool { return r != '\n' && unicode.IsSpace(r) }
	before := strings.TrimRightFunc(text[:at.start], isBlank)
	if before == "" || strings.HasSuffix(before, "\n") || first.indent != "" {
		at.start = len(before)
	}
	for range newlines(first.gap) {
		if strings.HasSuffix(text[:at.start], "\n") {
			at.start--
		}
	}
	after := strings.TrimLeftFunc(text[at.end:], isBlank)
	if after == "" || after[0] == '\n' {
		at.end = len(text) - len(after)
	}
	for range newlines(end) {
		if strings.HasPrefix(text[at.end:], "\n") {
			at.end++
		}
	}
	return at
}

// pairLines returns, for each wanted line, the index of the old line that it is or that it changes, or -1 for a new one.
func pairLines(old, wanted []line) []int {
	bodies := func(lines []line) (all []string) {
		for _, l := range lines {
			all = append(all, l.body)
		}
		return all
	}
	return align(bodies(old), bodies(wanted), true)
}

// restyleBody keeps the text's spacing and punctuation in the parts of a line that the model has not changed.
func restyleBody(wanted, quoted, found string) string {
	if wanted == quoted || quoted == found {
		return unlessChanged(wanted, quoted, found)
	}
	old, own, result := slices.Collect(units(quoted)), slices.Collect(units(found)), slices.Collect(units(wanted))
	if len(old) != len(own) {
		return wanted
	}
	for i, j := range align(old, result, false) {
		if j >= 0 {
			result[i] = own[j]
		} else if plain := plainUnit(result[i]); plain != " " && strings.Contains(found, plain) && Plain(found) == found {
			result[i] = plain // a model that has curled the quotes which it copied will curl its new ones too
		}
	}
	return strings.Join(result, "")
}

// align returns, for each item of after, the index of the item of before that it keeps, or -1. With changed, an item
// that stands in the place of another counts as keeping it.
func align(before, after []string, changed bool) []int {
	ids := map[string]rune{}
	number := func(items []string) (numbered []rune) {
		for _, item := range items {
			if _, known := ids[item]; !known {
				ids[item] = rune(len(ids))
			}
			numbered = append(numbered, ids[item])
		}
		return numbered
	}
	kept := make([]int, 0, len(after))
	next := 0
	keepUpTo := func(end int) {
		for ; len(kept) < end; next++ {
			kept = append(kept, next)
		}
	}
	for _, d := range lcs.DiffRunes(number(before), number(after)) {
		keepUpTo(d.ReplStart)
		if changed {
			keepUpTo(d.ReplStart + min(d.End-d.Start, d.ReplEnd-d.ReplStart))
		}
		kept = append(kept, slices.Repeat([]int{-1}, d.ReplEnd-len(kept))...)
		next = d.End
	}
	keepUpTo(len(after))
	return kept
}
