package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errTooLarge = fmt.Errorf("larger than %d MiB", maxLoad>>20)

// load returns a whole file, or errTooLarge.
func load(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, explain(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; Glob lists its files", name)
	case info.Size() > maxLoad:
		return nil, fmt.Errorf("%s is %w", name, errTooLarge)
	}
	// The spare byte shows, without a second read, whether the file has grown.
	content := make([]byte, info.Size()+1)
	n, err := io.ReadAtLeast(file, content, max(1, len(content)-1))
	if n == len(content) {
		rest, err := io.ReadAll(file)
		return append(content, rest...), err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return content[:n], err
}

// byBOM returns the encoding that content's byte order mark names, or nil. It reads and writes the mark too.
func byBOM(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xEF\xBB\xBF")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xFF\xFE")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xFE\xFF")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// decoded drops a byte order mark from r, and turns UTF-16 into UTF-8.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func isBinary(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }

func plainNewlines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// A document is a file's text as a model sees it, and what it takes to save it as it was found.
type document struct {
	text     string
	crlf     []bool // for each newline in text
	encoding encoding.Encoding
}

// parse refuses content that it could not save again byte for byte.
func parse(content []byte) (document, error) {
	doc, text := document{encoding: byBOM(content)}, content
	if doc.encoding != nil {
		text, _ = doc.encoding.NewDecoder().Bytes(content) // a failure shows in the comparison below
	}
	if isBinary(text) {
		return doc, errors.New("is a binary file")
	}
	doc.text = plainNewlines(string(text))
	for line := range bytes.Lines(text) {
		if bytes.HasSuffix(line, []byte("\n")) {
			doc.crlf = append(doc.crlf, bytes.HasSuffix(line, []byte("\r\n")))
		}
	}
	if saved, err := doc.encode(); err != nil || !bytes.Equal(saved, content) {
		return doc, errors.New("has bytes that are invalid in its encoding, which an edit would change")
	}
	return doc, nil
}

func (d document) encode() ([]byte, error) {
	content, rest := make([]byte, 0, len(d.text)+len(d.crlf)), d.text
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
	return d.encoding.NewEncoder().Bytes(content)
}

// replace changes every occurrence of from, which is not empty, to to. Each line keeps its end, and an added line
// takes its neighbour's.
func (d document) replace(from, to string) document {
	fromLines, toLines, tail := newlines(from), newlines(to), sharedTail(from, to)
	var crlf []bool
	line, rest := 0, d.text
	for {
		before, after, found := strings.Cut(rest, from)
		start := line + newlines(before)
		crlf = append(crlf, d.crlf[line:start]...)
		if !found {
			return document{strings.ReplaceAll(d.text, from, to), crlf, d.encoding}
		}
		for i := range toLines - tail {
			nearest := min(start+min(i, fromLines-tail), len(d.crlf)-1)
			crlf = append(crlf, nearest >= 0 && d.crlf[nearest])
		}
		line, rest = start+fromLines, after
		crlf = append(crlf, d.crlf[line-tail:line]...)
	}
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

func newlines(text string) int { return strings.Count(text, "\n") }
