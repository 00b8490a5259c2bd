package hosts

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// pathEndings mark a word as a host if a path follows. Alone they would take a file for one, as most endings would:
// notes.org, Dockerfile.dev and setup.py are all domains that anybody might own.
var pathEndings = []string{".org", ".net", ".edu", ".gov", ".io", ".dev"}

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
	start, _, hasPath := strings.Cut(word, "/")
	host, err := Parse(start)
	ending := path.Ext(host.Name)
	if err == nil && (strings.HasPrefix(host.Name, "www.") || ending == ".com" || hasPath && slices.Contains(pathEndings, ending)) {
		return host.Name
	}
	return ""
}
