package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A Model is everything that it takes to call one, bar the key itself.
type Model struct {
	// Provider and ID are the two halves of "provider/model".
	Provider, ID string
	BaseURL      string
	// KeyEnv names the variable that holds the key; empty if none is needed.
	KeyEnv      string
	MaxRequests int
	// Window and MaxOutput count tokens.
	Window, MaxOutput int
	// The prices are per million tokens.
	InputUSD, OutputUSD, CacheReadUSD, CacheWriteUSD float64
	// Temperature and ReasoningEffort are sent only if set.
	Temperature     *float64
	ReasoningEffort string
	// NoTools marks a model that has no tool calling.
	NoTools bool
}

// Name is "provider/model".
func (m Model) Name() string { return m.Provider + "/" + m.ID }

// Cost prices a call.
// input includes the tokens that were read from the provider's cache, and those that were written to it.
func (m Model) Cost(input, cacheRead, cacheWritten, output int) float64 {
	cache := float64(cacheRead)*m.CacheReadUSD + float64(cacheWritten)*m.CacheWriteUSD
	return (float64(input-cacheRead-cacheWritten)*m.InputUSD + cache + float64(output)*m.OutputUSD) / 1e6
}

// A remote model with no configured price counts at these, so that a budget errs on the safe side.
const (
	assumedInputUSD  = 5.0
	assumedOutputUSD = 25.0
)

type knownProvider struct{ name, baseURL, keyEnv, model string }

// knownProviders need no section. With no default model, the first that has a key and a model is used.
var knownProviders = []knownProvider{
	{"anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5"},
	{"openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-5.4"},
	{"gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-3.7-flash"},
	{"openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5"},
	{"deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-v4-flash"},
	{"moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k2.6"},
	{"groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"},
	{"mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-large-latest"},
	{"ollama", "http://localhost:11434/v1", "", ""},
	{"llamacpp", "http://localhost:8080/v1", "", ""},
	{"vllm", "http://localhost:8000/v1", "", ""},
	{"lmstudio", "http://localhost:1234/v1", "", ""},
}

func known(provider string) knownProvider {
	if i := slices.IndexFunc(knownProviders, func(p knownProvider) bool { return p.name == provider }); i >= 0 {
		return knownProviders[i]
	}
	return knownProvider{}
}

// ErrNoModel says how to set a model up.
var ErrNoModel = errors.New(`no model is set up. Either:
  export a key: ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or
  name a local one: --model ollama/qwen3, or default = "llamacpp/any" under [model] in ~/.aetheel/aetheel.toml`)

// DefaultModel is [model] default, else a model of the first provider that has a key, else empty.
func (c *Config) DefaultModel() string {
	if c.Model.Default != "" {
		return c.alias(c.Model.Default)
	}
	for _, p := range knownProviders {
		if p.model != "" && c.Getenv(cmp.Or(c.Providers[p.name].APIKeyEnv, p.keyEnv)) != "" {
			return p.name + "/" + p.model
		}
	}
	return ""
}

func (c *Config) alias(name string) string {
	for from, to := range c.Model.Aliases {
		if strings.EqualFold(from, name) {
			return to
		}
	}
	return name
}

// Inherits reports whether a definition's model stands for its parent's: "inherit", or a tier with no alias.
func (c *Config) Inherits(name string) bool {
	return slices.Contains([]string{"inherit", "sonnet", "opus", "haiku", "fable", "auto", "auto-fast"}, strings.ToLower(c.alias(name)))
}

// ResolveModel looks up "provider/model", an alias, or a bare name, which goes to the default model's provider.
// An empty name is the default model. An error says which lines would fix it.
func (c *Config) ResolveModel(name string) (Model, error) {
	if name == "" || c.Inherits(name) {
		if name = c.DefaultModel(); name == "" {
			return Model{}, ErrNoModel
		}
	}
	name = c.alias(name)
	provider, id, qualified := strings.Cut(name, "/")
	if !qualified {
		id = name
		if provider, _, qualified = strings.Cut(c.DefaultModel(), "/"); !qualified {
			return Model{}, fmt.Errorf(`model %q names no provider: write "provider/%s"`, name, name)
		}
	}
	p, err := c.ResolveProvider(provider)
	if err != nil {
		return Model{}, fmt.Errorf("model %q: %w", name, err)
	}
	s := p.Models[id]
	m := Model{
		Provider: provider, ID: id, BaseURL: p.BaseURL, KeyEnv: p.APIKeyEnv, MaxRequests: p.MaxRequests,
		Window: cmp.Or(s.ContextWindow, 128_000), MaxOutput: cmp.Or(s.MaxOutputTokens, 8192),
		Temperature: s.Temperature, ReasoningEffort: s.ReasoningEffort, NoTools: !valueOr(s.Tools, true),
	}
	if !isLoopback(p.BaseURL) {
		m.InputUSD, m.OutputUSD = assumedInputUSD, assumedOutputUSD
	}
	m.InputUSD, m.OutputUSD = valueOr(s.InputUSD, m.InputUSD), valueOr(s.OutputUSD, m.OutputUSD)
	m.CacheReadUSD, m.CacheWriteUSD = m.InputUSD, m.InputUSD
	return m, nil
}

// ResolveProvider returns a provider's section with the gaps filled in, or why it cannot be used.
func (c *Config) ResolveProvider(name string) (Provider, error) {
	p, builtin := c.Providers[name], known(name)
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, builtin.baseURL), "/")
	p.APIKeyEnv = cmp.Or(p.APIKeyEnv, builtin.keyEnv)
	if name == "ollama" {
		p.MaxRequests = cmp.Or(p.MaxRequests, 1)
	}
	p.MaxRequests = cmp.Or(p.MaxRequests, 64)
	switch {
	case p.Custom:
	case p.BaseURL == "":
		return p, fmt.Errorf(`provider %q is not set up: add [providers.%s] with base_url = "http://..." to aetheel.toml`, name, name)
	case p.APIKeyEnv != "" && c.Getenv(p.APIKeyEnv) == "" && !isLoopback(p.BaseURL):
		return p, fmt.Errorf("provider %q has no key: export %s", name, p.APIKeyEnv)
	}
	return p, nil
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

func valueOr[T bool | int | float64](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}
