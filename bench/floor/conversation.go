package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	json "github.com/goccy/go-json"
	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/bench/internal/peer"
)

// A role is a prompt and one tool. opening is each of its requests, up to the first message.
type role struct{ system, opening string }

func newRole(system, tool, description, argument string) role {
	return role{system, fmt.Sprintf(`{"model":%q,"stream":true,"stream_options":{"include_usage":true},"tools":[{"type":"function","function":`+
		`{"name":%q,"description":%q,"parameters":{"type":"object","properties":{%q:{"type":"string"}},"required":[%[4]q]}}}],"messages":[`,
		peer.Model, tool, description, argument)}
}

// A conversation encodes each message once, for both the journal and every later request.
type conversation struct {
	*team
	id    int64
	count int
	body  []byte // the next request, but for its closing "]}"
}

func (c *conversation) add(messages ...message) {
	encoded := make([][]byte, len(messages))
	for i, m := range messages {
		if encoded[i] = peer.Must(m.MarshalJSON()); c.count+i > 0 {
			c.body = append(c.body, ',')
		}
		c.body = append(c.body, encoded[i]...)
	}
	c.journal.commit(c.id, c.count, encoded)
	c.count += len(messages)
}

func (c *conversation) ask() message {
	c.body = append(c.body, "]}"...)
	response, err := c.client.Post(c.url, "application/json", bytes.NewReader(c.body))
	peer.Check(err)
	defer response.Body.Close()
	c.body = c.body[:len(c.body)-len("]}")]
	if response.StatusCode != http.StatusOK {
		log.Panicf("%s: %s", response.Status, peer.Must(io.ReadAll(response.Body)))
	}
	return assemble(response.Body)
}

// assemble reads a stream to its very end, so that the connection is used again.
func assemble(stream io.Reader) message {
	var text strings.Builder
	var calls []openai.ToolCall
	var chunk openai.ChatCompletionStreamResponse
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData || string(data) == "[DONE]" {
			continue
		}
		clear(chunk.Choices[:cap(chunk.Choices)])
		chunk = openai.ChatCompletionStreamResponse{Choices: chunk.Choices[:0]}
		if peer.Check(json.Unmarshal(data, &chunk)); len(chunk.Choices) == 0 {
			continue
		}
		delta := &chunk.Choices[0].Delta
		text.WriteString(delta.Content)
		for _, part := range delta.ToolCalls {
			if *part.Index == len(calls) {
				calls = append(calls, openai.ToolCall{ID: part.ID, Type: part.Type, Function: openai.FunctionCall{Name: part.Function.Name}})
			}
			calls[*part.Index].Function.Arguments += part.Function.Arguments
		}
	}
	peer.Check(lines.Err())
	return message{Role: "assistant", Content: text.String(), ToolCalls: calls}
}
