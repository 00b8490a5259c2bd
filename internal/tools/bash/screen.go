package bash

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// screenRows is how far up a program can go to redraw.
	screenRows = 100
	// maxRow is the length at which a line with no end is passed on as it stands.
	maxRow = 64 << 10
	// maxEscape is the length at which a sequence with no end is given up.
	maxEscape = 4 << 10
	// maxColumn bounds the spaces that a move of the cursor can add.
	maxColumn = 1000
	escape    = 0x1b
)

// A screen keeps a command's output as a terminal would leave it: colours are gone, and a line that was redrawn
// shows its last state. Sequences that would clear the whole screen are ignored, so that nothing is lost to them.
type screen struct {
	// scrolled holds the lines that can no longer change.
	scrolled output
	rows     [][]byte
	// The cursor is at this byte of this row.
	row, column int
	// sequence is the escape sequence that has begun, if any.
	sequence []byte
}

func newScreen() *screen { return &screen{rows: make([][]byte, 1)} }

func (s *screen) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(s.sequence) > 0 && rest[0] != '\n' {
			s.continueSequence(rest[0])
			rest = rest[1:]
			continue
		}
		s.sequence = s.sequence[:0]
		plain := slices.IndexFunc(rest, func(c byte) bool { return c < ' ' && c != '\t' })
		if plain < 0 {
			s.print(rest)
			break
		}
		s.print(rest[:plain])
		s.control(rest[plain])
		rest = rest[plain+1:]
	}
	return len(p), nil
}

// print writes over as many characters as it brings.
func (s *screen) print(text []byte) {
	row := s.rows[s.row]
	end := s.column
	for i := 0; i < len(text) && end < len(row); i++ {
		if utf8.RuneStart(text[i]) {
			_, size := utf8.DecodeRune(row[end:])
			end += size
		}
	}
	row = slices.Replace(row, s.column, end, text...)
	s.rows[s.row], s.column = row, s.column+len(text)
	if len(row) > maxRow {
		s.scroll(s.row)
		s.scrolled.add(row[:s.column])
		s.rows[0], s.column = slices.Delete(row, 0, s.column), 0
	}
}

func (s *screen) control(c byte) {
	switch c {
	case '\n':
		s.newLine()
	case '\r':
		s.column = 0
	case '\b':
		_, size := utf8.DecodeLastRune(s.rows[s.row][:s.column])
		s.column -= size
	case escape:
		s.sequence = append(s.sequence, c)
	case '\a', 0x0e, 0x0f: // the bell, and changes of character set
	default:
		s.print([]byte("?"))
	}
}

func (s *screen) newLine() {
	s.row, s.column = s.row+1, 0
	if s.row == len(s.rows) {
		s.rows = append(s.rows, nil)
	}
	if s.row > 2*screenRows {
		s.scroll(screenRows)
	}
}

// scroll passes on the first n rows, which are above the cursor.
func (s *screen) scroll(n int) {
	for _, row := range s.rows[:n] {
		s.scrolled.add(append(row, '\n'))
	}
	s.rows, s.row = slices.Delete(s.rows, 0, n), s.row-n
}

func (s *screen) continueSequence(c byte) {
	s.sequence = append(s.sequence, c)
	var ended bool
	switch kind := s.sequence[1]; kind {
	case '[':
		ended = len(s.sequence) > 2 && c >= '@'
		if ended {
			s.obey(c, string(s.sequence[2:len(s.sequence)-1]))
		}
	case ']', 'P', '_', '^', 'X': // a title, a link or other text for the terminal itself
		ended = c == '\a' || bytes.HasSuffix(s.sequence, []byte{escape, '\\'})
	default:
		ended = c >= '0'
	}
	if ended || len(s.sequence) > maxEscape {
		s.sequence = s.sequence[:0]
	}
}

// obey carries out a control sequence, if it moves the cursor or erases.
func (s *screen) obey(command byte, parameters string) {
	first, _, _ := strings.Cut(parameters, ";")
	n, _ := strconv.Atoi(first) // one that is left out is zero
	count := min(max(n, 1), maxColumn)
	if !strings.ContainsRune("ABCDEFGJK", rune(command)) {
		return
	}
	if command == 'K' && n == 0 { // it comes with every change of colour, so it must not count a long row
		s.eraseRow(0, 0)
		return
	}
	column := utf8.RuneCount(s.rows[s.row][:s.column])
	switch command {
	case 'A':
		s.moveTo(s.row-count, column)
	case 'B':
		s.moveTo(s.row+count, column)
	case 'C':
		s.moveTo(s.row, column+count)
	case 'D':
		s.moveTo(s.row, column-count)
	case 'E':
		s.moveTo(s.row+count, 0)
	case 'F':
		s.moveTo(s.row-count, 0)
	case 'G':
		s.moveTo(s.row, count-1)
	case 'K':
		s.eraseRow(n, column)
	case 'J':
		if n == 0 {
			s.eraseRow(0, column)
			s.rows = s.rows[:s.row+1]
		}
	}
}

// eraseRow erases from the cursor on (0), up to it (1), or both (2).
func (s *screen) eraseRow(part, column int) {
	row := s.rows[s.row]
	if part != 1 {
		row = row[:s.column]
	}
	if part != 0 {
		row = slices.Replace(row, 0, s.column, bytes.Repeat([]byte(" "), column)...)
		s.column = column
	}
	s.rows[s.row] = row
}

// moveTo puts the cursor at a character of a row, and fills the row with spaces up to there.
func (s *screen) moveTo(row, column int) {
	s.row, s.column = min(max(row, 0), len(s.rows)-1), 0
	for range column {
		if s.column == len(s.rows[s.row]) {
			s.rows[s.row] = append(s.rows[s.row], ' ')
		}
		_, size := utf8.DecodeRune(s.rows[s.row][s.column:])
		s.column += size
	}
}

// text ends the output and returns it.
func (s *screen) text() string {
	last := len(s.rows) - 1
	for last >= s.row && len(bytes.TrimSpace(s.rows[last])) == 0 {
		last--
	}
	s.scroll(last + 1)
	return s.scrolled.String()
}
