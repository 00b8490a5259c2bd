package permit_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/files"
)

// The real Glob is run, because it and the rules must agree on where a pattern leads.
func TestGlobListsOnlyWhatMayBeRead(t *testing.T) {
	project, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(project, fstest.MapFS{"docs/open.md": {}, "secrets/closed.md": {}}); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("../secrets", project+"/docs/link"); err != nil {
		t.Fatal(err)
	}
	all := files.Tools(sandbox.New(config.Default(), nil))
	glob := all[slices.IndexFunc(all, func(tool actors.Tool) bool { return tool.Name == "Glob" })]
	for name, c := range map[string]struct {
		tools tools
		rules rules
	}{
		"denied to all":   {tools: tools{Deny: entries{"Read(secrets/**)"}}},
		"denied to one":   {rules: rules{Deny: entries{"Read(secrets/**)"}}},
		"Read is limited": {rules: rules{Only: entries{"Read(docs/**)", "Glob"}}},
		"Glob is limited": {rules: rules{Only: entries{"Glob(docs/**)"}}},
	} {
		t.Run(name, func(t *testing.T) {
			p := policy(t, project, c.tools)
			f, err := fork.New(t.TempDir(), p.Hidden).Open(t.Context(), actors.ForkSpec{ID: "task", Project: project, Strategy: config.ReadOnly})
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			list := func(path, pattern string) string {
				asked := call("Glob", "path", path, "pattern", pattern)
				if outcome(p.Check(asked, c.rules, "")) != run {
					return ""
				}
				out, _ := glob.Run(t.Context(), actors.Env{Project: project, Files: f}, json.RawMessage(asked.Args))
				return out
			}
			if got := list("", "docs/*.md"); !strings.Contains(got, "open.md") {
				t.Errorf("docs/*.md lists %q", got)
			}
			for _, path := range []string{"", "docs"} {
				for _, pattern := range []string{
					"secrets", "secrets/", "secrets/*", "**", "*/*", "s*/*", "{docs,secrets}/*", "{../secrets,a}/*", `s\ecrets/*`, "../secrets/*",
					"docs/../secrets/*", "docs/*/../../secrets/*", "docs/link/*", "link/", "**/link/*", project + "/secrets/*", project + "/*/*",
				} {
					if got := list(path, pattern); strings.Contains(got, "closed.md") {
						t.Errorf("%s in %q lists %q", pattern, path, got)
					}
				}
			}
		})
	}
}
