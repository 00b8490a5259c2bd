package model

import (
	"regexp"
	"strconv"
	"sync"
)

// overflows reports whether an error says that the request does not fit the model's window.
func overflows(text string) bool {
	return mentions(text,
		"context_length_exceeded", "exceeds the context window", // OpenAI, Azure
		"prompt is too long", "exceed context limit", // Anthropic
		"exceeds the maximum number of tokens",                      // Gemini
		"maximum context length",                                    // OpenRouter, DeepSeek, Mistral, vLLM
		"cannot be greater than max_model_len",                      // vLLM
		"exceeded model token limit",                                // Moonshot
		"reduce the length of the messages",                         // Groq
		"exceed_context_size_error",                                 // llama.cpp
		"greater than the context length", "context length of only", // LM Studio
		"exceeds the context length", // Ollama
	)
}

// The first pattern that matches gives each figure. Some providers state only a total, with the output cap in it.
var (
	windowFigure = figure(`n_ctx"?: ?(\d+)`, `maximum context length is (\d+)`, `(\d+) maximum`, `\+ \d+ > (\d+)`,
		`(?:tokens allowed|token limit:|limit of|context size|length of only) \(?(\d+)`, `max_model_len[a-z_=]*=(\d+)`)
	inputFigure = figure(`n_(?:prompt_tokens|keep)"?: ?(\d+)`, `(\d+) (?:in the messages|input tokens)`,
		`(?:too long:|context limit:|resulted in|token count|prompt contains|keep the first) \(?(\d+)`, `request \((\d+) tokens`)
	totalFigure  = figure(`requested:? (?:about )?(\d+)`)
	outputFigure = figure(`(\d+) in the (?:output|completion)`)
)

// overflowFigures finds the window and the request's input in an error in lower case. Each is 0 if it is not there.
func overflowFigures(text string) (window, input int) {
	if input = inputFigure(text); input == 0 {
		input = max(0, totalFigure(text)-outputFigure(text))
	}
	return windowFigure(text), input
}

func figure(patterns ...string) func(text string) int {
	compiled := sync.OnceValue(func() (all []*regexp.Regexp) { // not at start-up
		for _, p := range patterns {
			all = append(all, regexp.MustCompile(p))
		}
		return all
	})
	return func(text string) int {
		for _, pattern := range compiled() {
			if match := pattern.FindStringSubmatch(text); match != nil {
				n, _ := strconv.Atoi(match[1])
				return min(n, maxCount)
			}
		}
		return 0
	}
}
