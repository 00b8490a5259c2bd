package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzDefinition lays any file over an agent that has every tool.
func FuzzDefinition(f *testing.F) {
	f.Add(sample)
	f.Add("---\ntools: {read: true, bash: false}\npermission:\n  bash: {'*': ask, 'git diff': allow}\n---\nBody")
	f.Add("---\npermissions:\n- action: shell\n  resource: 'git push *'\n  effect: deny\n---\n")
	f.Add("---\ndescription: |\n  Use when: it rains\nallowed-tools: [Read, 'Bash(a, b)'\n---\n")
	path := filepath.Join(f.TempDir(), "a.md")
	load := func(t *testing.T, text string) *Library {
		_ = os.Remove(path) // writing over a file makes some file systems flush it
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		l := &Library{byKey: map[string]*Definition{"a": {Name: "a", Source: BuiltIn}}, skipped: map[string]error{}}
		(&scan{Library: l, root: filepath.Dir(path)}).walk(filepath.Dir(path), true)
		return l
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		plain := load(t, text)
		for _, d := range plain.byKey {
			if len(plain.Problems) > 0 && (d.Source != BuiltIn || plain.skipped["a"] != nil) {
				t.Fatalf("%+v is loaded in spite of %v", d, plain.Problems)
			}
		}
		for _, problem := range plain.Problems {
			if !strings.Contains(problem.Error(), path) {
				t.Fatalf("%q does not name the file", problem)
			}
		}
		if slices.ContainsFunc([]string{"\uFEFF", "\xFE\xFF", "\xFF\xFE"}, func(mark string) bool { return strings.HasPrefix(text, mark) }) {
			return
		}
		windows := load(t, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
		if !reflect.DeepEqual(plain.byKey, windows.byKey) || len(plain.Problems) != len(windows.Problems) {
			t.Fatalf("%+v and %v, but with a BOM and CRLF %+v and %v", plain.byKey, plain.Problems, windows.byKey, windows.Problems)
		}
	})
}

// FuzzRestrictions surrounds a restriction with any lines. The file is refused, or the restriction holds.
func FuzzRestrictions(f *testing.F) {
	f.Add("name: a\ndescription: Use when: it rains", "model: x")
	f.Add("description: \"never closed", "permission:\n  '*': allow")
	f.Add("description: >\n  Examples\nuser: go", "  - Grep\nisolation: worktree")
	f.Add("permission: {'*': deny, bash: allow}", "permissionMode: plan")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before, "---") { // past a closing line, all is body
			return
		}
		for line, holds := range map[string]func(Definition) bool{
			"tools: Read":              func(d Definition) bool { return d.Tools != nil && !grantsUnnamed(d, after) },
			"disallowedTools: Bash,":   func(d Definition) bool { return d.denies("Bash") },
			"fork_strategy: read_only": func(d Definition) bool { return d.Strategy() == ReadOnly },
		} {
			if d, err := parseDefinition("a", "---\n"+before+"\n"+line+"\n"+after+"\n---\nBody", nil); err == nil && !holds(d) {
				t.Fatalf("%q was lost: %+v", line, d)
			}
		}
	})
}

// grantsUnnamed looks for a tool besides Read that the rest of the list does not spell.
func grantsUnnamed(d Definition, rest string) bool {
	return slices.ContainsFunc([]string{"Write", "Glob", "Grep", "WebFetch", "Remember"}, func(tool string) bool {
		return slices.Contains(d.Granted(), tool) && !strings.Contains(fold(rest), fold(tool))
	})
}
