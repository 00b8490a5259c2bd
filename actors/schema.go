package actors

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/aetheel/aetheel/actors/agent"
)

// maxObjections is how often a model is told what is wrong with its result.
const maxObjections = 2

func compileSchema(text json.RawMessage) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, fmt.Errorf("the result's schema: %w", err)
	}
	return schema.Resolve(nil)
}

// enforce lets a task finish only with a result that matches its schema.
func (w *worker) enforce(decisions []agent.Decision) []agent.Decision {
	if w.kit.schema == nil || len(decisions) == 0 {
		return decisions
	}
	last := len(decisions) - 1
	finish, ok := decisions[last].(agent.Finish)
	if !ok || finish.Status != agent.Done {
		return decisions
	}
	text, err := w.kit.match(finish.Text)
	if reply := w.state.Reply; reply != nil && !w.state.Answered() { // after a late message, the report is the old one and the new together
		if latest, refused := w.kit.match(reply.Message.Text); refused == nil {
			text, err = latest, nil
		}
	}
	var verdict agent.Decision
	switch {
	case err == nil:
		verdict = agent.Finish{Status: agent.Done, Text: text}
	case w.kit.Engine == nativeEngine && w.objections < maxObjections:
		w.objections++
		verdict = agent.Think{Note: fmt.Sprintf("Your result was refused: %.500v. Give it again, as JSON that matches the schema and nothing else.", err)}
	default:
		verdict = agent.Finish{Status: agent.Failed, Text: finish.Text, Error: fmt.Sprintf("the result does not match its schema: %.500v", err)}
	}
	return append(slices.Clip(decisions[:last]), verdict)
}

func (k *kit) match(text string) (string, error) {
	text = unfence(text)
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return "", err
	}
	return text, k.schema.Validate(value)
}

// unfence takes JSON out of the code block that models like to put it in.
func unfence(text string) string {
	start, end := strings.Index(text, "```"), strings.LastIndex(text, "```")
	if start < end && !json.Valid([]byte(text)) {
		text = strings.TrimPrefix(text[min(start+3, end):end], "json")
	}
	return strings.TrimSpace(text)
}
