package permit_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

var _ actors.Permits = (*permit.Policy)(nil)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	entries = []string
	tools   = config.Tools
	rules   = actors.Rules
)

const run, ask, deny = "run", "ask", "deny"

func policy(t testing.TB, project string, section tools) *permit.Policy {
	t.Helper()
	cfg := config.Default()
	cfg.Project, cfg.Tools = project, section
	p, err := permit.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func call(tool string, pairs ...string) agent.ToolCall {
	args := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i]] = pairs[i+1]
	}
	raw, _ := json.Marshal(args)
	return agent.ToolCall{Name: tool, Args: string(raw)}
}

func bash(line string) agent.ToolCall       { return call("Bash", "command", line) }
func file(tool, name string) agent.ToolCall { return call(tool, "file_path", name) }
func fetch(url string) agent.ToolCall       { return call("WebFetch", "url", url) }

func outcome(r actors.Ruling) string {
	switch {
	case r.Denied != "":
		return deny
	case r.Ask != "":
		return ask
	}
	return run
}

func TestRulings(t *testing.T) {
	project, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	alias := filepath.Join(t.TempDir(), "alias")
	for _, err := range []error{
		os.Symlink(project+"/secrets", alias),
		os.Mkdir(project+"/secrets", 0o700), os.Mkdir(project+"/docs", 0o700), os.Symlink("../secrets", project+"/docs/link"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	all, secrets, docs := entries{"Bash"}, entries{"Read(secrets/**)"}, entries{"Edit(docs/**)"}
	site := entries{"WebFetch(domain:example.com)"}
	for _, c := range []struct {
		name  string
		tools tools
		rules rules
		risk  string
		call  agent.ToolCall
		want  string
	}{
		{"no rules", tools{}, rules{}, "", bash("ls"), run},
		{"risk asks", tools{}, rules{}, "risky", bash("ls"), ask},
		{"allow before risk", tools{Allow: entries{"bASH"}}, rules{}, "risky", bash("$x > y"), run},
		{"approve before allow", tools{Allow: all, Approve: all}, rules{}, "", bash("ls"), ask},
		{"grant before approve", tools{Approve: all}, rules{Granted: all}, "", bash("ls"), run},
		{"deny before grant", tools{Deny: all}, rules{Granted: all}, "", bash("ls"), deny},
		{"a wide grant settles no doubt", tools{Deny: entries{"Bash(rm:*)"}}, rules{Granted: all}, "", bash("$x"), ask},
		{"grants and allow add up", tools{Allow: entries{"Bash(ls)"}}, rules{Granted: entries{"Bash(pwd)"}}, "risky", bash("ls; pwd"), run},
		{"no tools", tools{Allow: all}, rules{Only: entries{}}, "", bash("ls"), deny},
		{"only is no approval", tools{}, rules{Only: entries{"Bash(ls)"}}, "risky", bash("ls"), ask},
		{"malformed only", tools{}, rules{Only: entries{"Bash(ls"}}, "", bash("ls"), deny},
		{"malformed grant", tools{}, rules{Granted: entries{"Bash("}}, "risky", bash("ls"), ask},
		{"malformed denial", tools{}, rules{Deny: entries{"Bash(rm"}}, "", bash("ls"), deny},
		{"malformed denial of another tool", tools{}, rules{Deny: entries{"Bash(rm"}}, "", file("Read", "a"), run},
		{"nameless denial", tools{}, rules{Deny: entries{"(rm)"}}, "", file("Read", "a"), deny},
		{"repeated key", tools{Deny: entries{"Bash(rm:*)"}}, rules{}, "", agent.ToolCall{Name: "Bash", Args: `{"command":"ls","COMMAND":"rm a"}`}, deny},
		{"broken arguments", tools{Deny: secrets}, rules{}, "", agent.ToolCall{Name: "Read", Args: `{`}, deny},

		{"server", tools{Deny: entries{"mcp__git"}}, rules{}, "", call("mcp__git__push"), deny},
		{"server with a star", tools{Approve: entries{"MCP__git__*"}}, rules{}, "", call("mcp__git__push"), ask},
		{"another server", tools{Deny: entries{"mcp__git"}}, rules{}, "", call("mcp__github__push"), run},

		{"path", tools{Deny: secrets}, rules{}, "", file("Read", "secrets/a"), deny},
		{"roundabout path", tools{Deny: secrets}, rules{}, "", file("Read", "./docs/..//Secrets/a"), deny},
		{"absolute path", tools{Deny: secrets}, rules{}, "", file("Read", project+"/secrets/a"), deny},
		{"out and back in", tools{Deny: secrets}, rules{}, "", file("Read", "../"+filepath.Base(project)+"/secrets/a"), deny},
		{"another project's path", tools{Deny: secrets}, rules{}, "", file("Read", "/elsewhere/secrets/a"), deny},
		{"linked path", tools{Deny: secrets}, rules{}, "", file("Read", "docs/link/a"), deny},
		{"linked from outside", tools{Deny: secrets}, rules{}, "", file("Read", alias+"/a"), deny},
		{"other path", tools{Deny: secrets}, rules{}, "", file("Read", "docs/secrets.md"), run},
		{"name at any depth", tools{Deny: entries{"Read(*.db)"}}, rules{}, "", file("Read", "a/b.db"), deny},
		{"grep in a denied folder", tools{Deny: secrets}, rules{}, "", call("Grep", "path", "secrets"), deny},
		{"glob in a denied folder", tools{Deny: secrets}, rules{}, "", call("Glob", "pattern", "secrets/*"), deny},
		{"grep over hidden files", tools{Deny: secrets}, rules{}, "", call("Grep"), run},
		{"grep over one agent's denied files", tools{}, rules{Deny: secrets}, "", call("Grep"), deny},
		{"grep beside them", tools{}, rules{Deny: secrets}, "", call("Grep", "path", "docs"), run},
		{"grep past a limit on reading", tools{}, rules{Only: entries{"Read(docs/**)", "Grep"}}, "", call("Grep"), deny},
		{"grep with a limit of its own", tools{}, rules{Only: entries{"Read(docs/**)", "Grep(src)"}}, "", call("Grep", "path", "src"), run},
		{"a dot is not the project", tools{}, rules{Only: entries{"Grep(*.*)"}}, "", call("Grep"), deny},
		{"edit covers write", tools{}, rules{Only: docs}, "", file("Write", "docs/a/b.md"), run},
		{"write covers edit", tools{Deny: entries{"Write(docs)"}}, rules{}, "", file("Edit", "docs/a.md"), deny},
		{"leaving a permitted folder", tools{}, rules{Only: docs}, "", file("Edit", "docs/../a"), deny},
		{"leaving it by a link", tools{}, rules{Only: docs}, "", file("Edit", "docs/link/a"), deny},

		{"no path, for the tool to explain", tools{}, rules{}, "", call("Read"), run},

		{"domain", tools{Deny: site}, rules{}, "", fetch("https://me@WWW.Example.com.:8/a"), deny},
		{"domain in wide letters", tools{Deny: site}, rules{}, "", fetch("https://ｅxample.com"), deny},
		{"permitted domain", tools{}, rules{Only: site}, "", fetch("https://example.com/a"), run},
		{"domain as a user's name", tools{}, rules{Only: site}, "", fetch("https://example.com@example.org"), deny},
		{"subdomain not permitted", tools{}, rules{Only: site}, "", fetch("https://a.example.com"), deny},
		{"subdomains", tools{}, rules{Only: entries{"WebFetch(domain:*.example.com)"}}, "", fetch("https://a.example.com"), run},

		{"agent", tools{}, rules{Only: entries{"Task(coding, testing)"}}, "", call("Delegate", "agent", "Testing"), run},
		{"default agent", tools{Deny: entries{"Delegate(general)"}}, rules{}, "", call("Delegate"), deny},
		{"agent in a team", tools{Deny: entries{"Delegate(coding)"}}, rules{}, "", agent.ToolCall{Name: "Team", Args: `{"agents":["a","coding"]}`}, deny},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := policy(t, project, c.tools)
			ruling := p.Check(c.call, c.rules, c.risk)
			if outcome(ruling) != c.want {
				t.Fatalf("got %+v, want %s", ruling, c.want)
			}
			if c.rules.Granted = append(c.rules.Granted, ruling.Always...); outcome(p.Check(c.call, c.rules, c.risk)) == ask {
				t.Errorf("it asks again after %q is granted", ruling.Always)
			}
		})
	}
}

