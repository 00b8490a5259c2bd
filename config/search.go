package config

import (
	"slices"
	"strings"
	"unicode"
)

// words lowers text and leaves one space around each word, so that a substring match is a whole-word match.
func words(text string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '+' || r == '#' }
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !inWord(r) }), " ") + " "
}

// maxRouted bounds the part of a message in which triggers and names are looked for.
const maxRouted = 8 << 10

// Triggered returns the agents that have a trigger among the words of text.
func (l *Library) Triggered(text string) []*Definition {
	said := words(text[:min(len(text), maxRouted)])
	return l.filter(func(d *Definition) bool {
		return slices.ContainsFunc(d.Triggers, func(t string) bool { return words(t) != "  " && strings.Contains(said, words(t)) })
	})
}

// Named returns the agents that text names: after an @ or, but for the built-in types, whose names are everyday
// words, in plain words.
func (l *Library) Named(text string) []*Definition {
	text = strings.ToLower(text[:min(len(text), maxRouted)])
	said := words(text)
	return l.filter(func(d *Definition) bool {
		return strings.Contains(said, words(d.Name)) && (d.Source != BuiltIn || strings.Contains(text, "@"+d.Name))
	})
}

// Search returns the agents whose name, triggers or description hold any of the query's words, best first.
func (l *Library) Search(query string) []*Definition {
	terms, scores := strings.Fields(words(query[:min(len(query), 200)])), map[*Definition]int{}
	found := l.filter(func(d *Definition) bool {
		name, about := words(d.Name), words(d.Description+" "+strings.Join(d.Triggers, " "))
		for _, term := range terms {
			scores[d] += 2*min(strings.Count(name, term), 1) + min(strings.Count(about, term), 1)
		}
		if SameName(d.Name, query) {
			scores[d] += 1000
		}
		return scores[d] > 0 || len(terms) == 0
	})
	slices.SortStableFunc(found, func(a, b *Definition) int { return scores[b] - scores[a] })
	return found
}

func (l *Library) filter(keep func(*Definition) bool) []*Definition {
	return slices.DeleteFunc(slices.Clone(l.Definitions), func(d *Definition) bool { return !keep(d) })
}
