// Package text shows a file to a model as UTF-8 with plain newlines, and saves the model's changes in the file's own
// encoding and style.
package text

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gogs/chardet"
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

// legacy guesses the encoding of content that is not valid UTF-8, and returns it with its name. It is nil if content is
// UTF-8 with stray bytes.
func legacy(content []byte) (encoding.Encoding, string) {
	const sampleSize, sure, enoughLetters = 8 << 10, 30, 16
	start := max(bytes.IndexFunc(content, func(r rune) bool { return r >= utf8.RuneSelf }), 0)
	start = bytes.LastIndexByte(content[:start], '\n') + 1
	sample := content[start:min(start+sampleSize, len(content))]
	// A few accents prove nothing, and mostly mean Latin-1.
	var guesses []chardet.Result
	if letters := slices.DeleteFunc(bytes.Clone(sample), func(c byte) bool { return c < utf8.RuneSelf }); len(letters) >= enoughLetters {
		guesses, _ = chardet.NewTextDetector().DetectAll(sample)
	}
	// Equal guesses come in any order, and Read and Edit must agree.
	best := slices.MaxFunc(append(guesses, chardet.Result{Charset: "windows-1252", Confidence: sure}), func(a, b chardet.Result) int {
		return cmp.Or(a.Confidence-b.Confidence, strings.Compare(b.Charset, a.Charset))
	})
	e, err := htmlindex.Get(strings.Replace(best.Charset, "GB-", "GB", 1))
	if err != nil || e == unicode.UTF8 || isMostlyUTF8(content) {
		return nil, ""
	}
	name, _ := htmlindex.Name(e)
	return e, name
}

func isMostlyUTF8(content []byte) bool {
	lead := 0
	for _, r := range string(content) {
		if r == utf8.RuneError {
			lead--
		} else if r >= utf8.RuneSelf {
			lead++
		}
	}
	return lead >= 0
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
