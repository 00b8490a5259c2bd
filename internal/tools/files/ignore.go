package files

import (
	"bufio"
	"io/fs"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/tools/files/text"

	"github.com/bmatcuk/doublestar/v4"
)

// A rule is one line of an ignore file.
type rule struct {
	pattern        string // in doublestar's syntax
	prefix, suffix string // literal ends of the pattern, which rule out most names cheaply
	base           int    // length of the ignore file's folder in a name, with its slash
	anchored       bool   // matches the path from that folder, and not the last element alone
	negated        bool
	foldersOnly    bool
}

// rules are in rising order of precedence.
type rules []rule

// with adds the rules in an ignore file of the folder dir. A file that cannot be read has none, as for git.
func (rs rules) with(files fs.FS, dir, ignoreFile string) rules {
	base := child(dir, "")
	file, err := files.Open(base + ignoreFile)
	if err != nil {
		return rs
	}
	defer file.Close()
	rs = slices.Clip(rs)
	for lines := bufio.NewScanner(text.WithoutBOM(file)); lines.Scan(); {
		if r, ok := parseRule(lines.Text()); ok {
			r.base = len(base)
			rs = append(rs, r)
		}
	}
	return rs
}

func parseRule(line string) (r rule, ok bool) {
	text := strings.TrimRight(line, " ")
	if escapes := len(text) - len(strings.TrimRight(text, `\`)); escapes%2 == 1 && text != line {
		text += " "
	}
	if strings.HasPrefix(text, "#") {
		return r, false
	}
	text, r.negated = strings.CutPrefix(text, "!")
	text, r.foldersOnly = strings.CutSuffix(text, "/")
	r.anchored = strings.Contains(text, "/")
	text = strings.TrimPrefix(text, "/")
	r.pattern = translate(text)
	r.prefix = text[:strings.IndexAny(text+"*", `*?[\`)]
	r.suffix = strings.TrimPrefix(text[strings.LastIndexAny(text, `*?]\`)+1:], "/")
	return r, text != "" && !strings.HasSuffix(text, "/") && doublestar.ValidatePattern(r.pattern)
}

// translate bridges the differences between git's patterns and doublestar's.
func translate(pattern string) string {
	for strings.Contains(pattern, "***") {
		pattern = strings.ReplaceAll(pattern, "***", "**")
	}
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*" // what is in the folder, and not the folder
	}
	if !strings.ContainsAny(pattern, "{}:") {
		return pattern
	}
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
		"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:xdigit:]", "0-9a-fA-F",
		"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:space:]", " \t\r\n", "[:blank:]", " \t").Replace(pattern)
}

func (rs rules) ignore(name string, folder bool) bool {
	element := name[strings.LastIndexByte(name, '/')+1:]
	for i := range slices.Backward(rs) {
		r, subject := &rs[i], element
		if r.anchored {
			subject = name[r.base:]
		}
		if (folder || !r.foldersOnly) && strings.HasPrefix(subject, r.prefix) && strings.HasSuffix(subject, r.suffix) &&
			doublestar.MatchUnvalidated(r.pattern, subject) {
			return !r.negated
		}
	}
	return false
}
