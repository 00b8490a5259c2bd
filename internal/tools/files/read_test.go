package files

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aetheel/aetheel/internal/tools/files/text"

	"pgregory.net/rapid"
)

func TestRead(t *testing.T) {
	p := newProject(t, tree{
		"plain": "a\n\né\n", "windows": "\uFEFFa\r\n\r\né\r\n", "crlf": "a\r\n\r\né\r\n",
		"le": "\xff\xfea\x00\r\x00\n\x00\n\x00\xe9\x00\n\x00", "be": "\xfe\xff\x00a\x00\n\x00\n\x00\xe9\x00\n",
		"latin1": "caf\xe9", "dir/empty": "", "image": "\x89PNG\r\n\x1a\n\x00\x00",
	})
	for _, name := range []string{"plain", "windows", "crlf", "le", "be"} {
		p.want(t, "Read", args{"file_path": name}, "1\ta\n2\t\n3\té\n")
		p.want(t, "Read", args{"file_path": name, "offset": 3, "limit": 1}, "3\té\n")
		p.want(t, "Read", args{"file_path": name, "limit": 1}, "1\ta\n\n[Lines 1-1 shown. Continue with offset=2.]")
		p.want(t, "Grep", args{"path": name, "pattern": "^(a|é)$"}, name+":1:a\n"+name+":3:é")
	}
	p.want(t, "Read", args{"file_path": "latin1"}, latinNote+"1\tcafé")
	p.want(t, "Grep", args{"path": "latin1", "pattern": "fé"}, "latin1:1:café")
	p.want(t, "Grep", args{"path": "latin1", "pattern": "caf"}, "latin1:1:café")
	p.want(t, "Read", args{"file_path": "dir/empty"}, "[dir/empty is empty.]")
	p.want(t, "Read", args{"file_path": "image"}, "[image is a binary file.]")
	p.want(t, "Read", args{"file_path": "dir"}, "[dir is a folder, with:]\ndir/empty")
	p.wantError(t, "Read", args{"file_path": "gone"}, "does not exist")
	p.wantError(t, "Read", args{"file_path": "plain", "offset": 4}, "ends at line 3")
	p.wantError(t, "Read", args{"file_path": "plain", "limit": -1}, "negative")
	p.wantError(t, "Read", args{}, "required")
}

func TestPagesReachEveryByte(t *testing.T) {
	p := newProject(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		var all strings.Builder
		for range rapid.IntRange(1, 6).Draw(t, "runs") {
			all.WriteString(strings.Repeat(rapid.SampledFrom([]string{"x", "世", "a line\n", "\r\n"}).Draw(t, "unit"),
				rapid.SampledFrom([]int{1, handleWidth - 1, handleWidth, fileWidth - 1, fileWidth}).Draw(t, "times")))
		}
		p.save(t, tree{"file": all.String()})
		p.Handle = func(name string) (io.ReadCloser, error) {
			if name != "journal:1" {
				return nil, nil
			}
			return io.NopCloser(strings.NewReader(all.String())), nil
		}
		name := rapid.SampledFrom([]string{"file", "journal:1"}).Draw(t, "name")
		var got strings.Builder
		for offset := 1; offset > 0; {
			page, notice, _ := strings.Cut(p.must(t, "Read", args{"file_path": name, "offset": offset}), "\n[Lines")
			if len(page) > maxResult {
				t.Fatalf("a page has %d bytes", len(page))
			}
			if name == "file" { // each part of a long line is a line of its own
				page = regexp.MustCompile(`(?m)^\d+\t`).ReplaceAllString(page, "")
			}
			got.WriteString(page)
			offset, _ = strconv.Atoi(strings.Trim(notice[strings.LastIndex(notice, "=")+1:], ".]"))
		}
		pages, want := got.String(), text.PlainNewlines(all.String())
		if name == "file" && slices.ContainsFunc(strings.Split(want, "\n"), func(line string) bool { return len(line) > fileWidth-utf8.UTFMax }) {
			pages, want = strings.ReplaceAll(pages, "\n", ""), strings.ReplaceAll(want, "\n", "")
		}
		if pages != want {
			t.Fatalf("the pages hold %d bytes of %d", got.Len(), all.Len())
		}
	})
}

func TestHugeFileIsStreamed(t *testing.T) {
	const lines = maxLoad / 64
	p := newProject(t, tree{"huge": strings.Repeat(strings.Repeat("x", 63)+"\n", lines) + "last"})
	p.want(t, "Read", args{"file_path": "huge", "offset": lines + 1}, fmt.Sprint(lines+1, "\tlast"))
	p.want(t, "Grep", args{"pattern": "last"}, fmt.Sprintf("huge:%d:last", lines+1))
	p.wantError(t, "Edit", args{"file_path": "huge", "old_string": "last", "new_string": ""}, "larger than")
}

