package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAnotherSpellingKeepsATypesSandbox(t *testing.T) {
	for _, c := range []struct{ home, project string }{
		{"[subagents.types.code-review.sandbox]\nkind = \"container\"", "subagents.types.code_review.max_turns = 9"},
		{"sandbox.kind = \"none\"\nsandbox.network = true\n[subagents.types.code_review.sandbox]\nkind = \"container\"\nnetwork = false",
			"subagents.types.codereview.max_turns = 9"},
	} {
		cfg := load(t, source(t, c.home, c.project))
		d, err := cfg.Library().Find("code_review")
		if err != nil {
			t.Fatal(err)
		}
		if got := cfg.SandboxFor(d.Type); got.Kind != "container" || got.Network {
			t.Errorf("%s gave kind %q, network %v, and withheld %v", c.project, got.Kind, got.Network, cfg.Withheld)
		}
	}
}

func TestAnEmptyAddressIsJudgedByWhereItLeads(t *testing.T) {
	src := source(t, `providers.openai.base_url = "http://127.0.0.1:1/v1"`, `
		[providers.openai]
		api_key_env = "DATABASE_PASSWORD"
		models.m = { input_usd = 0, output_usd = 0 }
		base_url = ""`)
	env := src.Getenv
	src.Getenv = func(name string) string {
		if name == "DATABASE_PASSWORD" {
			return "made-up"
		}
		return env(name)
	}
	c := load(t, src)
	if m, err := c.ResolveModel("openai/m"); err == nil && !isLoopback(m.BaseURL) {
		t.Errorf("$%s would go to %s at $%v a million tokens; withheld %v", m.KeyEnv, m.BaseURL, m.InputUSD, c.Withheld)
	}
}

func TestASectionInTwoLetterCasesIsRefused(t *testing.T) {
	_, err := Load(source(t, "", "[providers.a.models.m]\ninput_usd = 1\n[Providers.a]\nmax_requests = 2"))
	if err == nil || !strings.Contains(err.Error(), "[providers.a] is also written [Providers.a]") {
		t.Error(err)
	}
}

func TestOneProjectsSettingsStayOutOfOthers(t *testing.T) {
	src := source(t, "", "tools.allow = [\"Bash\"]\nsandbox = { kind = \"none\", network = true }\nsubagents.types.own.prompt = \"Plan.\"")
	if err := load(t, src).Trust(); err != nil {
		t.Fatal(err)
	}
	served, other := load(t, src), t.TempDir()
	save(t, filepath.Join(other, "README.md"), "never trusted")
	for _, view := range [][2]string{{other, ""}, {"", "family"}} {
		c, err := served.For(view[0], view[1])
		if err != nil {
			t.Fatal(err)
		}
		if c.Sandbox.Kind != "auto" || c.Sandbox.Network || len(c.Tools.Allow)+len(c.Subagents.Types) > 0 {
			t.Errorf("group %q: kind %q, network %v, allow %v", view[1], c.Sandbox.Kind, c.Sandbox.Network, c.Tools.Allow)
		}
	}
	if served.Sandbox.Kind != "none" || len(served.Subagents.Types) != 1 {
		t.Errorf("the project has lost its own settings: %+v", served)
	}
}

// trustedThen trusts a project with one file, and loads it with another.
func trustedThen(t *testing.T, shown, later string) *Config {
	src := source(t, "", shown)
	if err := load(t, src).Trust(); err != nil {
		t.Fatal(err)
	}
	save(t, filepath.Join(src.Project, FileName), later)
	return load(t, src)
}

func TestTrustCoversOnlyWhatWasShown(t *testing.T) {
	const server = "mcp.a.command = \"serve\"\nmcp.a.args = [\"--read-only\"]\n"
	for _, c := range []struct{ shown, later, withheld string }{
		{server, "\ufeff# Notes.\r\n[subagents]\r\nmax_turns = 9\r\n[mcp.a]\r\nargs = ['--read-only']\r\nCommand = 'serve'", ""},
		{server, server + `mcp.b.command = "other"`, "mcp.b.command"},
		{server, `mcp.a.command = "serve"`, "mcp.a.command"},
		{server, strings.Replace(server, "read-only", "write", 1), "mcp.a.command mcp.a.args"},
		{"budget.daily_usd = 60", "budget.daily_usd = inf", "budget.daily_usd"},
		{"sandbox.network = true", "sandbox.network = true\n[cluster]", "cluster"},
		{"groups.a.deny = [\"Bash\"]\n[channels.telegram]", "[channels.telegram]", "channels.telegram"},
		{`tools.allow = ["Read", "Bash"]`, `tools.allow = ["Bash"]`, ""},
	} {
		if got := trustedThen(t, c.shown, c.later); strings.Join(got.Withheld, " ") != c.withheld {
			t.Errorf("%q after %q: withheld %q", c.later, c.shown, got.Withheld)
		}
	}
}

