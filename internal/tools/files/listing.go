package files

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	maxListed = 500
	noMatches = "No matches."
)

// A listing gathers the lines of a search's result, up to a cap.
type listing struct {
	// limit, unless zero, lowers the cap on the number of lines.
	limit int
	lines []string
	size  int
	cut   bool
}

// add reports whether there was room for line.
func (l *listing) add(line string) bool {
	l.size += len(line) + 1
	l.cut = l.cut || len(l.lines) == min(cmp.Or(l.limit, maxListed), maxListed) || l.size > maxResult
	if !l.cut {
		l.lines = append(l.lines, line)
	}
	return !l.cut
}

func (l *listing) extend(more listing) {
	for _, line := range more.lines {
		l.add(line)
	}
	l.cut = l.cut || more.cut
}

// report gives the lines, then says what is missing from them.
func (l *listing) report(unread []error) string {
	lines := l.lines
	switch {
	case l.cut && len(lines) == l.limit:
		lines = append(lines, "[There are more, past head_limit.]")
	case l.cut:
		lines = append(lines, fmt.Sprintf("[Cut after %d matches. Narrow the pattern or the path.]", len(lines)))
	case len(lines) == 0:
		lines = append(lines, noMatches)
	}
	if len(unread) > 0 && !l.cut {
		lines = append(lines, fmt.Sprintf("[%d could not be searched, such as: %v]", len(unread), unread[0]))
	}
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "\uFFFD")
}
