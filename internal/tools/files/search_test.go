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
	p.wantError(t, "Grep", args{"pattern": `f(\d`}, "backslash")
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

func TestGrepFiltersAndModes(t *testing.T) {
	p := newProject(t, tree{"a.py": "1\nHit\n3\n4\n5\nhit\nhit(", "web/b.tsx": "hit\n", "web/b_test.ts": "hit\n"})
	for want, a := range map[string]args{
		"a.py:6:hit\na.py:7:hit(": {"glob": "*.py"},
		"web/b.tsx:1:hit":         {"type": "ts", "glob": "!*_test.*"},
		"a.py\nweb/b.tsx":         {"glob": "*.py,web/*.{tsx,js}", "output_mode": "files_with_matches"},
		"a.py:3":                  {"type": "py", "-i": true, "output_mode": "count"},
		"a.py:6:hit\n[There are more, past head_limit.]":                            {"head_limit": 1},
		"a.py-1-1\na.py:2:Hit\na.py-3-3\n--\na.py-5-5\na.py:6:hit\na.py:7:hit(":     {"path": "a.py", "-i": true, "-C": 1},
		"[The pattern is not a regex, so it was taken as plain text.]\na.py:7:hit(": {"pattern": "hit("},
		"No matches, as no file there fits the glob or the type.":                   {"type": "rust"},
	} {
		if a["pattern"] == nil {
			a["pattern"] = "hit"
		}
		p.want(t, "Grep", a, want)
	}
}

func TestContextCrossesChunks(t *testing.T) {
	p := newProject(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.IntRange(0, 4).Draw(t, "before"), rapid.IntRange(0, 4).Draw(t, "after")
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"hit", "", "x", strings.Repeat("x", chunkSize/2)}), 1, 30).Draw(t, "lines")
		p.save(t, tree{"a": strings.Join(lines, "\n") + "\n"})
		var want, got []string
		for i, line := range lines {
			if line == "hit" {
				want = append(want, fmt.Sprintf("a:%d:hit", i+1))
			} else if slices.Contains(lines[max(0, i-after):min(len(lines), i+before+1)], "hit") {
				want = append(want, fmt.Sprintf("a-%d-%s", i+1, excerpt([]byte(line), 0)))
			}
		}
		for line := range strings.SplitSeq(p.must(t, "Grep", args{"pattern": "hit", "-B": before, "-A": after}), "\n") {
			if line != "--" && line != noMatches {
				got = append(got, line)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %.10q\nwant %.10q", got, want)
		}
	})
}
