package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/goccy/go-yaml"
)

// A field is one top-level key of a frontmatter block. Each is parsed alone, so that the stray colon in a
// description, which strict YAML rejects, cannot spoil the tools.
type field struct {
	key  string // folded
	line int
	text string // what follows the colon, further lines included
}

// Keys that hold prose. In it, an unindented "user: ..." line is text and not a key.
var proseKeys = []string{"description", "prompt"}

// usualKeys end a run of prose: Aetheel's own, and those of Claude Code and OpenCode.
var usualKeys = []string{
	"name", "description", "prompt", "triggers", "channels", "model", "engine", "tools", "tool", "allowedtools",
	"disallowedtools", "permission", "permissions", "permissionmode", "maxturns", "maxsteps", "steps", "forkstrategy",
	"integration", "timeoutseconds", "maxrestarts", "isolation", "disable", "color", "mode", "temperature", "topp",
	"skills", "mcpservers", "hooks", "memory", "background", "effort", "initialprompt", "hidden", "category", "version",
	"author", "tags", "license", "metadata",
}

// accessKeys limit what an agent may do, so one that cannot be read must not be passed over.
var accessKeys = []string{"tools", "tool", "allowedtools", "disallowedtools", "permission", "permissions", "permissionmode", "forkstrategy"}

const (
	maxFrontmatter = 64 << 10
	maxBrackets    = 200 // in one value, which bounds its nesting
)

// keyOf splits a line that looks like "key: value", however it is indented.
func keyOf(line string) (key, value string, ok bool) {
	i := strings.IndexAny(line, ":=：")
	if i < 0 {
		return "", "", false
	}
	key = fold(strings.Trim(line[:i], ` "'`))
	value, colon := strings.CutPrefix(line[i:], ":")
	return key, value, colon && key != "" && !strings.HasPrefix(line, "-") && !strings.ContainsAny(key, "#<[{*")
}

func isFence(line string) bool {
	line = strings.TrimSpace(line)
	return len(line) >= 3 && strings.Trim(line, "-") == ""
}

// splitFrontmatter returns a definition's fields and its body. No frontmatter is no error, unless it looks as if
// one with tools was meant.
func splitFrontmatter(text string) ([]field, string, error) {
	lines := strings.Split(text, "\n")
	open := slices.IndexFunc(lines, func(l string) bool { return strings.TrimSpace(l) != "" })
	if open < 0 {
		return nil, "", errors.New("the file is empty")
	}
	if !isFence(lines[open]) {
		for i, line := range lines[:min(len(lines), open+30)] {
			if key, _, _ := keyOf(line); slices.Contains(accessKeys, key) {
				return nil, "", fmt.Errorf("line %d sets %s outside the frontmatter: begin the file with a --- line", i+1, key)
			}
		}
		return nil, strings.TrimSpace(text), nil
	}
	margin, _, _ := strings.Cut(lines[open], "-")
	size := slices.IndexFunc(lines[open+1:], func(l string) bool {
		return isFence(l) && strings.HasPrefix(strings.TrimPrefix(l, margin), "-")
	})
	if size < 0 {
		return nil, "", errors.New("the frontmatter has no closing --- line")
	}
	block, body := lines[open+1:open+1+size], strings.Join(lines[open+size+2:], "\n")
	if len(text)-len(body) > maxFrontmatter {
		return nil, "", errors.New("the frontmatter is larger than the limit of 64 KiB")
	}
	fields, err := splitFields(block, open+2)
	return fields, strings.TrimSpace(body), cmp.Or(err, closedEarly(fields, lines[open+size+2:], open+size+3))
}

// closedEarly finds an access key among settings that go on after the closing line.
func closedEarly(fields []field, body []string, first int) error {
	for i, line := range body[:min(len(body), 30)] {
		if isFence(line) || strings.HasPrefix(line, "```") {
			break
		}
		key, _, isKey := keyOf(line)
		if isKey && unicode.IsLower(rune(line[0])) && slices.Contains(accessKeys, key) && !has(fields, key) {
			return fmt.Errorf("line %d sets %s after the frontmatter's closing --- line", first+i, key)
		}
	}
	return nil
}

func has(fields []field, key string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.key == key })
}

