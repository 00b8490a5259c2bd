package sandbox

import (
	"bytes"
	"path"
	"regexp"
	"strings"
	"sync"
)

// restOfLine takes in the lines that a backslash joins to it.
const restOfLine = `(?:\\\r?\n|.)*`

// secretSettings match what is cut from git's settings, but for their first group.
var secretSettings = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(?im)^([ \t]*)\[credential\b` + restOfLine + `(?:\n\s*[^\s\[]` + restOfLine + `)*`),
		regexp.MustCompile(`(?im)^([ \t]*\[.*\])?[ \t#;]*[\w-]*(?:extraheader|token|secret|pass|password|apikey)[ \t]*=` + restOfLine),
		regexp.MustCompile(`(?i)(proxy[ \t]*=[ \t"]*)[^/\s"]*@`),
	}
})

var urlUser = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:ssh)?://[^/\s"]*@`) })

// withoutCredentials cleans one of git's files: its settings, a reflog or FETCH_HEAD.
func withoutCredentials(name string, content []byte) []byte {
	if strings.HasPrefix(path.Base(name), "config") {
		for _, setting := range secretSettings() {
			content = setting.ReplaceAll(content, []byte("$1"))
		}
	}
	if !bytes.Contains(content, []byte("://")) {
		return content
	}
	return urlUser().ReplaceAllFunc(content, func(match []byte) []byte {
		// A name alone may be a token, but not in an SSH address, which needs it.
		scheme, user, _ := strings.Cut(string(match), "://")
		if scheme == "ssh" && !strings.Contains(user, ":") {
			return match
		}
		return []byte(scheme + "://")
	})
}
