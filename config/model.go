package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Model is everything that it takes to call one, bar the key itself.
type Model struct {
	// Provider and ID are the two halves of "provider/model".
	Provider, ID string
	BaseURL      string
	// API is [ChatAPI], [ResponsesAPI] or [MessagesAPI].
	API string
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
	// NoTools marks a model that has no tool calling, and NoImages one that takes only text.
	NoTools, NoImages bool
}

// Name is "provider/model".
func (m Model) Name() string { return m.Provider + "/" + m.ID }

// Cost prices a call.
// input includes the tokens that were read from the provider's cache, and those that were written to it.
func (m Model) Cost(input, cacheRead, cacheWritten, output int) float64 {
	cache := float64(cacheRead)*m.CacheReadUSD + float64(cacheWritten)*m.CacheWriteUSD
	return (float64(input-cacheRead-cacheWritten)*m.InputUSD + cache + float64(output)*m.OutputUSD) / 1e6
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
	for _, p := range presets {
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
	return p.model(provider, id), nil
}

func valueOr[T bool | int | float64](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}