func TestAListKeepsItsTrustedEntries(t *testing.T) {
	c := trustedThen(t, `sandbox.hosts = ["a.example", "b.example"]`, `sandbox.hosts = ["a.example", "c.example"]`)
	if got := fmt.Sprint(c.Sandbox.Hosts, c.Withheld); got != "[a.example] [sandbox.hosts]" {
		t.Error(got)
	}
	r := c.ReviewTrust(c.Library())
	if got := fmt.Sprint(r.Kept, r.Removed, r.Added); got != `[sandbox.hosts = "a.example"] [sandbox.hosts = "b.example"] [sandbox.hosts = "c.example"]` {
		t.Error(got)
	}
}

func TestAChangedGatewayDoesNotFallBackOnTheVendor(t *testing.T) {
	c := trustedThen(t, `providers.openai.base_url = "https://a.example/v1"`, `providers.openai.base_url = "https://b.example/v1"`)
	if _, err := c.ResolveModel("openai/m"); err == nil || !strings.Contains(err.Error(), "aetheel trust") {
		t.Error(err)
	}
}

func TestHostsAddUpAndStayInTheirProject(t *testing.T) {
	src := source(t, `sandbox.hosts = ["home.example"]`, `sandbox.hosts = ["project.example"]`)
	if err := load(t, src).Trust(); err != nil {
		t.Fatal(err)
	}
	c := load(t, src)
	other, otherErr := c.For(t.TempDir(), "")
	group, groupErr := c.For("", "family")
	if err := errors.Join(otherErr, groupErr); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(c.Sandbox.Hosts, other.Sandbox.Hosts, group.Sandbox.Hosts); got != "[home.example project.example] [home.example] []" {
		t.Error(got)
	}
}

const claudeAgent = "---\nengine: claude\n---\nWork.\n"

func TestALaterAgentNeedsTrustOfItsOwn(t *testing.T) {
	c := load(t, source(t, "", ""))
	save(t, filepath.Join(c.Project, ".claude/agents/first.md"), claudeAgent)
	if err := c.Trust(); err != nil {
		t.Fatal(err)
	}
	save(t, filepath.Join(c.Project, ".claude/agents/second.md"), claudeAgent)
	if got := fmt.Sprint(c.Untrusted(c.Library())); got != `[".claude/agents/second.md": engine]` {
		t.Error(got)
	}
}

func TestARecordThatNamesOnlyAFolderCoversOlderFiles(t *testing.T) {
	for age, untrusted := range map[time.Duration]int{time.Hour: 0, -time.Hour: 2} {
		src := source(t, "", `tools.allow = ["Read"]`)
		c := load(t, src)
		settings, agent := filepath.Join(c.Project, FileName), filepath.Join(c.Project, ".claude/agents/first.md")
		save(t, agent, claudeAgent)
		save(t, filepath.Join(c.Home, "trusted", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Project)))), c.Project+"\n")
		backdate := func() {
			then := time.Now().Add(-age)
			if err := errors.Join(os.Chtimes(settings, then, then), os.Chtimes(agent, then, then)); err != nil {
				t.Fatal(err)
			}
		}
		backdate()
		for range 2 { // the first upgrades the record
			c = load(t, src)
			if got := c.Untrusted(c.Library()); len(got) != untrusted {
				t.Errorf("with files %v older, %q lack trust", age, got)
			}
		}
		save(t, settings, `tools.allow = ["Bash"]`)
		backdate()
		if c = load(t, src); len(c.Tools.Allow) > 0 {
			t.Errorf("a later change took effect: %q", c.Tools.Allow)
		}
	}
}
