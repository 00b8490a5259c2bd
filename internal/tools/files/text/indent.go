package text

import (
	"cmp"
	"slices"
	"strings"
)

// tabWidth is what a tab is taken for, where it must be compared with spaces.
const tabWidth = 4

// An indenter turns a model's indentation into a text's.
type indenter struct {
	// known pairs the quote's indentation with the text's, in rising order.
	known []indentPair
	// first is the pair of the quote's first line, whose indentation models often leave out.
	first indentPair
	// step is the width of one level in the model's lines, and level one level in the text.
	step  int
	level string
}

type indentPair struct{ quoted, found string }

func width(indent string) int { return len(indent) + strings.Count(indent, "\t")*(tabWidth-1) }

// newIndenter reports false if the quote's lines are not nested as the text's are, or if the nesting of the
// replacement is in doubt.
func newIndenter(text string, old, found, wanted []line, startsLine bool) (indenter, bool) {
	in := indenter{first: indentPair{old[0].indent, found[0].indent}, step: stepOf(slices.Concat(old, wanted)), level: levelOf(text)}
	if in.first.quoted == "" && mayBeIndentedInFull(wanted, old[len(old)-1], found[len(found)-1]) {
		return in, false
	}
	var rest []indentPair
	for i := 1; i < len(old); i++ {
		rest = append(rest, indentPair{old[i].indent, found[i].indent})
	}
	all, allNest := nested(append([]indentPair{in.first}, rest...))
	rest, restNests := nested(rest)
	restIsExact := len(rest) > 0 && agree(rest)
	if !startsLine || in.first.quoted == "" && (!allNest || restIsExact) {
		in.known = rest
		return in, restNests
	}
	in.known = all
	return in, allNest
}

// mayBeIndentedInFull reports whether a replacement can be read in two ways. The model quoted without indentation, so
// its further lines may be nested under the first, or may already have the text's own indentation.
func mayBeIndentedInFull(wanted []line, lastQuoted, lastFound line) bool {
	if len(wanted) < 2 || lastQuoted.indent != "" || lastFound.indent == "" {
		return false
	}
	return !slices.ContainsFunc(wanted[1:], func(l line) bool { return !strings.HasPrefix(l.indent, lastFound.indent) })
}

// agree reports whether the model has indented as the text does.
func agree(pairs []indentPair) bool {
	return !slices.ContainsFunc(pairs, func(p indentPair) bool { return p.quoted != p.found })
}

// nested sorts pairs, and reports whether deeper in the quote always means deeper in the text, and level means level.
func nested(pairs []indentPair) ([]indentPair, bool) {
	slices.SortStableFunc(pairs, func(a, b indentPair) int { return width(a.quoted) - width(b.quoted) })
	for i := 1; i < len(pairs); i++ {
		a, b := pairs[i-1], pairs[i]
		if cmp.Compare(width(a.quoted), width(b.quoted)) != cmp.Compare(width(a.found), width(b.found)) {
			return pairs, false
		}
	}
	return slices.Compact(pairs), true
}

// convert indents a line as the known one that is next shallower, and then by as many levels as lie between them.
func (in indenter) convert(indent string, isFirst bool) string {
	if isFirst && indent == in.first.quoted {
		return in.first.found
	}
	if len(in.known) == 0 || agree(in.known) && in.known[len(in.known)-1].found != "" {
		return indent
	}
	base := in.known[0]
	for _, pair := range in.known {
		if width(pair.quoted) <= width(indent) {
			base = pair
		}
	}
	more := width(indent) - width(base.quoted)
	levels, odd := more/in.step, more%in.step
	if more < 0 {
		return base.found[:max(0, len(base.found)+more*len(in.level)/in.step)]
	}
	return base.found + strings.Repeat(in.level, levels) + strings.Repeat(" ", odd)
}

// stepOf returns the commonest usual step by which a line is indented deeper than the one before.
func stepOf(lines []line) int {
	counts := map[int]int{}
	for i := 1; i < len(lines); i++ {
		counts[width(lines[i].indent)-width(lines[i-1].indent)]++
	}
	return slices.MaxFunc([]int{4, 2, 8, 3}, func(a, b int) int { return counts[a] - counts[b] })
}

// levelOf returns one level of a text's indentation, judged by its start.
func levelOf(text string) string {
	const sample = 64 << 10
	text = text[:min(len(text), sample)]
	if strings.Count(text, "\n\t") > strings.Count(text, "\n  ") || strings.HasPrefix(text, "\t") {
		return "\t"
	}
	lines, _ := splitLines(text)
	return strings.Repeat(" ", stepOf(lines))
}
