package agent

import (
	"encoding/json"
	"strings"
)

// Role says who wrote a message.
type Role string

// The roles of a history. The system prompt is not part of it.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one entry of the history that a model is shown.
type Message struct {
	Role  Role       `json:"role"`
	Text  string     `json:"text,omitempty"`
	Calls []ToolCall `json:"calls,omitempty"`
	// Images go with a User or Tool message.
	Images []Image `json:"images,omitempty"`
	// CallID names the call that a Tool message answers.
	CallID string `json:"call_id,omitempty"`
	// Model is the "provider/model" that wrote an Assistant message.
	Model string `json:"model,omitempty"`
	// Opaque holds reasoning blocks, to be sent back only to Model.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// An Image is a picture that a model is shown.
type Image struct {
	// MediaType is image/png, image/jpeg, image/gif or image/webp.
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (m Message) blank() bool { return len(m.Calls) == 0 && strings.TrimSpace(m.Text) == "" }

// A ToolCall asks for one run of a tool.
type ToolCall struct {
	// ID is unique within a model's reply, and empty for a call that a kind makes itself.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Args is kept as the model wrote it, so it may not be valid JSON.
	Args string `json:"args"`
	// Opaque holds a provider's signature for this call.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// A ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, which are always an object.
	Schema json.RawMessage
}

// Usage counts what model calls consumed.
type Usage struct {
	// Input includes the tokens that a provider served from its cache, and those that it wrote to it.
	Input        int     `json:"input_tokens"`
	Cached       int     `json:"cached_tokens,omitempty"`
	CacheWritten int     `json:"cache_written_tokens,omitempty"`
	Output       int     `json:"output_tokens"`
	USD          float64 `json:"cost_usd"`
}

// Tokens is the sum of input and output.
func (u Usage) Tokens() int { return u.Input + u.Output }

// Add counts v as well.
func (u *Usage) Add(v Usage) {
	u.Input += v.Input
	u.Cached += v.Cached
	u.CacheWritten += v.CacheWritten
	u.Output += v.Output
	u.USD += v.USD
}

// A Reply is a model's complete answer to one call.
type Reply struct {
	Message Message `json:"message"`
	Usage   Usage   `json:"usage"`
	// Truncated reports that the model ran into its output cap. Such a reply has no tool calls.
	Truncated bool `json:"truncated,omitempty"`
	// Garbled reports that the text holds a tool call which could not be run. The runtime sets it.
	Garbled bool `json:"garbled,omitempty"`
}
