package model

import (
	"net/url"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/config"
)

// A dialect is how one provider's requests differ from the common form, which is the zero value.
// Replies need none: the reader accepts every provider's habits from all of them.
type dialect struct {
	// provider and host each select the dialect: the name in the configuration, or the end of the base URL's host.
	provider, host string

	completionCap  bool     // the output cap is max_completion_tokens, not max_tokens
	noUsageOption  bool     // stream_options is refused
	noReasoning    bool     // reasoning is refused in a history
	needsReasoning bool     // tool calls must come with reasoning_content, even if empty
	needsBridge    bool     // a user message may not follow a tool result
	signature      string   // stands in for the signature of a call that another model made
	effortless     []string // prefixes of the models that take tools only with reasoning_effort "none"
}

var effortlessGPT = []string{"gpt-5.6", "gpt-6"}

var dialects = []dialect{
	{provider: "openai", host: "api.openai.com", completionCap: true, effortless: effortlessGPT},
	{provider: "azure", host: "openai.azure.com", completionCap: true, effortless: effortlessGPT},
	{
		provider: "gemini", host: "generativelanguage.googleapis.com",
		signature: `{"google":{"thought_signature":"skip_thought_signature_validator"}}`,
	},
	{provider: "deepseek", host: "api.deepseek.com", needsReasoning: true},
	{provider: "moonshot", host: "api.moonshot.ai", needsReasoning: true},
	{provider: "moonshot", host: "api.moonshot.cn", needsReasoning: true},
	{provider: "groq", host: "api.groq.com", completionCap: true, noReasoning: true},
	{provider: "mistral", host: "api.mistral.ai", noUsageOption: true, noReasoning: true, needsBridge: true},
}

var commonDialect dialect

func dialectOf(m config.Model) *dialect {
	var host string
	if u, err := url.Parse(m.BaseURL); err == nil {
		host = u.Hostname()
	}
	for i, d := range dialects {
		if m.Provider == d.provider || strings.HasSuffix(host, d.host) {
			return &dialects[i]
		}
	}
	return &commonDialect
}

func (d *dialect) isEffortless(id string) bool {
	return slices.ContainsFunc(d.effortless, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
}
