package files

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/aetheel/aetheel/internal/tools/files/text"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
)

func TestEditKeepsConventions(t *testing.T) {
	for name, c := range map[string]struct{ file, from, to, want string }{
		"plain":       {"a\nb\n", "b", "$1", "a\n$1\n"},
		"CRLF":        {"a\r\nb\r\nc", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc"},
		"quoted CRLF": {"a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
		"last line":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"mixed":       {"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nB\nc\n", "a\r\nB\nB\nc\r\n"},
		"BOM":         {"\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		"Latin-1":     {"caf\xe9 a\n", " a", " b", "caf\xe9 b\n"},
		"UTF-16":      {"\xff\xfea\x00\r\x00\n\x00", "a\n", "é\n\n", "\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00"},
	} {
		p := newProject(t, tree{name: c.file})
		p.must(t, "Edit", args{"file_path": name, "old_string": c.from, "new_string": c.to})
		p.wantFile(t, name, c.want)
	}
}

func TestEditLeavesOtherLinesAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		for i, end := range rapid.SliceOfN(rapid.SampledFrom([]string{"\n", "\r\n"}), 1, 8).Draw(t, "ends") {
			lines = append(lines, fmt.Sprint("<", i, end))
		}
		cuts := rapid.SliceOfN(rapid.IntRange(0, len(lines)), 4, 4).Draw(t, "cuts")
		if slices.Sort(cuts); cuts[0] == cuts[3] {
			t.Skip("nothing is quoted")
		}
		span := func(i, j int) string { return strings.Join(lines[i:j], "") }
		added := strings.Repeat("new\n", rapid.IntRange(0, 3).Draw(t, "added"))
		doc, err := text.Parse([]byte(span(0, len(lines))))
		check(t, err)
		got, err := doc.Replace([]int{len(text.PlainNewlines(span(0, cuts[0])))}, text.PlainNewlines(span(cuts[0], cuts[3])), text.PlainNewlines(span(cuts[0], cuts[1])+added+span(cuts[2], cuts[3]))).Encode()
		check(t, err)
		rest, keptHead := strings.CutPrefix(string(got), span(0, cuts[1]))
		rest, keptTail := strings.CutSuffix(rest, span(cuts[2], len(lines)))
		if !keptHead || !keptTail || text.PlainNewlines(rest) != added {
			t.Fatalf("%q became %q", lines, got)
		}
	})
}

func TestEditExplainsAndChangesNothing(t *testing.T) {
	files := tree{"a": "one\n\tif x {\none\naaa\n", "binary": "one\x00", "broken": "\xff\xfeo\x00\x00\xd8"}
	p := newProject(t, files)
	for from, want := range map[string]string{
		"one": "2 times in a, first at line 1 and last at line 3", "aa": "2 times", "2\t\tif x {": "leave out the line numbers",
		"if x {\ntwo": "The nearest text is:\n2\t\tif x {\n3\tone", "absent": "The file holds:\n1\tone", "": "cannot be empty", "new": "the same",
	} {
		p.wantError(t, "Edit", args{"file_path": "a", "old_string": from, "new_string": "new"}, want)
	}
	p.wantError(t, "Edit", args{"file_path": "binary", "old_string": "o", "new_string": ""}, "binary")
	p.wantError(t, "Edit", args{"file_path": "broken", "old_string": "o", "new_string": ""}, "invalid in its encoding")
	p.wantError(t, "Edit", args{"file_path": "a", "old_string": "aaa"}, "new_string")
	p.wantError(t, "Write", args{"file_path": "a", "text": "misnamed"}, "content")
	for name, content := range files {
		p.wantFile(t, name, content)
	}
	p.want(t, "Edit", args{"file_path": "a", "old_string": "one\n", "new_string": "", "replace_all": true}, "Edited a in 2 places.")
	p.wantFile(t, "a", "\tif x {\naaa\n")
}

func TestWriteKeepsConventions(t *testing.T) {
	p := newProject(t, tree{"windows": "\uFEFFold\r\n", "wide": "\xfe\xff\x00o", "binary": "\x00\r\n", "unix": "old\n", "empty": ""})
	for name, want := range map[string]string{
		"windows": "\uFEFFa\r\nb\r\n", "wide": "\xfe\xff\x00a\x00\n\x00b\x00\n", "binary": "a\nb\n", "empty": "a\nb\n", "new/dir/file": "a\nb\n",
	} {
		_, _ = p.call("Read", args{"file_path": name}) // one of them is new
		p.must(t, "Write", args{"file_path": name, "content": "a\nb\n"})
		p.wantFile(t, name, want)
	}
	p.must(t, "Read", args{"file_path": "unix"})
	p.must(t, "Write", args{"file_path": "unix", "content": "a\r\n"})
	p.wantFile(t, "unix", "a\r\n")
	p.wantError(t, "Write", args{"file_path": "new/dir", "content": ""}, "new/dir")
}

