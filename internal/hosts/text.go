package hosts

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// plainEndings mark a word as a host though it has no scheme. Many other endings would take a file for a host: README.md,
// setup.py and install.sh are all domains that anybody might own.
var plainEndings = []string{".com", ".org", ".net", ".edu", ".gov", ".io", ".dev"}

// NamedIn returns the names of the hosts that a person's text speaks of, sorted.
func NamedIn(text string) []string {
	var names []string
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		if name := nameInWord(strings.Trim(word, ".:!?*_[]")); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func endsWord(r rune) bool {
	if r > unicode.MaxASCII {
		return unicode.IsSpace(r) || unicode.IsPunct(r)
	}
	return unicode.IsSpace(r) || strings.ContainsRune("\"'`<>(),;|", r)
}

func nameInWord(word string) string {
	if !strings.Contains(word, ".") {
		return ""
	}
	if address, err := url.Parse(word); err == nil {
		if host, err := OfURL(address); err == nil {
			return host.Name
		}
	}
	start, _, _ := strings.Cut(word, "/")
	host, err := Parse(start)
	if err == nil && (strings.HasPrefix(host.Name, "www.") || slices.Contains(plainEndings, path.Ext(host.Name))) {
		return host.Name
	}
	return ""
}
