package merge

import (
	"maps"
	"slices"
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
	for line, count := range inChanged {
		if count > inOld[line] && plainLines[unformatted(line)] < count {
			return true
		}
	}
	return false
}

// StemsFrom reports whether a program's output is more like old than like changed, going by their words in any order.
// One that has edited the changed text, as sed or a formatter does, is not.
func StemsFrom(old, changed, output []byte) bool {
	return wordDistance(old, output) < wordDistance(changed, output)
}

// wordDistance counts the letters of the words that one text has more often than the other.
func wordDistance(a, b []byte) (size int) {
	surplus := map[string]int{}
	for word := range strings.FieldsFuncSeq(string(a), isNoLetter) {
		surplus[word]++
	}
	for word := range strings.FieldsFuncSeq(string(b), isNoLetter) {
		surplus[word]--
	}
	for word, count := range surplus {
		size += max(count, -count) * len(word)
	}
	return size
}

func isNoLetter(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// IsTypedIn reports whether a command spells out most of a text's lines, judged by a sample.
func IsTypedIn(command string, text []byte) bool {
	const sample = 50
	lines := slices.Sorted(maps.Keys(countLines(text)))
	lines = lines[:min(len(lines), sample)]
	plain := unformatted(command)
	var typed, all int
	for _, line := range lines {
		line = unformatted(line)
		all += len(line)
		if strings.Contains(plain, line) {
			typed += len(line)
		}
	}
	return 2*typed >= all
}

func unformattedCounts(counts map[string]int) map[string]int {
	plain := map[string]int{}
	for line, count := range counts {
		plain[unformatted(line)] += count
	}
	return plain
}

// unformatted leaves out the characters that formatters and a shell's quoting add, remove and exchange.
func unformatted(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`'",;()\`, r) {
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

// Gains reports whether changed has a line that old lacks.
func Gains(old, changed []byte) bool {
	inOld := unformattedCounts(countLines(old))
	for line, count := range unformattedCounts(countLines(changed)) {
		if count > inOld[line] {
			return true
		}
	}
	return false
}
