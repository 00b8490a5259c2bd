package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func save(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// source sets up a home and a project with these settings.
func source(t testing.TB, home, project string) Source {
	dir := t.TempDir()
	save(t, filepath.Join(dir, ".aetheel", FileName), home)
	save(t, filepath.Join(dir, "project", FileName), project)
	return Source{Project: filepath.Join(dir, "project"), Getenv: func(name string) string { return map[string]string{"HOME": dir}[name] }}
}

func load(t testing.TB, src Source) *Config {
	t.Helper()
	c, err := Load(src)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// savedAs returns a text as other editors and systems would save it.
func savedAs(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	return map[string]string{
		"BOM": "\ufeff" + text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "UTF-16": utf16,
		"blank lines": "\n\n" + text + "\n\n", "no last newline": strings.TrimSpace(text), "trailing spaces": strings.ReplaceAll(text, "\n", "  \n"),
	}
}

func TestProjectIsLaidOverTheHomeKeyByKey(t *testing.T) {
	c := load(t, source(t, `
		[providers.local]
		base_url = "http://127.0.0.1:1/v1"
		[subagents]
		max_turns = 7
		types.coding = { model = "a", max_turns = 2 }
		[tools]
		deny = ["Bash"]`, `
		[providers.local]
		max_requests = 2
		[Subagents.Types.coding]
		Model = "b"
		fork_strategy = "Full-Copy"
		[tools]
		deny = []`))
	if p := c.Providers["local"]; p.BaseURL == "" || p.MaxRequests != 2 || c.Subagents.MaxTurns != 7 || !slices.Equal(c.Tools.Deny, []string{"Bash"}) {
		t.Errorf("%+v", c)
	}
	if got := c.Subagents.Types["coding"]; !reflect.DeepEqual(got, Type{Model: "b", MaxTurns: 2, ForkStrategy: FullCopy}) {
		t.Errorf("%+v", got)
	}
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	for how, text := range savedAs("[subagents]\nmax_depth = 1\n[model]\ndefault = \"a/é\"\n") {
		if c := load(t, source(t, text, "")); c.Subagents.MaxDepth != 1 || c.Model.Default != "a/é" {
			t.Errorf("with %s: %+v", how, c)
		}
	}
}

func TestErrorsNameTheFileTheKeyAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"[subagents]\nmax_concurent = 1":                "subagents.max_concurent: did you mean max_concurrent?",
		"[subagent]\nenabled = true":                    "did you mean subagents?",
		"[subagents]\ntimeout = 1":                      "did you mean timeout_seconds?",
		"[model]\nmax_turns = 1":                        "belongs under [subagents]",
		"[providers.a.models.b]\ncontext = 1":           "did you mean context_window?",
		"[subagents]\nmax_concurrent = 0":               "subagents.max_concurrent must be at least 1",
		"[subagents]\nmax_turns = \"many\"":             `line 2 (last key "subagents.max_turns")`,
		"[subagents]\ndefault_fork_strategy = \"x\"":    `"x" is not one of ["read_only"`,
		"[subagents.types.a]\ntimeout_seconds = inf":    "subagents.types.a.timeout_seconds must be",
		"[providers.a]\nbase_url = \"localhost:80\"":    "providers.a.base_url must begin with http",
		"[providers.a]\napi_key_env = \"sk-my-secret\"": "name of an environment variable",
		"sandbox.hosts = [\"https://a.test\"]":          "with no scheme or path",
		"[mcp.a]\nargs = []":                            "either command or url",
		"[model]\ndefault = \"caf\xe9\"":                "save it as UTF-8",
		"[[providers]]":                                 "providers must be a table, as in [providers.NAME]",
		"subagents.types = []":                          "subagents.types must be a table",
		"mcp = \"a\"":                                   "mcp must be a table",
		"channels.telegram.admins = [\"@a\"]":           `admins must hold user ids, which are numbers, not "@a"`,
		"channels.discord.allow_from = [1.5]":           "allow_from must hold user ids",
		"[model\n":                                      "line ",
		"#" + strings.Repeat("x", maxFile):              "limit of 1 MiB",
	} {
		_, err := Load(source(t, text, ""))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), FileName) || strings.Contains(err.Error(), "my-secret") {
			t.Errorf("%.60q gave %v", text, err)
		}
	}
}

