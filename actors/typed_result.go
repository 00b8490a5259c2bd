package actors

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
)

// maxObjections is how often a model is told what is wrong with its result.
const maxObjections = 2

func compileSchema(text json.RawMessage) (*schema.Schema, error) {
	s, err := schema.ForResult(text)
	if err != nil {
		return nil, fmt.Errorf("the result's schema: %w", err)
	}
	return s, nil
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
	text, err := w.result(finish.Text)
	var verdict agent.Decision
	switch {
	case err == nil:
		verdict = agent.Finish{Status: agent.Done, Text: text}
	case w.kit.Engine == nativeEngine && w.objections < maxObjections:
		w.objections++
		verdict = agent.Think{Note: fmt.Sprintf("Your result was refused: %.500v. Give it again, as JSON like %s and nothing else.", err, w.kit.schema.Example(finish.Text))}
	default:
		verdict = agent.Finish{Status: agent.Failed, Text: finish.Text, Error: fmt.Sprintf("the result does not match its schema: %.500v", err)}
	}
	return append(slices.Clip(decisions[:last]), verdict)
}

// result finds the JSON in a report. A report may have been joined from several replies, of which the latest that
// matches counts.
func (w *worker) result(report string) (string, error) {
	earlier, _, _ := strings.Cut(report, agent.AfterLastCall)
	candidates := []string{report, earlier}
	if reply := w.state.Reply; reply != nil && !w.state.Answered() {
		candidates = slices.Insert(candidates, 0, reply.Message.Text)
	}
	var firstErr error
	for _, text := range candidates {
		decoded, err := w.kit.schema.Decode(text)
		if err == nil {
			return string(decoded.JSON), nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return "", firstErr
}
