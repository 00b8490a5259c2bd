package claude

import "encoding/json"

// The CLI reads and writes one JSON object per line. These are the parts of them that Aetheel uses.

// An event is a line from the CLI.
type event struct {
	Type, Subtype string
	// AgentID is the subagent that a Message is from, if any.
	AgentID string `json:"agent_id"`
	Message message
	// Error, unless empty, says that the CLI wrote the Message itself, about a failure.
	Error string

	Cwd, State string

	TaskID          string `json:"task_id"`
	TaskType        string `json:"task_type"`
	ToolUseID       string `json:"tool_use_id"`
	SubagentType    string `json:"subagent_type"`
	Prompt, Summary string
	Status          string

	Result  string
	Errors  []string
	IsError bool `json:"is_error"`

	RequestID string `json:"request_id"`
	Request   request
	Response  response
}

// A request is something that the CLI waits for an answer to.
type request struct {
	Subtype   string
	Tool      string `json:"tool_name"`
	ToolUseID string `json:"tool_use_id"`
	AgentID   string `json:"agent_id"`
	Input     json.RawMessage
	Message   rpc
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

type block struct {
	Type   string          `json:"type"`
	Text   string          `json:"text,omitempty"`
	Name   string          `json:"name,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Source *imageSource    `json:"source,omitempty"`
}

func textBlock(text string) block { return block{Type: "text", Text: text} }

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// input holds the arguments of the CLI's tools that Aetheel looks at.
type input struct {
	FilePath                         string `json:"file_path"`
	Path, Pattern, Command, URL      string
	Query, Prompt, Task, To, Message string
	Name, Isolation                  string
	SubagentType                     string `json:"subagent_type"`
}

type userMessage struct {
	Type    string  `json:"type"`
	ID      string  `json:"uuid,omitempty"`
	Message message `json:"message"`
	// Verbatim keeps the CLI from taking "/word" for a command, and "@word" for a file to attach.
	Verbatim bool `json:"client_composed"`
}

type controlRequest struct {
	Type    string     `json:"type"`
	ID      string     `json:"request_id"`
	Request initialize `json:"request"`
}

// initialize carries what would be too long, or too public, for an argument.
type initialize struct {
	Subtype string              `json:"subtype"`
	Prompt  []string            `json:"systemPrompt"`
	Agents  map[string]teammate `json:"agents,omitempty"`
	Servers []string            `json:"sdkMcpServers"`
	Hooks   json.RawMessage     `json:"hooks"`
}

type controlResponse struct {
	Type     string   `json:"type"`
	Response response `json:"response"`
}

type response struct {
	Subtype string          `json:"subtype"`
	ID      string          `json:"request_id"`
	Answer  json.RawMessage `json:"response,omitempty"`
	Error   string          `json:"error,omitempty"`
}

type verdict struct {
	Behavior string          `json:"behavior"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	Message  string          `json:"message,omitempty"`
}

// An rpc is an MCP message to the server that Aetheel plays.
type rpc struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion, Name string
		Arguments             json.RawMessage
		Meta                  struct {
			ToolUseID string `json:"claudecode/toolUseId"`
		} `json:"_meta"`
	}
}
