package merge

import (
	"maps"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"
)

// countLines counts the lines that have a letter or a digit. Others are too common to tell anything.
func countLines(text []byte) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			counts[strings.TrimRight(line, "\r\n")]++
		}
	}
	return counts
}

// doubles reports whether a merged text has a line more often than the two sides' changes explain. A line that each
// side has moved to a different place is merged without a clash, and is then there twice. So is one that a side
// has moved and the other has stashed, once that comes back.
func doubles(base, ours, theirs, merged []byte) bool {
	inBase, inOurs, inTheirs := countLines(base), countLines(ours), countLines(theirs)
	for line, count := range countLines(merged) {
		most := inOurs[line] + inTheirs[line] - inBase[line]
		if inOurs[line] < inBase[line] && inTheirs[line] < inBase[line] { // Both may have removed the same ones.
			most = min(inOurs[line], inTheirs[line])
		}
		if count > most {
			return true
		}
	}
	return false
}

// Repeats reports whether merged has a line that is new since base more often than either side has it.
func Repeats(base, ours, theirs, merged []byte) bool {
	inBase, inOurs, inTheirs := countLines(base), countLines(ours), countLines(theirs)
	for line, count := range countLines(merged) {
		if inBase[line] == 0 && count > max(inOurs[line], inTheirs[line]) {
			return true
		}
	}
	return false
}

// Lacks reports whether output lacks the change from old to changed: lines that the change added are gone, and not
// merely moved or reformatted, or lines that it removed are back.
func Lacks(old, changed, output []byte) bool {
	inOld, inChanged, inOutput := countLines(old), countLines(changed), countLines(output)
	plainLines := unformattedCounts(inOutput)
	if maps.Equal(plainLines, unformattedCounts(inChanged)) { // The output is the changed text, formatted or sorted.
		return false
	}
	if maps.Equal(inOld, inChanged) { // The change is one of order or layout.
		return distance(old, output) < distance(changed, output)
	}
	for line, count := range inOld {
		if inChanged[line] < count && inOutput[line] > inChanged[line] {
			return true
		}
	}
	plainChanged, plainOutput := unformatted(string(changed)), unformatted(string(output))
	// A formatter may have joined or split a line. Searching for it takes a pass over the text, so that is bounded.
	searches := 1000
	for line, count := range inChanged {
		plain := unformatted(line)
		if count <= inOld[line] || plainLines[plain] >= count {
			continue
		}
		searches--
		if searches < 0 || strings.Count(plainOutput, plain) < strings.Count(plainChanged, plain) {
			return true
		}
	}
	return false
}

func unformattedCounts(counts map[string]int) map[string]int {
	plain := map[string]int{}
	for line, count := range counts {
		plain[unformatted(line)] += count
	}
	return plain
}

// unformatted leaves out the characters that formatters add, remove and exchange.
func unformatted(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`'",;()`, r) {
			return -1
		}
		return r
	}, text)
}

// distance counts the bytes of the lines that differ.
func distance(a, b []byte) (size int) {
	for _, edit := range udiff.Lines(string(a), string(b)) {
		size += edit.End - edit.Start + len(edit.New)
	}
	return size
}
