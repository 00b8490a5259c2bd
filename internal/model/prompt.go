package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A request is sent in these parts, of which only the first is made anew for each call:
//
//	{"model":"m","stream":true    settings
//	,"tools":[...]                prompt.tools
//	,"messages":[{system}         prompt.opening
//	,{user} ,{assistant} ...      transcript.parts
//	]}

type settings struct {
	Model         string                `json:"model"`
	Stream        bool                  `json:"stream"`
	StreamOptions *openai.StreamOptions `json:"stream_options,omitempty"`
	MaxTokens     int                   `json:"max_tokens,omitempty"`
	CompletionCap int                   `json:"max_completion_tokens,omitempty"`
	Temperature   *float64              `json:"temperature,omitempty"` // go-openai's cannot say 0
	Effort        string                `json:"reasoning_effort,omitempty"`
}

func encodeSettings(m config.Model, d *dialect, withTools bool) ([]byte, error) {
	s := settings{Model: m.ID, Stream: true, MaxTokens: m.MaxOutput, Temperature: m.Temperature, Effort: m.ReasoningEffort}
	if d.completionCap {
		s.MaxTokens, s.CompletionCap = 0, m.MaxOutput
	}
	if !d.noUsageOption {
		s.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if withTools && s.Effort == "" && d.isEffortless(m.ID) {
		s.Effort = openai.ReasoningEffortNone
	}
	b, err := json.Marshal(s)
	return bytes.TrimSuffix(b, []byte("}")), err
}

// A prompt is a system prompt and its tools, encoded once for all the chats that have them.
type prompt struct {
	system string
	specs  []agent.ToolSpec

	tools, opening []byte
	err            error
}

func newPrompt(system string, specs []agent.ToolSpec) *prompt {
	p := &prompt{system: system, specs: specs, opening: []byte(`,"messages":[`)}
	if system != "" {
		p.opening = append(p.opening, plain(openai.ChatMessageRoleSystem, system)[1:]...)
	}
	if len(specs) == 0 {
		return p
	}
	tools := make([]openai.Tool, len(specs))
	for i, s := range specs {
		if len(s.Schema) == 0 {
			s.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		if !isObject(string(s.Schema)) {
			p.err = fmt.Errorf("the schema of tool %s is not a JSON object", s.Name)
			return p
		}
		tools[i] = openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: s.Name, Description: s.Description, Parameters: s.Schema},
		}
	}
	encoded, err := json.Marshal(tools)
	p.tools, p.err = append([]byte(`,"tools":`), encoded...), err
	return p
}

// A promptCache remembers the latest prompts. A chat keeps its own alive after the cache has dropped it.
type promptCache struct {
	mu     sync.Mutex
	latest [64]*prompt
	next   int
}

func (c *promptCache) get(system string, specs []agent.ToolSpec) *prompt {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range &c.latest {
		if p != nil && p.system == system && slices.EqualFunc(p.specs, specs, sameSpec) {
			return p
		}
	}
	p := newPrompt(system, specs)
	c.latest[c.next], c.next = p, (c.next+1)%len(c.latest)
	return p
}

func sameSpec(a, b agent.ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}
