package model

import (
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/supervision"
)

func TestOverflowOfEveryProvider(t *testing.T) {
	said := func(message string) string { return `{"error":{"message":` + quote(message) + `}}` }
	const most = "This model's maximum context length is 4096 tokens"
	for name, c := range map[string]struct {
		status        int
		body          string
		window, input int
	}{
		"OpenAI chat":      {400, said(most + ". However, your messages resulted in 5000 tokens."), 4096, 5000},
		"OpenAI limit":     {400, `{"error":{"message":"Input tokens exceed the configured limit of 4096 tokens. Your messages resulted in 5000 tokens.","code":"context_length_exceeded"}}`, 4096, 5000},
		"OpenAI Responses": {400, said("Your input exceeds the context window of this model."), 0, 0},
		"Anthropic":        {400, said("prompt is too long: 5000 tokens > 4096 maximum"), 4096, 5000},
		"Anthropic's cap":  {400, said("input length and `max_tokens` exceed context limit: 4000 + 100 > 4096, decrease input length"), 4096, 4000},
		"Anthropic's size": {413, `{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}`, 0, 0},
		"Gemini":           {400, "[" + said("The input token count (5000) exceeds the maximum number of tokens allowed (4096).") + "]", 4096, 5000},
		"OpenRouter":       {400, said("This endpoint's maximum context length is 4096 tokens. However, you requested about 5100 tokens (4900 of text input, 100 of tool input, 100 in the output)."), 4096, 5000},
		"behind OpenRouter": {200, sse(`{"choices":[],"error":{"code":400,"message":"Provider returned error",` +
			`"metadata":{"raw":` + quote(said("prompt is too long: 5000 tokens > 4096 maximum")) + `}}}`), 4096, 5000},
		"DeepSeek":       {400, said(most + ". However, you requested 5100 tokens (5000 in the messages, 100 in the completion)."), 4096, 5000},
		"Moonshot":       {400, said("Invalid request: Your request exceeded model token limit: 4096 (requested: 5000)"), 4096, 5000},
		"Groq":           {400, said("Please reduce the length of the messages or completion."), 0, 0},
		"Mistral":        {400, `{"object":"error","message":"Prompt contains 5000 tokens and 0 draft tokens, too large for model with 4096 maximum context length"}`, 4096, 5000},
		"llama.cpp":      {500, `{"error":{"message":"x","type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}`, 4096, 5000},
		"vLLM":           {400, said("'max_tokens' is too large: 8192. " + most + " and your request has 20 input tokens (8192 > 4096 - 20)."), 4096, 20},
		"vLLM's cap":     {400, said("max_tokens=8192 cannot be greater than max_model_len=max_total_tokens=4096."), 4096, 0},
		"LM Studio":      {400, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 5000>= n_ctx: 4096)."}`, 4096, 5000},
		"older LMStudio": {400, `{"error":"Trying to keep the first 5000 tokens. However, the model is loaded with context length of only 4096 tokens"}`, 4096, 5000},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := scripted(t, aetheeltest.Reply{Status: c.status, Raw: c.body})
			e := r.fails(t, supervision.Overflow, "mock/main: ")
			equal(t, []int{e.Window, e.Input}, []int{c.window, c.input})
		})
	}
}