func TestOffers(t *testing.T) {
	p := policy(t, "/project", tools{Deny: entries{"WebFetch", "Bash(rm:*)"}})
	for _, c := range []struct {
		rules rules
		want  string
	}{
		{rules{}, "Bash Read Grep Edit Write mcp__a__b"},
		{rules{Only: entries{}}, ""},
		{rules{Only: entries{"edit", "WebFetch", "Bash(ls:*)", "mcp__a"}}, "Bash Edit mcp__a__b"},
		{rules{Only: entries{"Edit(docs/**)"}}, "Edit Write"},
		{rules{Deny: entries{"Read", "Write", "mcp__a__*"}}, "Bash"},
	} {
		var got []string
		for tool := range strings.FieldsSeq("Bash Read Grep Edit Write WebFetch mcp__a__b") {
			if p.Offers(tool, c.rules) {
				got = append(got, tool)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v offers %v, want %s", c.rules, got, c.want)
		}
	}
}

func TestBadEntryNamesTheKeyAndTheFix(t *testing.T) {
	for entry, fix := range map[string]string{
		"": "one tool's name", "Bash, Read": "one tool's name", "Ba*": "one tool's name", "Bash(ls": "end the pattern",
		"Bash()": "leave them out", "Bash(a; b)": "one plain command", "Bash(a > b)": "one plain command", "Bash($X)": "one plain command",
		"Read(/etc/*)": "inside the project", "Read(~/a)": "inside the project", "Read(../a)": "inside the project", "Read([a)": "close each",
		"WebFetch(example.com)": "domain:", "WebFetch(domain:https://example.com)": "no scheme", "Remember(x)": "name alone", "Delegate(a*)": "whole names",
	} {
		_, err := permit.New(&config.Config{Project: "/project", Tools: tools{Approve: entries{entry}}})
		if err == nil || !strings.Contains(err.Error(), `[tools] approve: "`+entry+`"`) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%q: got %v, want the key, the entry and %q", entry, err, fix)
		}
	}
}

