package model

import (
	"context"
	"encoding/json"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// responsesWire is OpenAI's Responses API, with nothing stored on the server.
type responsesWire struct{}

func (responsesWire) settings(m config.Model, _ *config.Dialect, without features) ([]byte, error) {
	s := struct {
		Model       string   `json:"model"`
		Stream      bool     `json:"stream"`
		Store       bool     `json:"store"`
		Include     []string `json:"include,omitempty"`
		MaxOutput   int      `json:"max_output_tokens,omitempty"`
		Temperature *float64 `json:"temperature,omitempty"`
		Reasoning   effort   `json:"reasoning,omitzero"`
	}{Model: m.ID, Stream: true, MaxOutput: m.MaxOutput, Temperature: m.Temperature, Reasoning: effort{m.ReasoningEffort}}
	if !without.encryption {
		s.Include = []string{"reasoning.encrypted_content"}
	}
	return unclosed(s)
}

type effort struct {
	Effort string `json:"effort"`
}

func (responsesWire) tool(s agent.ToolSpec) []byte {
	return add(nil, struct {
		Type        string          `json:"type"`
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Schema      json.RawMessage `json:"parameters"`
		Strict      bool            `json:"strict"` // the default would make every argument required
	}{"function", s.Name, s.Description, s.Schema, false})
}

func (responsesWire) opening(system string) (b []byte) {
	if system != "" {
		b = append([]byte(`,"instructions":`), add(nil, system)[1:]...)
	}
	return append(b, `,"input":[`...)
}

type (
	inputMessage struct {
		Type    string      `json:"type"`
		Role    agent.Role  `json:"role"`
		Phase   string      `json:"phase,omitempty"`
		Content []inputPart `json:"content"`
	}
	inputPart struct {
		Type  string `json:"type"`
		Text  string `json:"text,omitempty"`
		Image string `json:"image_url,omitempty"`
	}
	inputCall struct {
		Type   string `json:"type"`
		CallID string `json:"call_id"`
		Name   string `json:"name"`
		Args   string `json:"arguments"`
	}
	inputResult[T string | []inputPart] struct {
		Type   string `json:"type"`
		CallID string `json:"call_id"`
		Output T      `json:"output"`
	}
)

func inputParts(m agent.Message) []inputPart {
	parts := []inputPart{{Type: "input_text", Text: orBlank(m.Text)}}
	for _, image := range m.Images {
		parts = append(parts, inputPart{Type: "input_image", Image: dataURL(image)})
	}
	return parts
}

func (responsesWire) heard(_ *transcript, results, users []agent.Message) (b []byte) {
	for _, m := range results {
		if len(m.Images) == 0 {
			b = add(b, inputResult[string]{"function_call_output", m.CallID, orBlank(m.Text)})
		} else {
			b = add(b, inputResult[[]inputPart]{"function_call_output", m.CallID, inputParts(m)})
		}
	}
	if len(users) > 0 {
		b = add(b, inputMessage{Type: "message", Role: agent.User, Content: inputParts(joined(users))})
	}
	return b
}

// said leaves out the ids of items, which would name things that the server has not stored.
func (responsesWire) said(_ *transcript, m agent.Message) (b []byte) {
	k := keptIn(m)
	for p := range inOrder(m, k.Responses) {
		switch {
		case p.block != nil:
			b = add(b, p.block)
		case p.call != nil:
			b = add(b, inputCall{"function_call", p.call.ID, p.call.Name, p.call.Args})
		default:
			b = add(b, inputMessage{"message", agent.Assistant, k.Phase, []inputPart{{Type: "output_text", Text: p.text}}})
		}
	}
	return b
}

func (responsesWire) keepsID(id string, repeated bool) bool { return !repeated && len(id) <= 64 }

func (responsesWire) marks() bool { return false }

func (responsesWire) post(ctx context.Context, baseURL string, do doer) error {
	_, err := api(baseURL, do).CreateResponseStream(ctx, openai.CreateResponseRequest{})
	return err
}

func (responsesWire) decoder(d *draft) decoder { return &responsesDecoder{draft: d} }
