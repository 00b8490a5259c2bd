package text

import (
	"iter"
	"strings"
	"unicode"
)

// Nearest returns the run of lines that is most like quote, by the words that they share, and the number of its first
// line. It returns nothing if they share less than a third.
func Nearest(text, quote string) (lines []string, first int) {
	wanted, total := map[string]int{}, 0
	for word := range wordsOf(quote) {
		wanted[word]++
		total += len(word)
	}
	opening, _, _ := strings.Cut(strings.TrimSpace(quote), "\n")
	all := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	size := min(newlines(strings.TrimSpace(quote))+1, len(all))
	// The window slides, and shared is the length of the quote's words that are in it.
	held, shared, best := map[string]int{}, 0, 0
	for i, line := range all {
		for word := range wordsOf(line) {
			if wanted[word] > 0 {
				held[word]++
			}
			if wanted[word] > 0 && held[word] <= wanted[word] {
				shared += len(word)
			}
		}
		start := i + 1 - size
		if start < 0 {
			continue
		}
		if shared > best || shared == best && shared > 0 && opensAlike(all[start], opening) > opensAlike(all[first], opening) {
			best, first = shared, start
		}
		for word := range wordsOf(all[start]) {
			if wanted[word] > 0 && held[word] <= wanted[word] {
				shared -= len(word)
			}
			if wanted[word] > 0 {
				held[word]--
			}
		}
	}
	if best == 0 || best*3 < total {
		return nil, 0
	}
	return all[first : first+size], first + 1
}

// opensAlike counts the bytes that a line begins with as the quote does. It settles a tie.
func opensAlike(line, opening string) (n int) {
	line = strings.TrimSpace(line)
	for n < min(len(line), len(opening)) && line[n] == opening[n] {
		n++
	}
	return n
}

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