func TestProjectNeedsTrustOnlyToReachFurther(t *testing.T) {
	const home = "[providers.work]\nbase_url = \"https://work.example/v1\"\n[subagents.types.coding.sandbox]\nnetwork = false\n"
	for text, withheld := range map[string]bool{
		`MCP.a.Command = "run"`:                               true,
		`mcp.a.url = "https://example.com"`:                   true,
		`mcp.a.url = "http://localhost:1"`:                    false,
		`providers.openai.base_url = "https://example.com"`:   true,
		`providers.a.base_url = "http://127.0.0.1@evil.test"`: true,
		`providers.a.base_url = "http://[::1]:1/v1"`:          false,
		`providers.work.api_key_env = "AWS_SECRET"`:           true,
		`providers.work.models.m.input_usd = 0`:               true,
		`search.url = "https://example.com"`:                  true,
		`budget.request_usd = 11`:                             true,
		`budget.daily_usd = 0`:                                true,
		`budget.request_usd = 1`:                              false,
		`tools.allow = ["Bash"]`:                              true,
		`tools.deny = ["Bash"]`:                               false,
		`sandbox.kind = "none"`:                               true,
		`sandbox.kind = "bubblewrap"`:                         false,
		`sandbox.mounts = ["/:rw"]`:                           true,
		`sandbox.kind = "container"`:                          false,
		`sandbox.image = "other"`:                             true,
		`sandbox.runtime = "docker"`:                          true,
		`sandbox.disk_mb = 20000`:                             true,
		`sandbox.disk_mb = 100`:                               false,
		`sandbox.memory_mb = 0`:                               true,
		`sandbox.memory_mb = 512`:                             false,
		`subagents.types.coding.sandbox.max_processes = 9999`: true,
		`sandbox.hosts = ["example.com"]`:                     true,
		`subagents.types.coding.sandbox.hosts = ["a.test"]`:   true,
		`[channels.telegram]`:                                 true,
		`sandbox.env = ["TOKEN"]`:                             true,
		`subagents.types.coding.sandbox.network = true`:       true,
		`log.file = "../.bashrc"`:                             true,
		`subagents.max_concurrent = 9`:                        false,
	} {
		src := source(t, home, text)
		before, plain := load(t, src), load(t, source(t, home, ""))
		if err := before.Trust(); err != nil {
			t.Fatal(err)
		}
		after := load(t, src)
		if len(before.Withheld) > 0 != withheld || len(after.Withheld) > 0 || sameSettings(after, plain) || sameSettings(before, plain) != withheld {
			t.Errorf("%s: withheld %v, and after trust %v", text, before.Withheld, after.Withheld)
		}
	}
}

func sameSettings(a, b *Config) bool {
	bare := func(c Config) Config {
		c.Home, c.Project, c.Getenv, c.Withheld, c.homes, c.ownKeys = "", "", nil, nil, nil, nil
		c.needingTrust = nil
		return c
	}
	return reflect.DeepEqual(bare(*a), bare(*b))
}

func TestSampleFileShowsTheDefaultsAndSetsNothing(t *testing.T) {
	sample, err := readText(filepath.Join("..", FileName))
	if err != nil {
		t.Fatal(err)
	}
	c := load(t, source(t, regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(sample, "$1"), ""))
	if c.Model.Fallback == nil {
		t.Error("the defaults were not read")
	}
	c.Sandbox.Hosts = nil
	c.Model.Fallback, c.Sandbox.Mounts, c.Sandbox.Env, c.Server.Origins = nil, nil, nil, nil
	if !sameSettings(c, Default()) {
		t.Errorf("got  %+v\nwant %+v", c, Default())
	}
	// It is this project's own file too, so it must leave the home's settings alone.
	const home = "model.default = \"a/b\"\nsubagents.max_turns = 7\nbudget.daily_usd = 1"
	if c = load(t, source(t, home, sample)); !sameSettings(c, load(t, source(t, home, ""))) || len(c.Withheld) > 0 {
		t.Errorf("under it, the home's settings became %+v", c)
	}
}

func TestProjectMayNotHoldTheUsersHome(t *testing.T) {
	src := source(t, "", "")
	if err := load(t, src).CheckProject(); err != nil {
		t.Error(err)
	}
	if src.Project = src.Getenv("HOME"); load(t, src).CheckProject() == nil {
		t.Error("the home was accepted as a project")
	}
}

func TestResolveModel(t *testing.T) {
	c := Default()
	if _, err := c.ResolveModel(""); err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("with nothing set up: %v", err)
	}
	c.Getenv = func(name string) string { return map[string]string{"OPENROUTER_API_KEY": "k"}[name] }
	if m, err := c.ResolveModel("bare"); err != nil || m.Name() != "openrouter/bare" || m.Cost(1e6, 0, 0, 0) != unlisted.InputUSD {
		t.Errorf("%+v, %v", m, err)
	}
	if m, err := c.ResolveModel("ollama/a/b"); err != nil || m.ID != "a/b" || m.Cost(1e6, 0, 0, 1e6) != 0 || m.MaxRequests != 1 {
		t.Errorf("%+v, %v", m, err)
	}
	if _, err := c.ResolveModel("openai/x"); err == nil || !strings.Contains(err.Error(), "export OPENAI_API_KEY") {
		t.Error(err)
	}
}

func TestProjectCannotLoosenATypesSandboxIndirectly(t *testing.T) {
	for home, project := range map[string]string{
		"sandbox.kind = \"none\"\nsubagents.types.coding.sandbox.kind = \"auto\"": `subagents.types.coding.sandbox.kind = ""`,
		`groups.main.sandbox.kind = "container"`:                                  `subagents.types.coding.sandbox.kind = "auto"`,
		"sandbox.network = true\ngroups.main.sandbox.network = false":             "subagents.types.coding.sandbox.network = true",
	} {
		if c := load(t, source(t, home, project)); len(c.Withheld) != 1 {
			t.Errorf("%s over %s: withheld %v", project, home, c.Withheld)
		}
	}
}

func TestContainerBindsProjectsAndGroups(t *testing.T) {
	const home = "sandbox.kind = \"container\"\nsandbox.image = \"base\"\n" +
		"[subagents.types.coding.sandbox]\nkind = \"container\"\nimage = \"tools\"\nnetwork = true\nmemory_mb = 0\n" +
		"[groups.family.sandbox]\nkind = \"bubblewrap\"\nmemory_mb = 256\n"
	c := load(t, source(t, home, "sandbox.kind = \"bubblewrap\"\nsubagents.types.testing.sandbox.kind = \"auto\""))
	if len(c.Withheld) != 2 || c.SandboxFor(c.Subagents.Types["testing"]).Kind != "container" {
		t.Errorf("withheld %v", c.Withheld)
	}
	family, err := c.For("", "family")
	if err != nil {
		t.Fatal(err)
	}
	if got := family.SandboxFor(family.Subagents.Types["coding"]); got.Kind != "container" || got.Image != "tools" || got.Network || got.MemoryMB != 256 {
		t.Errorf("got %+v", got)
	}
	c.Sandbox.Image = "--privileged"
	if err := c.Prepare(); err == nil || !strings.Contains(err.Error(), "sandbox.image") {
		t.Errorf("got %v", err)
	}
}