func TestHidden(t *testing.T) {
	for _, c := range []struct {
		tools           tools
		hidden, visible string
	}{
		{
			tools{},
			".env a/.ENV .env.local prod.env .envrc id_rsa a/ID_ED25519 tls.key server.pem cert-key.pem .netrc .npmrc .aws/credentials .ssh/deploy .git/credentials state/home state/home/aetheel.db",
			". main.go .env.example .env.local.SAMPLE example.env .env.template env.go id_rsa.pub cert.pem ca.pem credentials/a.go node_modules/a/test.key state .git/config .git/refs/heads/fix.env",
		},
		{tools{Allow: entries{"Read", "Read(*)", "Read(**)", "Read(.*)", "Read(a/**)", "Read(a)", "Edit(.env)"}}, ".env a/.env", "a"},
		{tools{Allow: entries{"Read(.env)", "Read(testdata/*.pem)"}}, "a/.env .env.local a.pem", ".env testdata/a.pem"},
		{tools{Allow: entries{"Read(secrets/a)"}, Deny: entries{"Read(secrets/**)", "Read(*.db)", "Edit(docs/**)"}}, "secrets Secrets/b secrets/a x/y.db", "docs/a x/secrets"},
	} {
		p, err := permit.New(&config.Config{Project: "/project", Home: "/project/state/home", Tools: c.tools})
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: c.hidden, false: c.visible} {
			for name := range strings.FieldsSeq(names) {
				if p.Hidden(name) != want {
					t.Errorf("with %+v, Hidden(%q) is %t", c.tools, name, !want)
				}
			}
		}
	}
}

func BenchmarkCheckWithoutRules(b *testing.B) {
	p, c := policy(b, "/project", tools{}), bash("go test ./...")
	for b.Loop() {
		p.Check(c, rules{}, "")
	}
}

func BenchmarkHiddenWithoutRules(b *testing.B) {
	p := policy(b, "/project", tools{})
	for b.Loop() {
		p.Hidden("internal/tools/permit/permit_test.go")
	}
}
