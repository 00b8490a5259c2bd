package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/config/catalogue"
)

// Provider is a [providers.<name>] section.
type Provider struct {
	BaseURL     string                   `toml:"base_url"`
	API         string                   `toml:"api"`
	APIKeyEnv   string                   `toml:"api_key_env"`
	MaxRequests int                      `toml:"max_requests"`
	Models      map[string]ModelSettings `toml:"models"`
	// Custom marks a provider that a Go program has registered, which needs no address.
	Custom bool `toml:"-"`
	// BaseURLEnv is set by [Config.ResolveProvider], to the variable that gave BaseURL, if one did.
	BaseURLEnv string `toml:"-"`
}

// ModelSettings is a [providers.<name>.models.<id>] section. Prices are per million tokens.
type ModelSettings struct {
	ContextWindow   int      `toml:"context_window"`
	MaxOutputTokens int      `toml:"max_output_tokens"`
	InputUSD        *float64 `toml:"input_usd"`
	OutputUSD       *float64 `toml:"output_usd"`
	CacheReadUSD    *float64 `toml:"cache_read_usd"`
	CacheWriteUSD   *float64 `toml:"cache_write_usd"`
	Temperature     *float64 `toml:"temperature"`
	ReasoningEffort string   `toml:"reasoning_effort"`
	// Tools is false for a model that has no tool calling, and Images for one that takes only text.
	Tools  *bool `toml:"tools"`
	Images *bool `toml:"images"`
}

// ResolveProvider returns a provider's section with the gaps filled in, or why it cannot be used.
func (c *Config) ResolveProvider(name string) (Provider, error) {
	p, builtin := c.Providers[name], presetNamed(name)
	if p.Custom {
		builtin = &noPreset
	}
	if p.BaseURL == "" {
		address, err := builtin.addressEnv.read(c.Getenv)
		if err != nil {
			return p, err
		}
		if address != "" {
			p.BaseURL, p.BaseURLEnv = address, builtin.addressEnv.name
			p.API = cmp.Or(p.API, builtin.addressEnv.api)
		}
	}
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, builtin.baseURL), "/")
	p.API = cmp.Or(p.API, presetAt(p.BaseURL).api, ChatAPI)
	p.MaxRequests = cmp.Or(p.MaxRequests, builtin.maxRequests, 64)
	if !builtin.keyOptional || c.Getenv(builtin.keyEnv) != "" {
		p.APIKeyEnv = cmp.Or(p.APIKeyEnv, builtin.keyEnv)
	}
	switch {
	case p.Custom:
	case slices.Contains(c.movedProviders, name): // the key may be a gateway's, so no other address will do
		return p, fmt.Errorf("the project's address or key for provider %q has changed: see and allow that with `aetheel trust`", name)
	case p.BaseURL == "" && name == "azure":
		return p, fmt.Errorf(`provider %q is not set up: add [providers.azure] with base_url = "https://RESOURCE.openai.azure.com/openai/v1" to aetheel.toml`, name)
	case p.BaseURL == "":
		return p, fmt.Errorf(`provider %q is not set up: add [providers.%s] with base_url = "http://..." to aetheel.toml`, name, name)
	case p.APIKeyEnv != "" && c.Getenv(p.APIKeyEnv) == "" && !isLoopback(p.BaseURL):
		return p, fmt.Errorf("provider %q has no key: export %s", name, p.APIKeyEnv)
	}
	return p, nil
}

// unlisted stands for a model that the catalogue lacks. Its prices are high, so that a budget errs on the safe side.
var unlisted = catalogue.Entry{
	Window: 128_000, MaxOutput: 8192, InputUSD: 5, OutputUSD: 25, CacheReadUSD: 5, CacheWriteUSD: 6.25, Images: true,
}

// Each call reserves its output cap against the budgets, so the default is moderate. The Responses API takes none below the least.
const (
	leastOutput = 16
	mostOutput  = 16_384
)

// model lays a model's section over the catalogue. p has been resolved.
func (p Provider) model(name, id string) Model {
	e, s := p.entry(name, id), p.Models[id]
	m := Model{
		Provider: name, ID: id, BaseURL: p.BaseURL, API: p.API, KeyEnv: p.APIKeyEnv, MaxRequests: p.MaxRequests,
		Window: cmp.Or(s.ContextWindow, e.Window), Temperature: s.Temperature, ReasoningEffort: s.ReasoningEffort,
		NoTools: !valueOr(s.Tools, true), NoImages: !valueOr(s.Images, e.Images),
	}
	m.MaxOutput = cmp.Or(s.MaxOutputTokens, max(leastOutput, min(cmp.Or(e.MaxOutput, unlisted.MaxOutput), mostOutput, m.Window/4)))
	// A gateway on this machine still runs up the vendor's bill for the vendor's models.
	viaGateway := p.BaseURLEnv != "" && e != unlisted
	if p.Custom || viaGateway || !isLoopback(p.BaseURL) {
		m.InputUSD, m.OutputUSD = e.InputUSD, e.OutputUSD
	}
	m.InputUSD, m.OutputUSD = valueOr(s.InputUSD, m.InputUSD), valueOr(s.OutputUSD, m.OutputUSD)
	if e.InputUSD == 0 {
		e = unlisted
	}
	scale := m.InputUSD / e.InputUSD // cache prices that are not set keep their proportion to that of input
	m.CacheReadUSD, m.CacheWriteUSD = valueOr(s.CacheReadUSD, scale*e.CacheReadUSD), valueOr(s.CacheWriteUSD, scale*e.CacheWriteUSD)
	return m
}

func (p Provider) entry(name, id string) catalogue.Entry {
	maker := presetOf(name, p.BaseURL)
	for _, provider := range []string{maker.name, maker.resells} {
		if provider == "" || p.Custom {
			break
		}
		if e, found := catalogue.Find(provider, id); found {
			return e
		}
	}
	return unlisted
}

// These bounds keep the sums that budgets are checked with finite.
const (
	maxTokens = 100_000_000
	maxPrice  = 1e9
)

func (p Provider) validate(found *problems, section string) {
	found.address(section+".base_url", p.BaseURL)
	found.oneOf(section+".api", p.API, ChatAPI, ResponsesAPI, MessagesAPI)
	found.variable(section+".api_key_env", p.APIKeyEnv)
	found.atLeast(0, section+".max_requests", p.MaxRequests)
	for id, m := range p.Models {
		model := fmt.Sprintf("%s.models.%q.", section, id)
		for key, tokens := range map[string]int{"context_window": m.ContextWindow, "max_output_tokens": m.MaxOutputTokens} {
			found.atLeast(0, model+key, tokens)
			found.need(tokens <= maxTokens, model+key, "must be at most 100000000")
		}
		for key, price := range map[string]*float64{
			"input_usd": m.InputUSD, "output_usd": m.OutputUSD, "cache_read_usd": m.CacheReadUSD, "cache_write_usd": m.CacheWriteUSD,
		} {
			found.need(valueOr(price, 0) >= 0 && valueOr(price, 0) <= maxPrice, model+key, "must not be negative, or above 1000000000")
		}
	}
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}
