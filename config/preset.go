package config

import (
	"net/url"
	"slices"
	"strings"
)

// The wire formats that a provider's api may name.
const (
	ChatAPI      = "chat"
	ResponsesAPI = "responses"
	MessagesAPI  = "messages"
)

// A preset is what is known of a provider without a section in aetheel.toml.
type preset struct {
	name, baseURL string
	// hosts are the ends of the provider's own addresses, by which it is known under any other name.
	hosts []string
	// api is spoken at those hosts; chat if empty. Any other address may be a gateway that knows only chat.
	api         string
	keyEnv      string
	keyOptional bool
	addressEnv  addressVariable
	maxRequests int
	// model is the default model if this is the first preset whose key is set.
	model string
	// resells names the preset whose entries in the catalogue fill the gaps in this one's.
	resells string
	Dialect
}

// A Dialect is how one provider differs from the common form, which is the zero value.
// Replies need none: every provider's habits are accepted from all of them.
type Dialect struct {
	// KeyHeader, unless empty, also carries the key.
	KeyHeader string
	// NoBearer keeps the key out of the Authorization header of the Messages API.
	NoBearer bool

	// CompletionCap says that chat's output cap is max_completion_tokens, not max_tokens.
	CompletionCap bool
	// NoUsageOption says that stream_options is refused.
	NoUsageOption bool
	// NoReasoning says that reasoning is refused in a history.
	NoReasoning bool
	// NeedsReasoning says that tool calls must come with reasoning_content, even if empty.
	NeedsReasoning bool
	// NeedsBridge says that a user message may not follow a tool result.
	NeedsBridge bool
	// Signature stands in for that of a call that another model made.
	Signature string
	// Effortless holds prefixes of the models that take tools on chat only with reasoning_effort "none".
	Effortless []string
	// CacheMarks holds prefixes of the models that cache a prompt on chat only where it is marked.
	CacheMarks []string

	// Local names the API of a server that cuts prompts short without saying so, and can be asked for its window.
	Local string
	// KeyCheck is a path that tests the key, where the list of models is public.
	KeyCheck string
	// Unlisted says that the server takes names that are not in its list of models.
	Unlisted bool
	// Variants says that a listed model may be named with a suffix such as ":nitro".
	Variants bool
}

// The values of [Dialect.Local].
const (
	Ollama   = "ollama"
	LMStudio = "lmstudio"
)

var effortlessGPT = []string{"gpt-5.6", "gpt-6"}

var presets = []preset{{
	name: "anthropic", baseURL: "https://api.anthropic.com/v1", hosts: []string{"api.anthropic.com"}, api: MessagesAPI,
	keyEnv: "ANTHROPIC_API_KEY", addressEnv: anthropicAddress, model: "claude-sonnet-5",
	Dialect: Dialect{KeyHeader: "X-Api-Key", NoBearer: true},
}, {
	name: "openai", baseURL: "https://api.openai.com/v1", hosts: []string{"api.openai.com"}, api: ResponsesAPI,
	keyEnv: "OPENAI_API_KEY", addressEnv: openAIAddress, model: "gpt-5.4",
	Dialect: Dialect{CompletionCap: true, Effortless: effortlessGPT},
}, {
	name: "azure", hosts: []string{".openai.azure.com"}, api: ResponsesAPI,
	keyEnv: "AZURE_OPENAI_API_KEY", keyOptional: true, resells: "openai",
	Dialect: Dialect{KeyHeader: "Api-Key", CompletionCap: true, Effortless: effortlessGPT, Unlisted: true},
}, {
	name: "gemini", baseURL: "https://generativelanguage.googleapis.com/v1beta/openai", hosts: []string{"generativelanguage.googleapis.com"},
	keyEnv: "GEMINI_API_KEY", model: "gemini-3.7-flash",
	Dialect: Dialect{Signature: `{"google":{"thought_signature":"skip_thought_signature_validator"}}`},
}, {
	name: "openrouter", baseURL: "https://openrouter.ai/api/v1", hosts: []string{"openrouter.ai"},
	keyEnv: "OPENROUTER_API_KEY", model: "anthropic/claude-sonnet-5",
	Dialect: Dialect{CacheMarks: []string{"anthropic/"}, KeyCheck: "/key", Variants: true},
}, {
	name: "deepseek", baseURL: "https://api.deepseek.com/v1", hosts: []string{"api.deepseek.com"},
	keyEnv: "DEEPSEEK_API_KEY", model: "deepseek-v4-flash",
	Dialect: Dialect{NeedsReasoning: true},
}, {
	name: "moonshot", baseURL: "https://api.moonshot.ai/v1", hosts: []string{"api.moonshot.ai", "api.moonshot.cn"},
	keyEnv: "MOONSHOT_API_KEY", model: "kimi-k2.6",
	Dialect: Dialect{NeedsReasoning: true},
}, {
	name: "groq", baseURL: "https://api.groq.com/openai/v1", hosts: []string{"api.groq.com"},
	keyEnv: "GROQ_API_KEY", model: "openai/gpt-oss-120b",
	Dialect: Dialect{CompletionCap: true, NoReasoning: true},
}, {
	name: "mistral", baseURL: "https://api.mistral.ai/v1", hosts: []string{"api.mistral.ai"},
	keyEnv: "MISTRAL_API_KEY", model: "mistral-large-latest",
	Dialect: Dialect{NoUsageOption: true, NoReasoning: true, NeedsBridge: true},
}, {
	name: "ollama", baseURL: "http://localhost:11434/v1", hosts: []string{":11434"}, addressEnv: ollamaAddress, maxRequests: 1,
	Dialect: Dialect{Local: Ollama},
}, {
	name: "llamacpp", baseURL: "http://localhost:8080/v1",
	Dialect: Dialect{Unlisted: true},
}, {
	name: "vllm", baseURL: "http://localhost:8000/v1",
}, {
	name: "lmstudio", baseURL: "http://localhost:1234/v1", hosts: []string{":1234"}, keyEnv: "LM_API_TOKEN", keyOptional: true,
	Dialect: Dialect{Local: LMStudio},
}}

var noPreset preset

func presetWhere(holds func(preset) bool) *preset {
	if i := slices.IndexFunc(presets, holds); i >= 0 {
		return &presets[i]
	}
	return &noPreset
}

func presetNamed(name string) *preset {
	return presetWhere(func(p preset) bool { return p.name == name })
}

func presetAt(address string) *preset {
	u, err := url.Parse(address)
	if err != nil {
		return &noPreset
	}
	return presetWhere(func(p preset) bool {
		return slices.ContainsFunc(p.hosts, func(host string) bool {
			return strings.HasSuffix(u.Host, host) || strings.HasSuffix(u.Hostname(), host)
		})
	})
}

// presetOf goes by the address first, since a name is only the user's word for it.
func presetOf(name, address string) *preset {
	if p := presetAt(address); p != &noPreset {
		return p
	}
	return presetNamed(name)
}

// Dialect is that of the model's provider. The caller must not change it.
func (m Model) Dialect() *Dialect { return &presetOf(m.Provider, m.BaseURL).Dialect }
