package config

import (
	"path/filepath"
	"strings"
	"testing"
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