func TestUsersChangeSurvivesTheMerge(t *testing.T) {
	const before = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	byUser, byAgent := strings.Replace(before, "9", "user", 1), strings.Replace(before, "1", "agent", 1)
	p := newProject(t, tree{"written": before, "edited": before})
	p.must(t, "Read", args{"file_path": "written"})
	p.must(t, "Edit", args{"file_path": "edited", "old_string": "1", "new_string": "agent"})
	p.save(t, tree{"written": byUser, "edited": byUser})
	p.must(t, "Write", args{"file_path": "written", "content": byAgent})
	merge, err := p.fork.Merge(t.Context(), actors.MergeOptions{Request: "request"})
	check(t, err)
	for _, name := range []string{"written", "edited"} {
		if got, _ := os.ReadFile(p.Project + "/" + name); string(got) != strings.Replace(byAgent, "9", "user", 1) {
			t.Errorf("%s holds %q after %+v", name, got, merge)
		}
	}
}

func TestOnlyAWholeReadCountsAsSeeingTheUsersChange(t *testing.T) {
	const before = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	type call struct {
		tool string
		args
	}
	for name, c := range map[string]struct {
		calls []call
		seen  bool
	}{
		"an edit":      {calls: []call{{"Edit", args{"old_string": "1", "new_string": "agent"}}}},
		"the start":    {calls: []call{{"Read", args{"limit": 3}}}},
		"a gap":        {calls: []call{{"Read", args{"limit": 3}}, {"Read", args{"offset": 8}}}},
		"all of it":    {calls: []call{{"Read", args{}}}, seen: true},
		"page by page": {calls: []call{{"Read", args{"limit": 3}}, {"Read", args{"offset": 4, "limit": 3}}, {"Read", args{"offset": 7}}}, seen: true},
	} {
		p := newProject(t, tree{name: before})
		p.must(t, "Read", args{"file_path": name})
		p.save(t, tree{name: strings.Replace(before, "6", "user", 1)})
		for _, call := range c.calls {
			call.args["file_path"] = name
			p.must(t, call.tool, call.args)
		}
		want := strings.NewReplacer("1", "agent", "3", "more").Replace(before)
		if result := p.must(t, "Write", args{"file_path": name, "content": want}); strings.Contains(result, "were kept") == c.seen {
			t.Errorf("after %s: %s", name, result)
		}
		if !c.seen {
			want = strings.Replace(want, "6", "user", 1)
		}
		p.wantFile(t, name, want)
	}
}

func TestAReadThatFindsNothingLetsTheFileBeWrittenAgain(t *testing.T) {
	p := newProject(t, tree{"a": "old"})
	p.must(t, "Read", args{"file_path": "a"})
	check(t, os.Remove(p.Project+"/a"))
	p.wantError(t, "Write", args{"file_path": "a", "content": "old"}, "read it again")
	p.wantError(t, "Read", args{"file_path": "a"}, "does not exist")
	p.must(t, "Write", args{"file_path": "a", "content": "old"})
	merge, err := p.fork.Merge(t.Context(), actors.MergeOptions{})
	if check(t, err); !slices.Equal(merge.Files, []string{"a"}) {
		t.Errorf("merged %+v", merge)
	}
}

func TestWriteReplacesOnlyWhatHasBeenRead(t *testing.T) {
	p := newProject(t, tree{"a": "1\n2\n3\n"})
	replace := args{"file_path": "a", "content": "new\n"}
	p.wantError(t, "Write", replace, "a exists, with 3 lines, and you have not read all of it")
	p.must(t, "Grep", args{"pattern": "."})
	p.must(t, "Edit", args{"file_path": "a", "old_string": "2", "new_string": "two"})
	p.must(t, "Read", args{"file_path": "a", "limit": 1})
	p.wantError(t, "Write", replace, "not read all of it")
	p.must(t, "Read", args{"file_path": "a", "offset": 2})
	p.must(t, "Edit", args{"file_path": "a", "old_string": "two", "new_string": "2"})
	p.wantError(t, "Write", args{"file_path": "a", "content": "1\tone\n2\t2\n3\t3\n"}, "line numbers")
	p.want(t, "Write", replace, "Wrote a: 1 line in place of its 3 lines.")
	p.want(t, "Write", args{"file_path": "b", "content": "1\ttab\n2\tle\n"}, "Wrote b, a new file of 2 lines.")
	p.must(t, "Write", args{"file_path": "b", "content": "again"})
}

