package permit_test

import (
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

// FuzzPattern demands that an entry restrict at least what it would permit, and that a malformed one permit nothing.
func FuzzPattern(f *testing.F) {
	f.Add("Bash(CI=1 go test:*)", "CI=1 go test ./... 2>&1")
	f.Add("Bash(=make > log)", "make > log")
	f.Add("Bash(git * 'a b')", "git commit -m \"a b\"")
	f.Add("Edit(src/**/*.{go,md})", "/project/src/../src/a/b.go")
	f.Add("Read(./docs)", "docs/a")
	f.Add("WebFetch(domain:*.example.com)", "https://a@b.example.com.:8/c")
	f.Add("Delegate(code review, testing)", "code_review")
	f.Add("mcp__db__*", "")
	f.Add("Bash(rm", "rm")
	open := policy(f, "/project", tools{})
	f.Fuzz(func(t *testing.T, entry, subject string) {
		cfg := config.Default()
		cfg.Project, cfg.Tools.Approve = "/project", entries{entry}
		approving, malformed := permit.New(cfg)
		for _, c := range []agent.ToolCall{
			bash(subject), file("Read", subject), file("Write", subject), call("Grep", "path", subject), call("Glob", "pattern", subject),
			fetch(subject), call("Delegate", "agent", subject), call("mcp__db__query"),
		} {
			if outcome(open.Check(c, rules{Only: entries{entry}}, "")) != run && outcome(open.Check(c, rules{Granted: entries{entry}}, "risky")) != run {
				continue
			}
			if malformed != nil {
				t.Fatalf("it permits %v, though: %v", c, malformed)
			}
			if outcome(open.Check(c, rules{Deny: entries{entry}}, "")) == run || outcome(approving.Check(c, rules{}, "")) == run {
				t.Fatalf("it permits %v, but does not restrict it", c)
			}
		}
	})
}

// FuzzCommandLine only reads its lines. It never runs one.
func FuzzCommandLine(f *testing.F) {
	f.Add(`good "$(bad a)" | xargs -I {} sh -c 'good {}' > log`)
	f.Add("for A in *; do env -u B good <<E\n${X:-`bad`}\nE\ndone")
	f.Add("declare -a x=([1]=2); find . -exec bad {} \\; # \\\n[[ $X -eq 1 ]]")
	allowing := policy(f, "/project", tools{Allow: entries{"Bash(good:*)"}})
	denying := policy(f, "/project", tools{Deny: entries{"Bash(bad:*)"}})
	f.Fuzz(func(t *testing.T, line string) {
		allowed := func(line string) bool { return outcome(allowing.Check(bash(line), rules{}, "risky")) == run }
		passed := func(line string) bool { return outcome(denying.Check(bash(line), rules{}, "")) == run }
		if allowed(line) && !passed(line) {
			t.Fatal("it runs only good, and yet may run bad")
		}
		if with := "bad\n" + line; allowed(with) || passed(with) {
			t.Fatal("it hides the command before it")
		}
		quoted := "'" + strings.ReplaceAll(line, "'", `'\''`) + "'"
		if !passed(line) && passed("bash -c "+quoted) && !strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "+") {
			t.Fatal("bash -c hides it")
		}
		if len(line) < 4096 && !strings.ContainsAny(line, "\x00\r") && (!allowed("good "+quoted) || !passed("good "+quoted)) {
			t.Fatal("in quotes, it still counts as code")
		}
		first := denying.Check(bash(line), rules{}, "risky")
		if second := denying.Check(bash(line), rules{Granted: first.Always}, "risky"); outcome(first) == run || outcome(second) == ask {
			t.Fatalf("first %+v, and once that is granted %+v", first, second)
		}
		if outcome(first) == ask && !first.Doubtful && outcome(allowing.Check(bash("bad"), rules{Granted: first.Always}, "risky")) == run {
			t.Fatalf("%q grants another program", first.Always)
		}
	})
}
