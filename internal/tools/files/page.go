package files

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

// A line longer than these counts as several, so that offset reaches all of it. In a file that must be rare, for
// lines to be numbered as Grep numbers them. A handle's are short, to suit the smallest context window.
const (
	fileWidth   = maxResult - 100
	handleWidth = 2000
)

// A pager gathers the lines that Read was asked for, as far as they fit in a result.
type pager struct {
	readArgs
	width, room int
	// verbatim lines are an earlier result's, which needs no numbers and may have its own.
	verbatim bool

	page   []byte
	count  int
	binary bool
	// next is the number of the first line after the page, or zero if there is none.
	next int
}

func (a readArgs) pager(env actors.Env) *pager {
	// The runtime would cut the middle out of a page that is more than the model can be shown.
	const notice, least = 100, 2000
	p := &pager{readArgs: a, width: fileWidth, room: maxResult}
	if env.Room > 0 {
		p.room = min(max(env.Room-notice, least), maxResult)
	}
	p.Offset = max(p.Offset, 1)
	return p
}

// add takes the next line, with its end, and reports whether more are wanted.
func (p *pager) add(line []byte) bool {
	p.count++
	p.binary = !p.verbatim && text.IsBinary(line)
	if p.binary || p.count < p.Offset {
		return !p.binary
	}
	before := len(p.page)
	if !p.verbatim {
		p.page = append(strconv.AppendInt(p.page, int64(p.count), 10), '\t')
	}
	body, ended := bytes.CutSuffix(line, []byte("\n"))
	if ended {
		body = bytes.TrimSuffix(body, []byte("\r"))
	}
	p.page = append(p.page, body...)
	if ended || !p.verbatim && len(line) > p.width-utf8.UTFMax {
		p.page = append(p.page, '\n')
	}
	if p.count > p.Offset && (p.count-p.Offset == p.Limit || len(p.page) > p.room) {
		p.page, p.next = p.page[:before], p.count
	}
	return p.next == 0
}

func (p *pager) text() (string, error) {
	switch {
	case p.binary:
		return fmt.Sprintf("[%s is a binary file.]", p.Path), nil
	case p.count == 0:
		return fmt.Sprintf("[%s is empty.]", p.Path), nil
	case p.count < p.Offset:
		return "", fmt.Errorf("offset %d is past the end: %s ends at line %d", p.Offset, p.Path, p.count)
	}
	page := text.Decode(p.page)
	if p.next > 0 {
		page = fmt.Appendf(page, "\n[Lines %d-%d shown. Continue with offset=%d.]", p.Offset, p.next-1, p.next)
	}
	return string(page), nil
}

// lineEnd returns the length of the first line with its end. One that is longer than width is cut between two characters.
func lineEnd(data []byte, width int) int {
	if end := bytes.IndexByte(data[:min(len(data), width+1)], '\n'); end >= 0 {
		return end + 1
	}
	return runeStart(data, min(len(data), width))
}

// runeStart moves i back to the start of the character that it is in.
func runeStart(text []byte, i int) int {
	for back := 0; back < utf8.UTFMax-1 && 0 < i && i < len(text) && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}
