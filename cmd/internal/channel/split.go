package channel

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Units is the length of a text in UTF-16, which is how the services count.
func Units(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// A Fence is the line that has opened a code block, without its indent. It is empty outside one.
type Fence string

// maxFence bounds a Fence in bytes, since it is repeated in each message that its block runs into.
const maxFence = 40

// After returns the fence that is open after a line.
func (f Fence) After(line string) Fence {
	line = strings.TrimSpace(line)
	switch marks := Fence(line).marks(); {
	case len(marks) < 3:
	case f == "" && len(line) <= maxFence && !strings.Contains(line[len(marks):], "`"):
		return Fence(line)
	case f != "" && line == marks && strings.HasPrefix(marks, f.marks()):
		return ""
	}
	return f
}

func (f Fence) marks() string {
	if f == "" || f[0] != '`' && f[0] != '~' {
		return ""
	}
	return string(f[:len(f)-len(strings.TrimLeft(string(f), string(f[:1])))])
}

// Language is the first word after the marks.
func (f Fence) Language() string {
	language, _, _ := strings.Cut(strings.TrimSpace(string(f[len(f.marks()):])), " ")
	return language
}

// A piece is a stretch of Markdown, with the code blocks that are open where it begins and ends.
type piece struct {
	before, after Fence
	body          string
}

func (p piece) String() string {
	text := strings.TrimRight(p.body, "\n")
	if p.before != "" {
		text = string(p.before) + "\n" + text
	}
	if p.after != "" {
		text += "\n" + p.after.marks()
	}
	return text
}

// split cuts Markdown into pieces of at most limit units, which must leave room for a few fences. It cuts between
// lines, else between words, else between characters as people see them. Only white space is left out.
func split(text string, limit int) (pieces []piece) {
	room := limit - 2*(maxFence+1)
	var p piece
	var start, end, used int
	flush := func() {
		if p.body = text[start:end]; strings.TrimSpace(p.body) != "" {
			pieces = append(pieces, p)
		}
		p, start, used = piece{before: p.after, after: p.after}, end, 0
	}
	for line := range strings.Lines(text) {
		size, fence := Units(line), p.after.After(line)
		opens := p.after == "" && fence != ""
		if used+size > room || opens && used+size > room*7/8 { // a block does not begin at the very end
			flush()
		}
		for size > room {
			cut := cutLine(line, room)
			end, size, line = end+cut, size-Units(line[:cut]), line[cut:]
			flush()
		}
		end, used, p.after = end+len(line), used+size, fence
	}
	flush()
	return pieces
}

// cutLine returns where to cut a line that has more than room units.
func cutLine(line string, room int) int {
	fits := 0
	for units := 0; ; {
		r, size := utf8.DecodeRuneInString(line[fits:])
		if units += utf16.RuneLen(r); units > room {
			break
		}
		fits += size
	}
	var afterSpace, boundary int
	for rest, state := line[:min(len(line), fits+utf8.UTFMax)], -1; ; {
		var character string
		if character, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state); boundary+len(character) > fits {
			break
		}
		if boundary += len(character); character == " " {
			afterSpace = boundary
		}
	}
	switch {
	case afterSpace > fits/2:
		return afterSpace
	case boundary > 0:
		return boundary
	}
	return fits
}