const latinNote = "[The file is not UTF-8. It is taken for windows-1252, and edits keep that.]\n"

func TestADeclaredEncodingIsReadAndEdited(t *testing.T) {
	for e, words := range map[encoding.Encoding]string{
		japanese.ShiftJIS:     "これは設定ファイルです。名前と住所をここに書いてください。",
		simplifiedchinese.GBK: "这是一个配置文件，请在这里写下你的名字和地址。",
		charmap.Windows1251:   "Это файл настроек, в котором нужно указать ваше имя и адрес для связи.",
		charmap.Windows1252:   "Não é possível abrir a configuração à mão.",
	} {
		saved := func(text string) string {
			encoded, err := e.NewEncoder().String(text)
			check(t, err)
			return encoded
		}
		name, err := htmlindex.Name(e)
		check(t, err)
		head := "<meta charset=" + name + ">\n"
		p := newProject(t, tree{"a": saved(head + "x = 1\n# " + words + "\n")})
		if got := p.must(t, "Read", args{"file_path": "a"}); !strings.Contains(got, words) {
			t.Errorf("got %s", got)
		}
		p.must(t, "Edit", args{"file_path": "a", "old_string": "x = 1", "new_string": words})
		p.wantFile(t, "a", saved(head+words+"\n# "+words+"\n"))
	}
}

func TestLegacyEncodingIsKept(t *testing.T) {
	p := newProject(t, tree{"latin": "caf\xe9 1\r\n", "stray": "é \x81 1\n"})
	p.want(t, "Read", args{"file_path": "latin"}, latinNote+"1\tcafé 1\n")
	p.must(t, "Write", args{"file_path": "latin", "content": "café 2\n"})
	p.must(t, "Edit", args{"file_path": "latin", "old_string": "é 2", "new_string": "é ç"})
	p.wantError(t, "Edit", args{"file_path": "latin", "old_string": "ç", "new_string": "世"}, "windows-1252, which has no '世'")
	p.wantFile(t, "latin", "caf\xe9 \xe7\r\n")
	p.want(t, "Read", args{"file_path": "stray"}, "1\té \uFFFD 1\n")
	p.wantError(t, "Write", args{"file_path": "stray", "content": "é \uFFFD 2\n"}, "would destroy them")
	p.must(t, "Edit", args{"file_path": "stray", "old_string": "1", "new_string": "2"})
	p.wantFile(t, "stray", "é \x81 2\n")
}

// Whatever the encoding really is, writing back what Read showed harms no byte, or is refused.
func TestNoByteIsHarmed(t *testing.T) {
	p, n := newProject(t, nil), 0
	rapid.Check(t, func(t *rapid.T) {
		n++
		name := fmt.Sprint("file", n)
		rest := string(rapid.SliceOfN(rapid.ByteRange(0x20, 0xff), 1, 30).Draw(t, "bytes"))
		p.save(t, tree{name: "<one>" + rest})
		_, shown, _ := strings.Cut(p.must(t, "Read", args{"file_path": name}), "1\t")
		if _, err := p.call("Write", args{"file_path": name, "content": strings.Replace(shown, "<one>", "<two>", 1)}); err != nil {
			p.must(t, "Edit", args{"file_path": name, "old_string": "<one>", "new_string": "<two>"})
		}
		p.wantFile(t, name, "<two>"+rest)
	})
}

func TestEditSaysWhatItForgave(t *testing.T) {
	p := newProject(t, tree{"a.go": "{\r\n\tx := 1\r\n}\r\n"})
	p.want(t, "Edit", args{"file_path": "a.go", "old_string": "    x := 1", "new_string": "    x := 2\n    y := 3"},
		"Edited a.go at line 2. The text there differed from old_string in white space or punctuation, and the file's style was kept. It is now:\n2\t\tx := 2\n3\t\ty := 3")
	p.wantFile(t, "a.go", "{\r\n\tx := 2\r\n\ty := 3\r\n}\r\n")
}
