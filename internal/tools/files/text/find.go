package text

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Change says how to edit a text: From becomes To at each of the indexes.
type Change struct {
	Indexes  []int
	From, To string
	// Forgiven says that the quote differed from the text, in white space or typographic punctuation.
	Forgiven bool
}

// An AmbiguousError says that a quote fits several places.
type AmbiguousError struct{ Count, FirstLine, LastLine int }

func (AmbiguousError) Error() string { return "the text occurs more than once" }

// Plan finds quote in text. An exact match goes first, and all allows more than one. Failing that, it forgives white
// space and typographic punctuation if exactly one place then matches, and fits the replacement to the style that the
// text has there. A change with no indexes means that nothing matches.
func Plan(text, quote, replacement string, all bool) (Change, error) {
	if first := strings.Index(text, quote); first >= 0 {
		change := Change{Indexes: indexes(text, quote), From: quote, To: replacement}
		if last := strings.LastIndex(text, quote); first != last && !all {
			return Change{}, AmbiguousError{max(len(change.Indexes), 2), LineAt(text, first), LineAt(text, last)}
		}
		return change, nil
	}
	count, first, last := findLoosely(text, quote)
	if count > 1 {
		return Change{}, AmbiguousError{count, LineAt(text, first.start), LineAt(text, last.start)}
	}
	if count == 0 {
		return Change{}, nil
	}
	return restyle(text, first, quote, replacement), nil
}

func indexes(text, quote string) (found []int) {
	for from := 0; ; {
		at := strings.Index(text[from:], quote)
		if at < 0 {
			return found
		}
		found = append(found, from+at)
		from += at + len(quote)
	}
}

// A span is text[start:end].
type span struct{ start, end int }

// findLoosely counts the places whose plain form is the quote's. They begin and end with something other than white space.
func findLoosely(text, quote string) (count int, first, last span) {
	const enough = 1000
	core := strings.TrimSpace(quote)
	if core == "" {
		return 0, first, last
	}
	// Where the quote has white space around it, so must the text: "x = 1\n" is not the start of "x = 10".
	lead, trail, _ := strings.Cut(quote, core)
	haystack, needle := "\n"+Plain(text)+"\n", Plain(core)
	firstRune, _ := utf8.DecodeRuneInString(needle)
	lastRune, _ := utf8.DecodeLastRuneInString(needle)
	for from := 0; count < enough; {
		at := strings.Index(haystack[from:], needle)
		if at < 0 {
			break
		}
		found := span{from + at, from + at + len(needle)}
		from = found.start + 1
		before, _ := utf8.DecodeLastRuneInString(haystack[:found.start])
		after, _ := utf8.DecodeRuneInString(haystack[found.end:])
		if !borders(before, lead, firstRune) || !borders(after, trail, lastRune) {
			continue
		}
		count++
		last = span{found.start - 1, found.end - 1} // without the newline put in front
		if count == 1 {
			first = last
		}
	}
	if count == 0 {
		return 0, first, last
	}
	first, last = original(text, first), original(text, last)
	if count == 1 && Plain(text[first.start:first.end]) != needle { // it begins or ends within an ellipsis
		count = 0
	}
	return count, first, last
}

// borders reports whether the character beside a match is the kind of white space that the quote has there. edge is
// the quote's own character at that end.
func borders(beside rune, space string, edge rune) bool {
	if space == "" { // "x = 1" is not part of "max = 10"
		return !continuesWord(beside) || !continuesWord(edge)
	}
	return beside == '\n' || beside == ' ' && !strings.Contains(space, "\n")
}

// continuesWord is false for the scripts that put no spaces between words.
func continuesWord(r rune) bool {
	if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
		return false
	}
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// original maps a span of the plain form back to the text.
func original(text string, plain span) span {
	found, plainAt, textAt := span{}, 0, 0
	for unit := range units(text) {
		if plainAt <= plain.start {
			found.start = textAt
		}
		plainAt += len(plainUnit(unit))
		textAt += len(unit)
		if plainAt >= plain.end {
			break
		}
	}
	found.end = textAt
	return found
}

// Plain returns a text with its typographic punctuation in ASCII, and each run of white space as one space or, if it
// has a line break, as one newline.
func Plain(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for unit := range units(text) {
		plain.WriteString(plainUnit(unit))
	}
	return plain.String()
}

// units splits a text into characters, but keeps together a run of white space, and three dots.
func units(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			r, size := utf8.DecodeRuneInString(text)
			if unicode.IsSpace(r) {
				size = len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
			} else if strings.HasPrefix(text, "...") {
				size = 3
			}
			if !yield(text[:size]) {
				return
			}
			text = text[size:]
		}
	}
}

func plainUnit(unit string) string {
	r, _ := utf8.DecodeRuneInString(unit)
	switch {
	case unicode.IsSpace(r) && strings.Contains(unit, "\n"):
		return "\n"
	case unicode.IsSpace(r):
		return " "
	case r < utf8.RuneSelf:
		return unit
	case strings.ContainsRune("‘’‚‛", r):
		return "'"
	case strings.ContainsRune("“”„‟", r):
		return `"`
	case strings.ContainsRune("‐‑‒–—―−", r):
		return "-"
	case r == '…':
		return "..."
	}
	return unit
}
