package permit_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/internal/testenv"
)

func TestAllowNeedsEveryPartToMatch(t *testing.T) {
	allowed := entries{
		"Bash(go test:*)", "Bash(git status)", "Bash(npm run *)", "Bash(CI=1 make)", "Bash(git commit -m 'a b')",
		"Bash(xargs:*)", "Bash(find:*)", "Bash(env:*)", "Bash(sh -c:*)", "Bash(printf:*)",
	}
	p := policy(t, "/project", tools{Allow: allowed})
	for covered, lines := range map[bool][]string{
		true: {
			"go test", "go  test ./... 2>&1", `"go" t\est $PKG *.go`, "git status && npm run lint >/dev/null", "CI=1 make", `git commit -m "a b"`,
			"(go test) | xargs -n 1 go test", "sh -c 'git status'", "go test <<EOF\na\nEOF", "go test # ; rm a", "find . -name '*.go'",
		},
		false: {
			"", "go test; rm -r .", "go test\nrm a", "go test & rm a", "go test | tee a", "go test $(rm a)", "go test `rm a`", "go test <(rm a)",
			"go testx", "'go test'", "git status -s", "./go test", "go $X", "go test > a", "go test >& a", "go test < a", "{ go test; } >> a",
			"PATH=. go test", "PATH=.; go test", "export PATH=.; go test", "for PATH in .; do go test; done", "env PATH=. go test", "CI=2 make",
			"xargs rm", "xargs git status", "find . -exec rm {} +", "env rm a", "sh -c 'rm a'", `sh -c "$X"`, "go test 'open", "printf -v PATH .",
			"go test <<EOF\n$(rm a)\nEOF", "go test ${X:-$(rm a)}", "go test $((X))", "go test ${X@P}", "go() { rm a; }; go test",
			"go test # a \\\nrm a", "go test \r# ; rm a", `go test "${X:-'$(rm a)'}"`, "go test " + strings.Repeat("a", 1<<20),
		},
	} {
		for _, line := range lines {
			if got := p.Check(bash(line), rules{}, "risky"); (outcome(got) == run) != covered {
				t.Errorf("allow, %.60q: %s", line, outcome(got))
			}
			if got := p.Check(bash(line), rules{Only: allowed}, ""); (outcome(got) != deny) != covered {
				t.Errorf("only, %.60q: %s", line, outcome(got))
			}
		}
	}
}

func TestDenyAndApproveCatchAnyPart(t *testing.T) {
	listed := entries{"Bash(rm:*)", "Bash(git push:*)", "Bash(cp -rf:*)"}
	denying, approving := policy(t, "/project", tools{Deny: listed}), policy(t, "/project", tools{Approve: listed})
	for want, lines := range map[string][]string{
		deny: {
			"rm", "ls; rm a", "ls | (rm a)", "echo $(rm a)", "/bin/rm a", `\rm a`, `r""m a`, "$'rm' a", "RM a", "A=1 rm a", "r\\\nm a", "time rm a",
			"env -i -u B A=1 rm a", "sudo -u root nice -n5 timeout 5 rm a", "command rm a", "exec rm a", "xargs -0 -I {} rm {}",
			`find . -exec ls {} \; -exec rm {} \;`, `bash -lc "sh -c 'rm a'"`, "eval rm a", "trap 'rm a' EXIT", "if ls; then git push; fi",
		},
		ask: {
			"$X a", "/bin/r? a", "{rm,a}", `$'\x72m' a`, "echo rm a | sh", "sh <<< 'rm a'", `eval "$X"`, "env -S 'rm a'", "xargs -I X X a", "xargs env",
			"git -C . push", "git $X", "cp -f -r a b", "ls 'open", "alias a=rm", "source <(echo rm a)", "[[ $X -eq 1 ]]", "read 'a[$(rm a)]'",
			strings.Repeat("eval ", 5000) + "rm a", strings.Repeat("env ", 5000) + "rm a",
		},
		run: {
			"ls *.go > a", "echo rm", "rmdir a", "git log --grep push", `git commit -m "$(cat a)"`, "xargs grep rm", "command -v rm", "cp -r a b",
			"[ -f a ] && [[ -d $X ]]", "echo $((6*7)) ${X:-a}", "bash build.sh", `export A="$B"`, `for f in *; do wc "$f"; done`,
		},
	} {
		for _, line := range lines {
			if got := denying.Check(bash(line), rules{}, ""); outcome(got) != want {
				t.Errorf("deny, %.60q: got %s, want %s", line, outcome(got), want)
			}
			if got := approving.Check(bash(line), rules{}, ""); (outcome(got) == run) != (want == run) {
				t.Errorf("approve, %.60q: %s", line, outcome(got))
			}
		}
	}
}

