package aetheel_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
)

// pages returns the manual, by path.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/README.md", "bench/*.md"} {
		for _, name := range must[[]string](t)(filepath.Glob(pattern)) {
			all[name] = string(must[[]byte](t)(os.ReadFile(name)))
		}
	}
	return all
}

func snippets(page, language string) (all []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestEveryConfigurationInTheManualLoads(t *testing.T) {
	dir, loaded := t.TempDir(), 0
	for name, page := range pages(t) {
		for _, text := range snippets(page, "toml") {
			file := filepath.Join(dir, config.FileName)
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			getenv := func(name string) string { return map[string]string{"AETHEEL_HOME": dir}[name] }
			if _, err := config.Load(config.Source{File: file, Getenv: getenv}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the manual shows no configuration")
	}
}

// A page's snippets are declarations, and make one file.
func TestEveryGoSnippetInTheManualCompiles(t *testing.T) {
	dir := outsideModule(t)
	imports := []string{"context", "errors", "fmt", "io/fs", "os", "strings", "testing", module}
	for _, pkg := range []string{"actors", "actors/agent", "actors/team", "aetheeltest", "cmd/cli", "config"} {
		imports = append(imports, module+"/"+pkg)
	}
	for name, page := range pages(t) {
		code := strings.Join(snippets(page, "go"), "\n")
		if code == "" {
			continue
		}
		source := []byte("package snippets\n")
		for _, pkg := range imports {
			if regexp.MustCompile(`\b` + filepath.Base(pkg) + `\.[A-Z]`).MatchString(code) {
				source = fmt.Appendf(source, "import %q\n", pkg)
			}
		}
		file := filepath.Join(dir, strings.TrimSuffix(name, ".md"), "snippets.go")
		_ = os.MkdirAll(filepath.Dir(file), 0o700)
		if err := os.WriteFile(file, append(source, code...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	goIn(t, dir, "build", "./docs/extending", "./...")
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			target := name
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(name), link[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(regexp.QuoteMeta(link[2]), "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(all[target]) {
				t.Errorf("%s links to %s#%s", name, link[1], link[2])
			}
		}
	}
}
