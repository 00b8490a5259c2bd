package model

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// messagesWire is Anthropic's Messages API. Its SDK is not used, because it would slow every start of the program.
type messagesWire struct{}

const anthropicVersion = "2023-06-01"

func (messagesWire) settings(m config.Model, _ *config.Dialect, without features) ([]byte, error) {
	type thinking struct {
		Type string `json:"type"`
	}
	s := struct {
		Model       string   `json:"model"`
		Stream      bool     `json:"stream"`
		MaxTokens   int      `json:"max_tokens"`
		Temperature *float64 `json:"temperature,omitempty"`
		Thinking    thinking `json:"thinking,omitzero"`
		Output      effort   `json:"output_config,omitzero"`
	}{Model: m.ID, Stream: true, MaxTokens: m.MaxOutput, Temperature: m.Temperature}
	switch {
	case m.ReasoningEffort == "" || without.effort:
	case m.ReasoningEffort == "none":
		s.Thinking.Type = "disabled"
	default:
		s.Thinking.Type, s.Output.Effort = "adaptive", m.ReasoningEffort
	}
	return unclosed(s)
}

func (messagesWire) tool(s agent.ToolSpec) []byte {
	return add(nil, struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Schema      json.RawMessage `json:"input_schema"`
	}{s.Name, s.Description, s.Schema})
}

// opening marks the system prompt, which caches the tools before it too, for every agent that has the same.
func (messagesWire) opening(system string) (b []byte) {
	if !isBlank(system) {
		b = append([]byte(`,"system":[{"type":"text","text":`), add(nil, system)[1:]...)
		b = append(b, cacheMark[:len(cacheMark)-1]...)
	}
	return append(b, `,"messages":[`...)
}

type (
	textBlock struct {
		Type   string       `json:"type"`
		Text   string       `json:"text,omitempty"`
		Source *imageSource `json:"source,omitempty"`
	}
	imageSource struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	}
	useBlock struct {
		Type  string          `json:"type"`
		ID    string          `json:"id"`
		Name  string          `json:"name"`
		Input json.RawMessage `json:"input"`
	}
	resultBlock[T string | []textBlock] struct {
		Type    string `json:"type"`
		ID      string `json:"tool_use_id"`
		Content T      `json:"content"`
	}
)

func blocksOf(m agent.Message) (blocks []textBlock) {
	for _, image := range m.Images {
		blocks = append(blocks, textBlock{Type: "image", Source: &imageSource{"base64", image.MediaType, image.Data}})
	}
	return append(blocks, textBlock{Type: "text", Text: orBlank(m.Text)})
}

// turn makes a message of the blocks that fill adds. There must be one.
func turn(role agent.Role, fill func([]byte) []byte) []byte {
	head := `,{"role":"` + string(role) + `","content":`
	b := fill([]byte(head))
	b[len(head)] = '[' // in place of the first block's comma
	return append(b, "]}"...)
}

func (messagesWire) heard(_ *transcript, results, users []agent.Message) []byte {
	return turn(agent.User, func(b []byte) []byte {
		for _, m := range results {
			if len(m.Images) == 0 {
				b = add(b, resultBlock[string]{"tool_result", m.CallID, orBlank(m.Text)})
			} else {
				b = add(b, resultBlock[[]textBlock]{"tool_result", m.CallID, blocksOf(m)})
			}
		}
		for _, m := range users { // a block each, so that a new message leaves the cached ones as they were
			for _, block := range blocksOf(m) {
				b = add(b, block)
			}
		}
		return b
	})
}

func (messagesWire) said(_ *transcript, m agent.Message) []byte {
	return turn(agent.Assistant, func(b []byte) []byte {
		for p := range inOrder(m, keptIn(m).Messages) {
			switch {
			case p.block != nil:
				b = add(b, p.block)
			case p.call != nil:
				b = add(b, useBlock{"tool_use", p.call.ID, p.call.Name, json.RawMessage(p.call.Args)})
			default:
				b = add(b, textBlock{Type: "text", Text: p.text})
			}
		}
		return b
	})
}

func (messagesWire) keepsID(id string, repeated bool) bool { return !repeated && id == wellFormed(id) }

func (messagesWire) marks() bool { return true }

func (messagesWire) post(ctx context.Context, baseURL string, do doer) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/messages", nil)
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := do(r)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (messagesWire) decoder(d *draft) decoder { return &messagesDecoder{draft: d} }