func TestAlwaysIsNarrow(t *testing.T) {
	p := policy(t, "/project", tools{Allow: entries{"Bash(ls:*)"}})
	for line, want := range map[string]entries{
		"go test ./...":                {"Bash(go test:*)"},
		"ls; go vet . && go vet ./a":   {"Bash(go vet:*)"},
		"CI=1 npm run lint -- a | wc":  {"Bash(CI=1 npm run lint:*)", "Bash(wc:*)"},
		"rm -r build":                  {"Bash(rm -r build)"},
		"git push origin main":         {"Bash(git push origin main)"},
		`python3 -c "print(1)"`:        {"Bash(python3 -c 'print(1)')"},
		"rm *.o":                       {"Bash(=rm *.o)"},
		"rm '*'":                       {"Bash(=rm '*')"},
		"go test > log":                {"Bash(=go test > log)"},
		"python3 - <<< 'print(1)'":     {"Bash(=python3 - <<< 'print(1)')"},
		"echo 'print(1)' | python3 -u": {"Bash(=echo 'print(1)' | python3 -u)"},
	} {
		if got := p.Check(bash(line), rules{}, "risky"); !slices.Equal(got.Always, want) || got.Subject != line {
			t.Errorf("%q: got %+v, want %q", line, got, want)
		}
	}
}

// lines draws command lines, well-formed or not, that can run nothing but the programs good and bad.
func lines() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		line := rapid.SampledFrom([]string{"good", "good a", "bad", "b'a'd a", `\bad`, "$X", "b{a,a}d", "good *"}).Draw(t, "command")
		for _, form := range rapid.SliceOfN(rapid.SampledFrom([]string{
			"good; @", "@ | good", "@ && good", "(@)", "{ @; }", "good $(@)", "good `@`", `good "$(@)"`, "good '@'", "good # @", "good \\\n@",
			"good # \\\n@", "X=bad; @", "A=1 @", "eval '@'", `eval "@"`, "command @", "good ${Y:-@}", `good "${Y:-'@'}"`, "good <<E\n@\nE\n",
			"good <<'E'\n@\nE\n", "$(@)", "@ 2>&1", "f() { @; }; f", `good \@`, "good $'@'", "! @", "good @", "good ${Y/a/'@'}", "good $(( @ ))",
		}), 0, 4).Draw(t, "forms") {
			line = strings.Replace(form, "@", line, 1)
		}
		return line
	})
}

func TestWhatBashRunsIsNeverMissed(t *testing.T) {
	shell, dir := testenv.Need(t, "bash"), t.TempDir()
	for name, body := range map[string]string{"good": "", "bad": ": > ran"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	allowing := policy(t, dir, tools{Allow: entries{"Bash(good:*)", "Bash(eval:*)", "Bash(command:*)"}})
	denying := policy(t, dir, tools{Deny: entries{"Bash(bad:*)"}})
	rapid.Check(t, func(t *rapid.T) {
		line := lines().Draw(t, "line")
		if outcome(allowing.Check(bash(line), rules{}, "risky")) != run && outcome(denying.Check(bash(line), rules{}, "")) != run {
			return
		}
		cmd := exec.Command(shell, "-c", line)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
		_ = cmd.Run() // Many of the lines fail; only what they ran matters.
		if os.Remove(filepath.Join(dir, "ran")) == nil {
			t.Fatalf("%q passed, and ran bad", line)
		}
	})
}

func TestAlwaysCoversTheSameCall(t *testing.T) {
	p := policy(t, "/project", tools{Deny: entries{"Bash(bad -x:*)"}, Approve: entries{"Bash(good a:*)"}})
	rapid.Check(t, func(t *rapid.T) {
		c := bash(rapid.OneOf(lines(), rapid.String(), rapid.StringMatching(`[a-c =*:'"$()\\;#\n]{0,12}`)).Draw(t, "line"))
		first := p.Check(c, rules{}, "risky")
		if second := p.Check(c, rules{Granted: first.Always}, "risky"); outcome(first) == run || outcome(second) == ask {
			t.Fatalf("first %+v, then %+v", first, second)
		}
	})
}
