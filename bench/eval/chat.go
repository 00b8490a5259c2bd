package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// chatRequest is the part of a chat completions request that the harness reads.
type chatRequest struct {
	Stream   bool              `json:"stream"`
	Messages []message         `json:"messages"`
	Tools    []json.RawMessage `json:"tools"`
}

type message struct {
	Role       string     `json:"role"`
	Content    content    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

type toolCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// content is the text of a message, which may be sent as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		*c += part.Text
	}
	return nil
}

type usage struct {
	Input  int `json:"prompt_tokens"`
	Output int `json:"completion_tokens"`
}

type apiError struct {
	Message string `json:"message"`
}

// A chunk is one event of a stream, or the whole of a response that is not streamed.
type chunk struct {
	Choices []struct {
		Delta        message `json:"delta"`
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage *usage    `json:"usage"`
	Error *apiError `json:"error"`
}

// A reply is what the model said in one turn.
type reply struct {
	text         string
	calls        []toolCall
	finishReason string
	usage        usage
}

// parseReply puts a response together, streamed or not. With an error, it returns as much as had arrived.
func parseReply(body []byte) (reply, error) {
	var r reply
	for _, data := range splitChunks(body) {
		var c chunk
		if err := json.Unmarshal(data, &c); err != nil {
			return r, fmt.Errorf("read the model's reply: %w", err)
		}
		if c.Error != nil {
			return r, errors.New(c.Error.Message)
		}
		r.add(c)
	}
	if r.finishReason == "" {
		return r, errors.New("the model's reply broke off")
	}
	return r, nil
}

func splitChunks(body []byte) [][]byte {
	if json.Valid(body) {
		return [][]byte{body}
	}
	var chunks [][]byte
	for line := range bytes.Lines(body) {
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		if isData && string(bytes.TrimSpace(data)) != "[DONE]" {
			chunks = append(chunks, data)
		}
	}
	return chunks
}

func (r *reply) add(c chunk) {
	if c.Usage != nil {
		r.usage = *c.Usage
	}
	for _, choice := range c.Choices {
		r.text += string(choice.Message.Content + choice.Delta.Content)
		r.calls = append(r.calls, choice.Message.ToolCalls...)
		for _, piece := range choice.Delta.ToolCalls {
			r.addCallPiece(piece)
		}
		r.finishReason = cmp.Or(choice.FinishReason, r.finishReason)
	}
}

// addCallPiece looks at the id as well as the index, since some servers give every call the index 0.
func (r *reply) addCallPiece(piece toolCall) {
	for i, call := range slices.Backward(r.calls) {
		if call.Index == piece.Index && (piece.ID == "" || piece.ID == call.ID) {
			r.calls[i].Function.Name = cmp.Or(call.Function.Name, piece.Function.Name)
			r.calls[i].Function.Arguments += piece.Function.Arguments
			return
		}
	}
	r.calls = append(r.calls, piece)
}
