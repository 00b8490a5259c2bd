package files

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRead(t *testing.T) {
	p := newProject(t, tree{
		"plain": "a\n\né\n", "windows": "\uFEFFa\r\n\r\né\r\n", "crlf": "a\r\n\r\né\r\n",
		"le": "\xff\xfea\x00\r\x00\n\x00\n\x00\xe9\x00\n\x00", "be": "\xfe\xff\x00a\x00\n\x00\n\x00\xe9\x00\n",
		"latin1": "caf\xe9", "dir/empty": "", "image": "\x89PNG\r\n\x1a\n\x00\x00",
	})
	for _, name := range []string{"plain", "windows", "crlf", "le", "be"} {
		p.want(t, "Read", args{"file_path": name}, "a\n\né\n")
		p.want(t, "Read", args{"file_path": name, "offset": 3, "limit": 1}, "é\n")
		p.want(t, "Read", args{"file_path": name, "limit": 1}, "a\n\n[Lines 1-1 shown. Continue with offset=2.]")
		p.want(t, "Grep", args{"path": name, "pattern": "^(a|é)$"}, name+":1:a\n"+name+":3:é")
	}
	p.want(t, "Read", args{"file_path": "latin1"}, "caf\uFFFD")
	p.want(t, "Read", args{"file_path": "dir/empty"}, "[dir/empty is empty.]")
	p.want(t, "Read", args{"file_path": "image"}, "[image is a binary file.]")
	p.wantError(t, "Read", args{"file_path": "dir"}, "is a folder")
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
			if name != "result:1" {
				return nil, nil
			}
			return io.NopCloser(strings.NewReader(all.String())), nil
		}
		name := rapid.SampledFrom([]string{"file", "result:1"}).Draw(t, "name")
		var got strings.Builder
		for offset := 1; offset > 0; {
			page, notice, _ := strings.Cut(p.must(t, "Read", args{"file_path": name, "offset": offset}), "\n[Lines")
			if len(page) > maxResult {
				t.Fatalf("a page has %d bytes", len(page))
			}
			got.WriteString(page)
			offset, _ = strconv.Atoi(strings.Trim(notice[strings.LastIndex(notice, "=")+1:], ".]"))
		}
		if got.String() != plainNewlines(all.String()) {
			t.Fatalf("the pages hold %d bytes of %d", got.Len(), all.Len())
		}
	})
}

func TestHugeFileIsStreamed(t *testing.T) {
	const lines = maxLoad / 64
	p := newProject(t, tree{"huge": strings.Repeat(strings.Repeat("x", 63)+"\n", lines) + "last"})
	p.want(t, "Read", args{"file_path": "huge", "offset": lines + 1}, "last")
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
