package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/internal/testenv"
)

func TestGlob(t *testing.T) {
	p := newProject(t, tree{".gitignore": "out/\n*.log", ".git/a.go": "", "a.go": "", "src/b.go": "", "src/x/c.ts": "", "out/d.go": "", "out/e.log": ""})
	p.must(t, "Write", args{"file_path": "src/new.go", "content": ""})
	for pattern, want := range map[string]string{
		"*.go": "a.go\nsrc/b.go\nsrc/new.go", "./*.go": "a.go", "src/*": "src/b.go\nsrc/new.go", "**/{a,c}.*": "a.go\nsrc/x/c.ts",
		"src/x/": "src/x/c.ts", "out/*": "out/d.go", "*.py": "No matches.",
	} {
		p.want(t, "Glob", args{"pattern": pattern}, want)
	}
	p.want(t, "Glob", args{"pattern": "x/*", "path": "src"}, "src/x/c.ts")
	p.wantError(t, "Glob", args{"pattern": "[a"}, "not a valid pattern")
	p.wantError(t, "Glob", args{"pattern": "*", "path": "gone"}, "does not exist")
}

func TestGrep(t *testing.T) {
	pad := strings.Repeat("é", chunkSize)
	p := newProject(t, tree{".gitignore": "*.log", "a.log": "hit", "b": "miss\nhit\n", "binary": "hit\x00", "long": "\n" + pad + "hit" + pad + "\nHIT"})
	p.must(t, "Write", args{"file_path": "c/new", "content": "a hit"})
	p.want(t, "Grep", args{"pattern": "(?i)hit"},
		"b:2:hit\nc/new:1:a hit\nlong:2:…"+pad[:198]+"hit"+pad[:198]+"…\nlong:3:HIT")
	p.want(t, "Grep", args{"pattern": "hit", "path": "a.log"}, "a.log:1:hit")
	p.want(t, "Grep", args{"pattern": "absent"}, "No matches.")
	p.wantError(t, "Grep", args{"pattern": "f("}, "backslash")
	p.wantError(t, "Grep", args{"pattern": "a", "path": "gone"}, "does not exist")
}

func TestSearchesAreOrderedAndCapped(t *testing.T) {
	files, names := tree{}, []string{}
	for i := range 2 * maxListed {
		name := fmt.Sprintf("%02d/%04d", i/100, i)
		files[name], names = "x", append(names, name)
	}
	p := newProject(t, files)
	const notice = "[Cut after 500 matches. Narrow the pattern or the path.]"
	p.want(t, "Glob", args{"pattern": "*"}, strings.Join(names[:maxListed], "\n")+"\n"+notice)
	p.want(t, "Grep", args{"pattern": "x"}, strings.Join(names[:maxListed], ":1:x\n")+":1:x\n"+notice)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tool := range []string{"Glob", "Grep"} {
		if _, err := p.tools[tool].Run(ctx, p.Env, []byte(`{"pattern":"y"}`)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", tool, err)
		}
	}
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	git, files := testenv.Need(t, "git"), tree{}
	for _, dir := range []string{"", "a/", "a/a/", "a/b/", "a/b/a/", "b/"} {
		for _, name := range []string{"x", "xy", "x.o", "1", "#x", "!x", "x ", "{x,y}", "[x]"} {
			files[dir+name] = ""
		}
	}
	files["b/a"] = ""
	p := newProject(t, files)
	run := func(t rapid.TB, arguments ...string) string {
		cmd := exec.Command(git, arguments...)
		cmd.Dir, cmd.Env = p.Project, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
		out, err := cmd.Output()
		check(t, err)
		return string(out)
	}
	run(t, "init")
	element := rapid.SampledFrom([]string{"a", "b", "*", "**", "a", "x", "x*", "*.o", "?", "***", "*y", "[a-x]", "[!a]", "[^x]*", "[[:digit:]]",
		`\#x`, "#x", `\!x`, `x\ `, "{x,y}", `\[x]`, "[x", `x\`, ""})
	ignoreFile := rapid.Custom(func(t *rapid.T) string {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "option") }
		text, end := pick("", "\uFEFF"), pick("\n", "\r\n")
		for range rapid.IntRange(0, 4).Draw(t, "lines") {
			path := strings.Join(rapid.SliceOfN(element, 1, 3).Draw(t, "path"), "/")
			text += pick("", "", "!", "/", "!/") + path + pick("", "", "/", "  ") + end
		}
		return text
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range []string{".git/info/exclude", ".gitignore", "a/.gitignore"} {
			p.save(t, tree{name: ignoreFile.Draw(t, name)})
		}
		want := strings.FieldsFunc(run(t, "ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		listed := p.must(t, "Glob", args{"pattern": "*"})
		got := slices.DeleteFunc(strings.Split(listed, "\n"), func(line string) bool { return line == "No matches." })
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
	})
}

func TestInnerRepositoryHasItsOwnRules(t *testing.T) {
	p := newProject(t, tree{".gitignore": "*.a", "x.a": "", "lib/.git/info/exclude": "*.b", "lib/src/x.a": "", "lib/src/x.b": ""})
	for _, path := range []string{"", "lib", "lib/src"} {
		p.want(t, "Glob", args{"pattern": "x.*", "path": path}, "lib/src/x.a")
	}
}