func BenchmarkRead(b *testing.B) {
	p := newProject(b, tree{"src/a.txt": strings.Repeat(strings.Repeat("x", 63)+"\n", 64)})
	run, raw := p.tools["Read"].Run, json.RawMessage(`{"file_path":"src/a.txt"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := run(b.Context(), p.Env, raw); err != nil {
			b.Fatal(err)
		}
	}
}

func TestPageFitsWhatTheModelCanBeShown(t *testing.T) {
	p := newProject(t, tree{"a": strings.Repeat("some words\n", 1000)})
	p.Room = 3000
	if got := p.must(t, "Read", args{"file_path": "a"}); len(got) > p.Room || !strings.Contains(got, "Continue with offset=") {
		t.Errorf("got %d bytes, ending in %q", len(got), got[len(got)-50:])
	}
}

func TestNearPathIsFoundOrSuggested(t *testing.T) {
	p := newProject(t, tree{
		"src/calc.py": "calc", "Shot 1\u202fPM.txt": "shot", "cafe\u0301.md": "café", "a/util.go": "", "b/util.go": "", "app/[id]/page.tsx": "",
	})
	for wrong, want := range map[string]string{
		"calc.py": "calc", "SRC/Calc.py": "calc", `src\calc.py`: "calc", "/path/to/src/calc.py": "calc", "@src/calc.py": "calc",
		"Shot 1 PM.txt": "shot", "café.md": "café",
	} {
		if got := p.must(t, "Read", args{"file_path": wrong}); !strings.HasPrefix(got, "[There is no "+wrong) || !strings.HasSuffix(got, "1\t"+want) {
			t.Errorf("%s: got %q", wrong, got)
		}
	}
	for wrong, want := range map[string]string{
		"util.go": "a/util.go or b/util.go?", "x/b/util.go": "b/util.go or a/util.go?", "src/clac.py": "src/calc.py?", "src/calc.js": "src/calc.py?",
	} {
		p.wantError(t, "Read", args{"file_path": wrong}, "Did you mean "+want)
	}
	p.wantError(t, "Edit", args{"file_path": "calc.py", "old_string": "calc", "new_string": ""}, "Did you mean src/calc.py?")
	p.must(t, "Edit", args{"file_path": "café.md", "old_string": "café", "new_string": "tea"})
	p.wantFile(t, "cafe\u0301.md", "tea")
	p.wantError(t, "Grep", args{"pattern": "x", "path": "Src"}, "Did you mean src?")
	for pattern, want := range map[string]string{"*.PY": "src/calc.py", "src": "src/calc.py", "app/[id]/*.tsx": "app/[id]/page.tsx", "clac.py": "src/calc.py?"} {
		if got := p.must(t, "Glob", args{"pattern": pattern}); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q", pattern, got)
		}
	}
}

func TestDependenciesCanBeReadAndSearched(t *testing.T) {
	p := newProject(t, tree{"../mod/lib@v1/lib.go": "package lib", "../mod/lib@v1/.env": "KEY", "../private/notes": "KEY"})
	cache := filepath.Join(p.Project, "../mod")
	check(t, os.Symlink("../private/notes", cache+"/link"))
	p.cfg.Getenv = func(name string) string { return map[string]string{"GOMODCACHE": cache}[name] }
	p.want(t, "Read", args{"file_path": cache + "/lib@v1/lib.go"}, "1\tpackage lib")
	p.want(t, "Grep", args{"path": cache, "pattern": "KEY|lib"}, cache+"/lib@v1/lib.go:1:package lib")
	p.want(t, "Glob", args{"pattern": cache + "/lib@v1/*"}, cache+"/lib@v1/lib.go")
	p.wantError(t, "Read", args{"file_path": cache + "/lib@v1/.env"}, "permission")
	p.wantError(t, "Read", args{"file_path": cache + "/link"}, "outside the project")
	p.wantError(t, "Write", args{"file_path": cache + "/new.go", "content": ""}, "outside the project")
	p.Sandbox.Kind = "container"
	p.wantError(t, "Read", args{"file_path": cache + "/lib@v1/lib.go"}, "outside the project")
}

const study = `{
 "cells": [
  {
   "cell_type": "code",
   "outputs": [{"data": {"image/png": "AAAA", "text/plain": ["<Figure>"]}}, {"traceback": ["\u001b[31mBoom\u001b[0m"]}],
   "source": [
    "x = \"a\"\n",
    "draw(x)"
   ]
  },
  {"cell_type": "markdown", "source": "On draw"}
 ]
}
`

func TestNotebookIsReadAndEditedByCell(t *testing.T) {
	p := newProject(t, tree{"s.ipynb": study})
	p.want(t, "Read", args{"file_path": "s.ipynb"}, "1\t[Cell 1: code]\n2\tx = \"a\"\n3\tdraw(x)\n4\t[Output: image/png, text/plain]\n5\t<Figure>\n"+
		"6\t[Output]\n7\tBoom\n8\t[Cell 2: markdown]\n9\tOn draw\n")
	p.wantError(t, "Edit", args{"file_path": "s.ipynb", "old_string": "draw", "new_string": "plot"}, "cells [1 2]")
	p.wantError(t, "Edit", args{"file_path": "s.ipynb", "old_string": `"markdown",`, "new_string": ""}, "not in the source of any one cell")
	p.wantError(t, "Write", args{"file_path": "s.ipynb", "content": "[Cell 1: code]"}, "is a notebook")
	p.must(t, "Edit", args{"file_path": "s.ipynb", "old_string": "\"a\"\ndraw", "new_string": "\"<b>\"\ndraw"})
	p.must(t, "Edit", args{"file_path": "s.ipynb", "old_string": "draw", "new_string": "plot", "replace_all": true})
	p.wantFile(t, "s.ipynb", strings.NewReplacer(`\"a\"`, `\"<b>\"`, "draw", "plot").Replace(study))
}
