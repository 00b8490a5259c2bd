package model

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

const (
	// bridge is said for the assistant where a dialect lets no user message follow a tool result.
	bridge = "Noted."
	// caption goes with the images of tool results, which chat takes only in a user message.
	caption = "The images that the tools returned:"
)

// chatWire is the chat completions API.
type chatWire struct{ marked bool }

func (chatWire) settings(m config.Model, d *config.Dialect, without features) ([]byte, error) {
	s := struct {
		Model         string                `json:"model"`
		Stream        bool                  `json:"stream"`
		StreamOptions *openai.StreamOptions `json:"stream_options,omitempty"`
		MaxTokens     int                   `json:"max_tokens,omitempty"`
		CompletionCap int                   `json:"max_completion_tokens,omitempty"`
		Temperature   *float64              `json:"temperature,omitempty"` // go-openai's cannot say 0
		Effort        string                `json:"reasoning_effort,omitempty"`
	}{Model: m.ID, Stream: true, MaxTokens: m.MaxOutput, Temperature: m.Temperature, Effort: m.ReasoningEffort}
	if d.CompletionCap {
		s.MaxTokens, s.CompletionCap = 0, m.MaxOutput
	}
	if !d.NoUsageOption {
		s.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if !without.tools && s.Effort == "" && hasPrefix(m.ID, d.Effortless) {
		s.Effort = openai.ReasoningEffortNone
	}
	return unclosed(s)
}

func (chatWire) tool(s agent.ToolSpec) []byte {
	type function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Schema      json.RawMessage `json:"parameters"`
	}
	return add(nil, struct {
		Function function        `json:"function"`
		Type     openai.ToolType `json:"type"`
	}{function{s.Name, s.Description, s.Schema}, openai.ToolTypeFunction})
}

func (w chatWire) opening(system string) []byte {
	const list = `,"messages":[`
	if system == "" {
		return []byte(list)
	}
	first := w.add(nil, agent.Message{Role: openai.ChatMessageRoleSystem, Text: system})
	if w.marked {
		first = append(unmarked(first), cacheMark...)
	}
	return append([]byte(list), first[1:]...)
}

func (w chatWire) heard(t *transcript, results, users []agent.Message) (b []byte) {
	var images []agent.Image
	for _, m := range results {
		images, m.Images = append(images, m.Images...), nil
		b = w.add(b, m)
	}
	if len(images) > 0 {
		users = slices.Insert(users, 0, agent.Message{Role: agent.User, Text: caption, Images: images})
	}
	if len(users) == 0 {
		return b
	}
	if len(results) > 0 && t.dialect.NeedsBridge {
		b = add(b, chatMessage{Role: agent.Assistant, Content: bridge})
	}
	return w.add(b, joined(users))
}

// add appends a message that the model did not write. Its content is a list only if it must be: some servers take none.
func (w chatWire) add(b []byte, m agent.Message) []byte {
	if !w.marked && len(m.Images) == 0 {
		return add(b, chatMessage{Role: m.Role, Content: orBlank(m.Text), CallID: m.CallID})
	}
	type address struct {
		URL string `json:"url"`
	}
	type part struct {
		Type  string   `json:"type"`
		Text  string   `json:"text,omitempty"`
		Image *address `json:"image_url,omitempty"`
	}
	parts := []part{{Type: "text", Text: orBlank(m.Text)}}
	for _, image := range m.Images {
		parts = append(parts, part{Type: "image_url", Image: &address{dataURL(image)}})
	}
	if w.marked { // only text takes the mark
		parts = append(parts[1:], parts[0])
	}
	return add(b, struct {
		Role    agent.Role `json:"role"`
		CallID  string     `json:"tool_call_id,omitempty"`
		Content []part     `json:"content"`
	}{m.Role, m.CallID, parts})
}

func (chatWire) said(t *transcript, m agent.Message) []byte {
	out := chatMessage{Role: m.Role, Content: orBlank(m.Text)}
	if len(m.Opaque) > 0 && !t.dialect.NoReasoning {
		_ = json.Unmarshal(m.Opaque, &out.reasoning) // the message is worth sending without it
	}
	if len(m.Calls) == 0 {
		return add(nil, out)
	}
	if isBlank(m.Text) {
		out.Content = ""
	}
	if t.dialect.NeedsReasoning {
		out.Thought = cmp.Or(out.Thought, new(""))
	}
	for _, c := range m.Calls {
		out.Calls = append(out.Calls, chatCall{c.ID, openai.ToolTypeFunction, openai.FunctionCall{Name: c.Name, Arguments: c.Args}, c.Opaque})
	}
	if m.Model != t.model {
		out.Calls[0].Extra = json.RawMessage(t.dialect.Signature)
	}
	return add(nil, out)
}

func (chatWire) keepsID(string, bool) bool { return true }

func (w chatWire) marks() bool { return w.marked }

func (chatWire) post(ctx context.Context, baseURL string, do doer) error {
	_, err := api(baseURL, do).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	return err
}

func (chatWire) decoder(d *draft) decoder { return &chatDecoder{draft: d} }

// A chatMessage is go-openai's ChatCompletionMessage with the fields that it lacks.
type chatMessage struct {
	Role    agent.Role `json:"role"`
	Content string     `json:"content,omitempty"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
	reasoning
}

type chatCall struct {
	ID       string              `json:"id"`
	Type     openai.ToolType     `json:"type"`
	Function openai.FunctionCall `json:"function"`
	Extra    json.RawMessage     `json:"extra_content,omitempty"`
}
