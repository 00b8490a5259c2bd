package aetheeltest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Request is one call of the model.
type Request struct {
	// Model is the id without its provider, such as "main".
	Model  string
	System string
	// Task is the first user message.
	Task string
	// Step counts the assistant messages so far.
	Step int
	// Tools names the tools on offer.
	Tools []string
	// Results holds the tool results so far, in order.
	Results []string
	// Heard is the text of all user and tool messages, joined by newlines.
	Heard string
	// Last is the text of the last message.
	Last string
	// Body is the JSON as it was sent.
	Body string
}

type message struct {
	Role    string
	Content content
	CallID  string                `json:"tool_call_id"`
	Calls   []struct{ ID string } `json:"tool_calls"`
}

// content is a message's text, which beside an image comes in parts.
type content struct{ text string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text
	}
	return err
}

// parseRequest fills in the Request even if the error says that a provider would refuse its history.
func parseRequest(body []byte) (Request, error) {
	var wire struct {
		Model    string
		Messages []message
		Tools    []struct{ Function struct{ Name string } }
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{Body: string(body)}, err
	}
	r := Request{Model: wire.Model, Body: string(body)}
	for _, t := range wire.Tools {
		r.Tools = append(r.Tools, t.Function.Name)
	}
	var heard []string
	for _, m := range wire.Messages {
		r.Last = m.Content.text
		switch m.Role {
		case "system", "developer":
			r.System += m.Content.text
		case "assistant":
			r.Step++
		case "tool":
			r.Results = append(r.Results, m.Content.text)
			heard = append(heard, m.Content.text)
		case "user":
			if len(heard) == len(r.Results) {
				r.Task = m.Content.text
			}
			heard = append(heard, m.Content.text)
		}
	}
	r.Heard = strings.Join(heard, "\n")
	return r, checkPairs(wire.Messages)
}

// checkPairs demands exactly one result for each tool call, right after it.
func checkPairs(messages []message) error {
	var waiting []string
	for _, m := range messages {
		if m.Role == "tool" {
			i := slices.Index(waiting, m.CallID)
			if i < 0 {
				return fmt.Errorf("the result for %q answers no open tool call", m.CallID)
			}
			waiting = slices.Delete(waiting, i, i+1)
			continue
		}
		if len(waiting) > 0 {
			break
		}
		for _, c := range m.Calls {
			waiting = append(waiting, c.ID)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("tool call %q has no result", waiting[0])
	}
	return nil
}
