package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// ErrBinary says that a file is not text.
var ErrBinary = errors.New("is a binary file")

// A Document is a file's text as a model sees it, and what it takes to save it as it was found.
type Document struct {
	// Text keeps as they are the bytes that its encoding has no character for.
	Text string
	// Legacy names the encoding, if that is not one of Unicode's.
	Legacy string

	crlf     []bool // for each newline in Text
	encoding encoding.Encoding
	// unknown says that the encoding could not be told, so only ASCII can be added.
	unknown bool
	added   string
}

// Parse refuses content that it could not save again byte for byte.
func Parse(content []byte) (Document, error) {
	doc := Document{encoding: byBOM(content)}
	if doc.encoding == nil && !IsBinary(content) && !utf8.Valid(content) {
		doc.encoding, doc.Legacy = legacy(content)
	}
	text := content
	if doc.encoding != nil {
		text, _ = doc.encoding.NewDecoder().Bytes(content) // a failure shows in the comparison below
		if again, _ := doc.encoding.NewEncoder().Bytes(text); !bytes.Equal(again, content) {
			if bytes.HasPrefix(content, []byte("\xFF\xFE")) || bytes.HasPrefix(content, []byte("\xFE\xFF")) {
				return doc, errors.New("has bytes that are invalid in its encoding, which an edit would change")
			}
			doc, text = Document{unknown: doc.Legacy != ""}, content
		}
	}
	if IsBinary(text) {
		return doc, ErrBinary
	}
	doc.Text = PlainNewlines(string(text))
	for line := range bytes.Lines(text) {
		if bytes.HasSuffix(line, []byte("\n")) {
			doc.crlf = append(doc.crlf, bytes.HasSuffix(line, []byte("\r\n")))
		}
	}
	return doc, nil
}

// Encode returns the bytes to save.
func (d Document) Encode() ([]byte, error) {
	if d.unknown && strings.ContainsFunc(d.added, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return nil, errors.New("is in an encoding that cannot be told, so only ASCII can be added to it")
	}
	content, rest := make([]byte, 0, len(d.Text)+len(d.crlf)), d.Text
	for _, crlf := range d.crlf {
		line, after, _ := strings.Cut(rest, "\n")
		content, rest = append(content, line...), after
		if crlf {
			content = append(content, '\r')
		}
		content = append(content, '\n')
	}
	content = append(content, rest...)
	if d.encoding == nil {
		return content, nil
	}
	encoder := d.encoding.NewEncoder()
	saved, err := encoder.Bytes(content)
	if err == nil {
		return saved, nil
	}
	for _, r := range d.Text {
		if _, err := encoder.String(string(r)); err != nil {
			return nil, fmt.Errorf("seems to be in %s, which has no %q: write it in another way", d.Legacy, r)
		}
	}
	return nil, err
}

// Rewrite replaces the whole text. One that spells out a CRLF keeps its own line ends.
func (d Document) Rewrite(text string) (Document, error) {
	if strings.Contains(text, "\uFFFD") && !utf8.ValidString(d.Text) {
		return d, errors.New("has bytes that were shown to you as \uFFFD, and writing that would destroy them: use Edit on the text around them")
	}
	if d.encoding != nil {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	if d.Text == "" || strings.Contains(text, "\r\n") {
		d.Text, d.crlf, d.added = text, nil, text
		return d, nil
	}
	return d.Replace([]int{0}, d.Text, text), nil
}

// Replace changes from to to, at indexes in rising order. Each line keeps its end, and an added line takes its neighbour's.
func (d Document) Replace(indexes []int, from, to string) Document {
	fromLines, toLines, tail := newlines(from), newlines(to), sharedTail(from, to)
	var text strings.Builder
	var crlf []bool
	line, done := 0, 0
	for _, index := range indexes {
		start := line + newlines(d.Text[done:index])
		text.WriteString(d.Text[done:index])
		text.WriteString(to)
		crlf = append(crlf, d.crlf[line:start]...)
		for i := range toLines - tail {
			nearest := min(start+min(i, fromLines-tail), len(d.crlf)-1)
			crlf = append(crlf, nearest >= 0 && d.crlf[nearest])
		}
		line, done = start+fromLines, index+len(from)
		crlf = append(crlf, d.crlf[line-tail:line]...)
	}
	text.WriteString(d.Text[done:])
	d.Text, d.crlf = text.String(), append(crlf, d.crlf[line:]...)
	d.added = to
	return d
}

// sharedTail counts the newlines that a and b have in common after their last difference.
func sharedTail(a, b string) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return newlines(a[len(a)-n:])
}
