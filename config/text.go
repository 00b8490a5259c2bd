package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile bounds every file that this package reads.
const maxFile = 1 << 20

// readText returns a file's text without a byte order mark, and with plain newlines.
func readText(path string) (string, error) { return jail("").readText(path) }

func (j jail) readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s: not a regular file", path)
	case info.Size() > maxFile:
		return "", fmt.Errorf("%s: larger than the limit of 1 MiB", path)
	}
	f, err := j.open(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s: not UTF-8 text: save it as UTF-8", path)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

// A folder lists a directory, to find its files in any letter case. A missing directory is empty.
type folder struct {
	path    string
	entries []os.DirEntry
	jail    jail
}

func openFolder(path string) folder {
	entries, _ := os.ReadDir(path)
	return folder{path: path, entries: entries}
}

// folder is openFolder for one that a group may have written to. One that links lead out of the group is empty.
func (c *Config) folder(path string) folder {
	f := openFolder(path)
	if f.jail = c.jailOf(path); f.jail != "" {
		if dir, err := f.jail.open(path, os.O_RDONLY); err != nil || dir.Close() != nil {
			f.entries = nil
		}
	}
	return f
}

// find returns the entry of that name, or nil. An exact match goes first.
func (f folder) find(name string) (found os.DirEntry) {
	for _, e := range f.entries {
		if e.Name() == name || found == nil && strings.EqualFold(e.Name(), name) {
			found = e
		}
	}
	return found
}

// pathOf returns the path of the file of that name, or the path that it would get.
func (f folder) pathOf(name string) string {
	if e := f.find(name); e != nil {
		name = e.Name()
	}
	return filepath.Join(f.path, name)
}

// markdown reads an entry that will go into a prompt. A link must lead to a .md, .mdc or editor's rules
// file, so that a cloned project cannot pass a key file off as its instructions.
func (f folder) markdown(e os.DirEntry) (string, error) {
	path := filepath.Join(f.path, e.Name())
	if e.Type()&os.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(path); err != nil || !isMarkdown(strings.TrimSuffix(target, "c")) && !strings.HasSuffix(target, "rules") {
			return "", fmt.Errorf("%s: a link that does not lead to a .md file", path)
		}
	}
	return f.jail.readText(path)
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }
