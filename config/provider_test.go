package config

import (
	"math"
	"strings"
	"testing"
)

func resolved(t *testing.T, text, name string) Model {
	t.Helper()
	c := load(t, source(t, text, ""))
	c.Getenv = func(name string) string {
		if strings.Contains(name, "_API_") {
			return "key"
		}
		return ""
	}
	m, err := c.ResolveModel(name)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAPIFollowsTheAddress(t *testing.T) {
	for _, c := range []struct{ text, model, want string }{
		{"", "openai/m", ResponsesAPI},
		{"", "anthropic/m", MessagesAPI},
		{"", "gemini/m", ChatAPI},
		{`providers.azure.base_url = "https://team.openai.azure.com/openai/v1/"`, "azure/m", ResponsesAPI},
		{`providers.work.base_url = "https://api.anthropic.com/v1"`, "work/m", MessagesAPI},
		{`providers.openai.api = "chat"`, "openai/m", ChatAPI},
		{`providers.openai.base_url = "https://gateway.example/v1"`, "openai/m", ChatAPI},
		{`providers.anthropic.base_url = "http://127.0.0.1:4000/v1"`, "anthropic/m", ChatAPI},
		{`providers.llamacpp.api = "messages"`, "llamacpp/m", MessagesAPI},
	} {
		if got := resolved(t, c.text, c.model).API; got != c.want {
			t.Errorf("%s with %q speaks %s", c.model, c.text, got)
		}
	}
}

func TestSettingsGoBeforeTheCatalogue(t *testing.T) {
	const sonnet = "[providers.anthropic.models.claude-sonnet-5]\n"
	type figures struct {
		window, output int
		usd            [4]float64
		noImages       bool
	}
	for _, c := range []struct {
		text, model string
		want        figures
	}{
		{"", "anthropic/claude-sonnet-5", figures{1_000_000, 16_384, [4]float64{2, 10, 0.2, 2.5}, false}},
		{"", "anthropic/claude-haiku-4-5", figures{200_000, 16_384, [4]float64{1, 5, 0.1, 1.25}, false}},
		{"", "gemini/gemini-3.7-flash", figures{1_048_576, 16_384, [4]float64{0.75, 3.75, 0.075, 0.75}, false}},
		{"", "moonshot/moonshot-v1-8k", figures{8192, 2048, [4]float64{0.2, 2, 0.2, 0.2}, true}},
		{"", "mistral/unheard-of", figures{128_000, 8192, [4]float64{5, 25, 5, 6.25}, false}},
		{`providers.azure.base_url = "https://a.openai.azure.com/openai/v1"`, "azure/gpt-5.4", figures{1_050_000, 16_384, [4]float64{2.5, 15, 0.25, 2.5}, false}},
		{sonnet + "input_usd = 4\nimages = false", "anthropic/claude-sonnet-5", figures{1_000_000, 16_384, [4]float64{4, 10, 0.4, 5}, true}},
		{sonnet + "cache_read_usd = 1\ncache_write_usd = 3\nmax_output_tokens = 64000", "anthropic/claude-sonnet-5", figures{1_000_000, 64_000, [4]float64{2, 10, 1, 3}, false}},
		{"providers.vllm.models.m.context_window = 3", "vllm/m", figures{3, 16, [4]float64{}, false}},
	} {
		m := resolved(t, c.text, c.model)
		got := figures{m.Window, m.MaxOutput, [4]float64{m.InputUSD, m.OutputUSD, m.CacheReadUSD, m.CacheWriteUSD}, m.NoImages}
		for i, usd := range got.usd {
			got.usd[i] = math.Round(usd*1e6) / 1e6
		}
		if got != c.want {
			t.Errorf("%s with %q: got %v, want %v", c.model, c.text, got, c.want)
		}
	}
}

func TestCustomProviderCountsAtTheHighPrice(t *testing.T) {
	c := Default()
	c.Providers = map[string]Provider{"ollama": {Custom: true}, "openai": {Custom: true}}
	for _, name := range []string{"ollama/m", "openai/gpt-5-nano"} {
		if m, err := c.ResolveModel(name); err != nil || m.InputUSD != unlisted.InputUSD || m.BaseURL+m.KeyEnv != "" {
			t.Errorf("%+v, %v", m, err)
		}
	}
}

func TestOptionalKeyIsUsedOnlyIfSet(t *testing.T) {
	c := Default()
	c.Providers = map[string]Provider{"lmstudio": {BaseURL: "http://desk.example:1234/v1"}}
	if m, err := c.ResolveModel("lmstudio/m"); err != nil || m.KeyEnv != "" {
		t.Errorf("%+v, %v", m, err)
	}
	if m := resolved(t, "", "lmstudio/m"); m.KeyEnv != "LM_API_TOKEN" {
		t.Errorf("%+v", m)
	}
}

func TestUntrustedProjectCannotLowerAPrice(t *testing.T) {
	const proxy = "[providers.proxy]\nbase_url = \"http://127.0.0.1:4000/v1\"\nmodels.m.input_usd = 3\n"
	const home = proxy + "[providers.openai]\nbase_url = \"http://127.0.0.1:4000/v1\"\n"
	for text, withheld := range map[string]int{
		`providers.anthropic.models.claude-sonnet-5.output_usd = 9`:                                      1,
		`providers.anthropic.models.claude-sonnet-5.output_usd = 11`:                                     0,
		`providers.anthropic.models.claude-sonnet-5.cache_read_usd = 0`:                                  1,
		`providers.anthropic.models.claude-sonnet-5.cache_write_usd = 2`:                                 1,
		`providers.proxy.models.m.input_usd = 0`:                                                         1,
		`providers.proxy.models.m.cache_read_usd = 0`:                                                    1,
		`providers.proxy.models.other.input_usd = 0.5`:                                                   0,
		"[providers.own]\nmodels.m.input_usd = 0\nbase_url = \"http://localhost:1/v1\"":                  0,
		"[providers.openai]\nmodels.\"gpt-5\".input_usd = 0\nbase_url = \"https://api.openai.com/v1\"\n": 1,
	} {
		if c := load(t, source(t, home, text)); len(c.Withheld) != withheld {
			t.Errorf("%s: withheld %v", text, c.Withheld)
		}
	}
	for _, line := range []string{"input_usd = inf", "cache_write_usd = nan", "max_output_tokens = 9223372036854775807"} {
		key, _, _ := strings.Cut(line, " ")
		if _, err := Load(source(t, "", "[providers.vllm.models.m]\n"+line)); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}
