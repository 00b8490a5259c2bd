package files

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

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
		doc, err := parse([]byte(span(0, len(lines))))
		check(t, err)
		got, err := doc.replace(plainNewlines(span(cuts[0], cuts[3])), plainNewlines(span(cuts[0], cuts[1])+added+span(cuts[2], cuts[3]))).encode()
		check(t, err)
		rest, keptHead := strings.CutPrefix(string(got), span(0, cuts[1]))
		rest, keptTail := strings.CutSuffix(rest, span(cuts[2], len(lines)))
		if !keptHead || !keptTail || plainNewlines(rest) != added {
			t.Fatalf("%q became %q", lines, got)
		}
	})
}

func TestEditExplainsAndChangesNothing(t *testing.T) {
	files := tree{"a": "one\n\tif x {\none\naaa\n", "binary": "one\x00", "broken": "\xff\xfeo\x00\x00\xd8"}
	p := newProject(t, files)
	for from, want := range map[string]string{
		"one": "2 times in a, first at line 1 and last at line 3", "aa": "2 times", "    if x {": "line 2 differs only in white space",
		"if x {\ntwo": "first line is at line 2", "absent": "Read the file again", "": "cannot be empty", "new": "the same",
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
		p.must(t, "Write", args{"file_path": name, "content": "a\nb\n"})
		p.wantFile(t, name, want)
	}
	p.must(t, "Write", args{"file_path": "unix", "content": "a\r\n"})
	p.wantFile(t, "unix", "a\r\n")
	p.wantError(t, "Write", args{"file_path": "new/dir", "content": ""}, "new/dir")
}

func TestUsersChangeSurvivesTheMerge(t *testing.T) {
	const before = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	byUser, byAgent := strings.Replace(before, "9", "user", 1), strings.Replace(before, "1", "agent", 1)
	p := newProject(t, tree{"written": before, "edited": before})
	p.must(t, "Read", args{"file_path": "written", "limit": 1})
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
