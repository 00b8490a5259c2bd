package match

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A state is the offset of its row in the table. Those below start have no row of their own.
type state uint32

const (
	unknown state = 0
	matched state = 1
	start   state = rowSize

	rowSize = 256
	// At either of these the DFA forgets what it has built, so memory is bounded for any pattern.
	maxStates, maxWide = 2048, 1 << 16
	// edge stands for the character before or after a line.
	edge rune = -1
)

// A position is what a state stands for.
type position struct {
	before  rune   // edge, or a sample of a word or other character
	threads string // the instructions that are waiting, sorted, each as a rune
}

type transition struct {
	from state
	on   rune
}

// A dfa is built as the text calls for its states.
type dfa struct {
	program   *syntax.Prog
	table     []state              // by state plus byte; unknown for CR and beyond ASCII
	wide      map[transition]state // for those
	states    map[position]state
	positions []position // by row
}

func newDFA(program *syntax.Prog) *dfa {
	d := &dfa{program: program}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.table, d.positions = make([]state, rowSize), make([]position, 1)
	d.wide, d.states = map[transition]state{}, map[position]state{}
	d.intern(position{before: edge})
}

func (d *dfa) intern(p position) state {
	s, ok := d.states[p]
	if !ok {
		s = state(len(d.table))
		d.states[p], d.positions = s, append(d.positions, p)
		d.table = append(d.table, make([]state, rowSize)...)
	}
	return s
}

// find returns where the first match in text's lines ends, or -1.
func (d *dfa) find(text []byte) int {
	s := start
	for i := 0; ; {
		if s, i = run(d.table, s, text, i); i == len(text) {
			break
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == '\r' && i+1 < len(text) && text[i+1] == '\n' {
			r, size = '\n', 2
		}
		if s = d.step(s, r); s == matched {
			return i
		}
		i += size
	}
	if len(text) > 0 && text[len(text)-1] != '\n' && d.step(s, '\n') == matched {
		return len(text)
	}
	return -1
}

// run follows the table from text[i] for as long as it leads to ordinary states.
func run(table []state, s state, text []byte, i int) (state, int) {
	for ; i < len(text); i++ {
		next := table[s+state(text[i])]
		if next < start {
			break
		}
		s = next
	}
	return s, i
}

func (d *dfa) step(s state, r rune) state {
	narrow := r < utf8.RuneSelf && r != '\r'
	if narrow && d.table[s+state(r)] != unknown {
		return d.table[s+state(r)]
	} else if next, ok := d.wide[transition{s, r}]; ok {
		return next
	}
	from := d.positions[s/rowSize]
	if len(d.positions) >= maxStates || len(d.wide) >= maxWide {
		d.reset()
		s = d.intern(from)
	}
	next := d.advance(from, r)
	if narrow {
		d.table[s+state(r)] = next
	} else {
		d.wide[transition{s, r}] = next
	}
	return next
}

// advance runs the waiting threads, and a new one from the program's start, over r.
func (d *dfa) advance(from position, r rune) state {
	if r == '\n' {
		r = edge
	}
	holds := syntax.EmptyOpContext(from.before, r)
	visited := make([]bool, len(d.program.Inst))
	var waiting []rune
	for stack := append([]rune(from.threads), rune(d.program.Start)); len(stack) > 0; {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; visited[pc] {
			continue
		}
		visited[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, rune(inst.Out), rune(inst.Arg))
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, rune(inst.Out))
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				stack = append(stack, rune(inst.Out))
			}
		default:
			if inst.MatchRune(r) {
				waiting = append(waiting, rune(inst.Out))
			}
		}
	}
	if r == edge {
		return start
	}
	slices.Sort(waiting)
	to := position{' ', string(slices.Compact(waiting))}
	if syntax.IsWordChar(r) {
		to.before = 'a'
	}
	return d.intern(to)
}
