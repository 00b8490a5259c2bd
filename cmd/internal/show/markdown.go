package show

import "strings"

// mostEffort bounds parsing, which at worst takes the square of each run of text between blank lines.
const mostEffort = 1 << 32

// Parsable reports whether a text can be read as Markdown in reasonable time, whatever it holds.
func Parsable(markdown string) bool {
	var effort int64
	for run := range strings.SplitSeq(markdown, "\n\n") {
		effort += int64(len(run)) * int64(len(run))
	}
	return effort <= mostEffort
}
