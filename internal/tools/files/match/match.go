// Package match finds the lines of a text that match a regular expression.
//
// It agrees with package regexp, applied to each line without its LF or CRLF, and is many times faster on a large
// tree: literals that every match must hold pick out the lines worth a look, and a DFA decides on those.
package match

import (
	"bytes"
	"errors"
	"iter"
	"regexp/syntax"
)

// maxProgram bounds the work done for one character, at worst.
const maxProgram = 5000

// A Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	program *syntax.Prog
	needles []needle
}

// Compile parses an expression in the syntax of package regexp.
func Compile(expression string) (*Pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	if len(program.Inst) > maxProgram {
		return nil, errors.New("the pattern is too large")
	}
	return &Pattern{program, required(tree)}, nil
}

// A Matcher searches for one Pattern, in one text at a time.
type Matcher struct {
	dfa     *dfa
	needles []needle
	next    []int // where each needle next occurs
}

// Matcher returns a new Matcher, which gets faster with use.
func (p *Pattern) Matcher() *Matcher {
	return &Matcher{newDFA(p.program), p.needles, make([]int, len(p.needles))}
}

// A Line is text[Start:End], without its LF. Hit is where its first match ends.
type Line struct{ Start, Hit, End int }

// Lines yields the matching lines in order.
func (m *Matcher) Lines(text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		for i := range m.next {
			m.next[i] = -1
		}
		for from := 0; from < len(text); {
			start, end := m.candidate(text, from)
			from = end
			if hit := m.dfa.find(text[start:end]); hit >= 0 {
				line := lineAround(text, start+hit)
				if !yield(line) {
					return
				}
				from = line.End + 1
			}
		}
	}
}

// candidate returns the next run of whole lines that could hold a match.
func (m *Matcher) candidate(text []byte, from int) (start, end int) {
	if len(m.needles) == 0 {
		return from, len(text)
	}
	first := len(text)
	for i := range m.needles {
		if m.next[i] < from {
			m.next[i] = m.needles[i].index(text, from)
		}
		first = min(first, m.next[i])
	}
	if first == len(text) {
		return first, first
	}
	line := lineAround(text, first)
	return line.Start, min(line.End+1, len(text))
}

func lineAround(text []byte, i int) Line {
	line := Line{bytes.LastIndexByte(text[:i], '\n') + 1, i, len(text)}
	if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
		line.End = i + n
	}
	return line
}