func splitFields(lines []string, first int) ([]field, error) {
	var fields []field
	var margin string
	var astray []field // access keys that are not where a key belongs
	for i, line := range lines {
		if trimmed := strings.TrimLeft(line, " \t"); len(fields) == 0 {
			margin = line[:len(line)-len(trimmed)]
		}
		line = strings.TrimPrefix(line, margin)
		key, value, isKey := keyOf(line)
		isKey = isKey && line[0] != ' ' && line[0] != '\t'
		inProse := len(fields) > 0 && slices.Contains(proseKeys, fields[len(fields)-1].key)
		switch {
		case isKey && (!inProse || slices.Contains(usualKeys, key) || isSetting(key, value)):
			if slices.Contains(accessKeys, key) && has(fields, key) {
				return fields, fmt.Errorf("line %d gives %s a second time", first+i, key)
			}
			fields = append(fields, field{key, first + i, value})
		case strings.HasPrefix(line, "#"):
		default:
			if strings.HasPrefix(strings.ToLower(line), "tools ") || len(fields) == 0 && strings.Contains(line, "tools") {
				key = "tools"
			}
			if slices.Contains(accessKeys, key) {
				astray = append(astray, field{key, first + i, line})
			}
			if len(fields) > 0 {
				fields[len(fields)-1].text += "\n" + strings.TrimRight(line, " \t")
			}
		}
	}
	valid := sync.OnceValue(func() bool { return isYAML(lines) })
	for _, stray := range astray {
		// It is only text if the key is also in its place, or if strict YAML nests it in another.
		if nested := strings.HasPrefix(stray.text, " ") && valid(); !has(fields, stray.key) && !nested {
			return fields, fmt.Errorf("line %d seems to set %s: write it as key: value, at the start of a line", stray.line, stray.key)
		}
	}
	return fields, nil
}

func isYAML(lines []string) bool {
	_, err := decode[yaml.MapSlice](field{text: "\n  " + strings.Join(lines, "\n  ")})
	return err == nil
}

// isSetting tells an unknown key with a one-word value from a line of an example dialogue.
func isSetting(key, value string) bool {
	return len(strings.Fields(value)) <= 1 && !slices.Contains([]string{"user", "assistant", "context", "example", "examples"}, key)
}

// decode reads the field as YAML.
func decode[T string | yaml.MapSlice | []permission](f field) (T, error) {
	var doc struct{ V T }
	if strings.Count(f.text, "[")+strings.Count(f.text, "{") > maxBrackets {
		return doc.V, errors.New("it has too many brackets")
	}
	source := "v: " + strings.ReplaceAll(strings.TrimLeft(f.text, " \t"), "\t", "  ")
	err := yaml.UnmarshalWithOptions([]byte(source), &doc, yaml.UseOrderedMap())
	return doc.V, err
}

// prose reads a quoted or block value as YAML, and any other as it stands, colons and # signs included.
func (f field) prose() string {
	text := strings.TrimSpace(f.text)
	if text != "" && strings.ContainsAny(text[:1], `"'>|`) {
		if value, err := decode[string](f); err == nil {
			return strings.TrimSpace(value)
		}
		text = strings.Trim(strings.TrimLeft(text, ">|-+"), `"'`)
	}
	return strings.Join(strings.Fields(text), " ")
}

// word reads a short value, less its quotes and its comment.
func (f field) word() string {
	text, _, _ := strings.Cut(strings.TrimSpace(f.text), "\n")
	text, _, _ = strings.Cut(" "+text, " #")
	return strings.Trim(text, " \t\u00a0\"'“”‘’")
}

// list reads a YAML list or a comma string.
func (f field) list() ([]string, error) {
	var bare []string
	for line := range strings.Lines(f.text) {
		line, _, _ = strings.Cut(" "+line, " #")
		if line = strings.TrimSpace(line); line != "" {
			bare = append(bare, strings.TrimPrefix(line, "- "))
		}
	}
	return SplitList(strings.Join(bare, ","))
}

// SplitList splits text at its commas. A comma inside parentheses belongs to its pattern.
func SplitList(text string) ([]string, error) {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		if text, bracketed = strings.CutSuffix(inner, "]"); !bracketed {
			return nil, errors.New("the list has no closing ]")
		}
	}
	items, ok := splitOutsideParentheses(text, ",;")
	if !ok {
		return nil, errors.New("its parentheses do not match")
	}
	list := []string{}
	for _, item := range items {
		if item = strings.Trim(item, " \t\u00a0\"'“”‘’"); item != "" {
			list = append(list, item)
		}
	}
	return list, nil
}

func splitOutsideParentheses(text, separators string) (parts []string, balanced bool) {
	depth := 0
	parts = strings.FieldsFunc(text, func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		return depth == 0 && strings.ContainsRune(separators, r)
	})
	return parts, depth == 0
}

// isMap reports whether the value is written as name: value pairs.
func (f field) isMap() bool {
	for line := range strings.Lines(f.text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			name, _, pair := strings.Cut(line+" ", ": ")
			return line[0] == '{' || pair && !strings.ContainsAny(name, "([,") && line[0] != '-'
		}
	}
	return false
}
