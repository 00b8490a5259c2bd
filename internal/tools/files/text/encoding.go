// Package text shows a file to a model as UTF-8 with plain newlines, and saves the model's changes in the file's own
// encoding and style.
package text

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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

// HasBOM reports whether content begins with a byte order mark.
func HasBOM(content []byte) bool { return byBOM(content) != nil }

// WithoutBOM drops a byte order mark from r, and turns UTF-16 into UTF-8.
func WithoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// legacy returns the encoding of content that is not UTF-8, and its name. It is nil for UTF-8 with some stray bytes.
func legacy(content []byte) (encoding.Encoding, string) {
	_, name, _ := charset.DetermineEncoding(content, "")
	if name == "utf-8" || isMostlyUTF8(content) {
		return nil, ""
	}
	e, _ := htmlindex.Get(name) // unlike charset's own, its encoder refuses what it cannot encode
	return e, name
}

// isMostlyUTF8 looks past the first KiB, which is all that the library does.
func isMostlyUTF8(content []byte) bool {
	lead := 0
	for _, r := range string(content) {
		if r == utf8.RuneError {
			lead--
		} else if r >= utf8.RuneSelf {
			lead++
		}
	}
	return lead > 0
}

// Decode returns content, which has no byte order mark, as UTF-8.
func Decode(content []byte) []byte {
	if utf8.Valid(content) {
		return content
	}
	if e, _ := legacy(content); e != nil {
		content, _ = e.NewDecoder().Bytes(content) // it replaces what it cannot decode
	}
	return bytes.ToValidUTF8(content, []byte("\uFFFD"))
}

// IsBinary goes by a NUL byte, as git does.
func IsBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

// PlainNewlines turns CRLF into LF.
func PlainNewlines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// LineAt returns the number, from 1, of the line that an index is in.
func LineAt(text string, index int) int { return newlines(text[:index]) + 1 }

func newlines(text string) int { return strings.Count(text, "\n") }
