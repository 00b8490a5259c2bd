package permit

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// backupMarks match the names that editors, tools and people give to a copy of a file. The groups of each, put
// together, are the name of the original.
var backupMarks = sync.OnceValue(func() []*regexp.Regexp {
	const words = `bak|bk|bkp|backup|old|orig|original|save|saved|copy`
	return []*regexp.Regexp{
		regexp.MustCompile(`^#(.+)#$`),
		regexp.MustCompile(`^(.+)\.(?:sw[a-px]|un~|kate-swp)$`),
		regexp.MustCompile(`^(.+?)(?:\.~\d+)?~$`),
		regexp.MustCompile(`^(.+)\.(?:tmp|temp|new|prev|rej|gz|bz2|xz|zst|\d[\d_-]*)$`),
		regexp.MustCompile(`^(.+)___jb_(?:tmp|old|bak)___$`),
		regexp.MustCompile(`^(.+?)[_-]\d{4}-?\d\d-?\d\d[\d_-]*$`),
		regexp.MustCompile(`^(.+?)(?:(?: - |[._ -])(?:` + words + `)[ _-]?\d*| \(\d+\))(\.\w+)?$`),
	}
})

// originals lists the paths that a path in lower case may be a copy of.
func originals(name string) []string {
	var names []string
	for of := originalPath(name); of != ""; of = originalPath(of) {
		names = append(names, of)
		// An editor puts a dot before its swap file's name, unless that has one already.
		if dir, base := path.Split(of); len(base) > 1 && base[0] == '.' {
			names = append(names, dir+base[1:])
		}
	}
	return names
}

// original returns the name that a file in lower case is a copy of, by one of its marks. It is empty if there is none.
func original(base string) string {
	if !mayBeBackup(base) {
		return ""
	}
	for _, mark := range backupMarks() {
		if groups := mark.FindStringSubmatch(base); groups != nil {
			return strings.Join(groups[1:], "")
		}
	}
	return ""
}

// mayBeBackup spares nearly every name in a project the cost of [backupMarks].
func mayBeBackup(base string) bool {
	const dateDigits = 8
	unnumbered := strings.TrimRight(base, "0123456789_-")
	isNumbered := unnumbered != base && strings.HasSuffix(unnumbered, ".") || len(base)-len(unnumbered) > dateDigits
	return isNumbered || strings.HasSuffix(base, "#") || strings.HasSuffix(base, "~") || strings.HasSuffix(base, "___") ||
		hasPrefix(path.Ext(base), ".sw", ".kate", ".tmp", ".temp", ".new", ".prev", ".rej", ".gz", ".bz2", ".xz", ".zst") ||
		containsAny(base, "bak", "bk", "backup", "old", "orig", "save", "copy", " (")
}

// originalPath takes one mark off the last part of a path that has any. It is empty if none has.
func originalPath(name string) string {
	for end := len(name); end > 0; {
		start := strings.LastIndexByte(name[:end], '/') + 1
		if base := original(name[start:end]); base != "" {
			return name[:start] + base + name[end:]
		}
		end = start - 1
	}
	return ""
}
