package agent

import (
	"slices"
	"strings"
)

// LLM is the kind that a language model drives: think, let the tools run, and think again, until the model
// replies without calling any.
type LLM struct{}

// maxStumbles is how many truncated, garbled or empty replies in a row end a task.
const maxStumbles = 3

const reportAgain = "Only your last message is passed on, so when you are finished, give your whole report."

const callAgain = "Your reply has a tool call written as text, which was not run. Make it again as a real tool call, with valid JSON and no other text. " +
	"If it was only an example, put it in a code block and end your answer with a sentence."

// Decide implements [Kind].
func (LLM) Decide(s *State) []Decision {
	switch {
	case s.Thinking != 0 || s.Finishing:
		return nil
	case s.Reply == nil && (s.owing || s.Woken()):
		return think(s, "")
	case s.Reply == nil:
		return nil
	case s.ending != nil:
		return endAtLimit(s)
	}
	if !s.acted {
		if decisions := act(s); len(decisions) > 0 {
			return decisions
		}
	}
	switch reply := s.Reply; {
	case s.Pending > 0:
		return nil
	case len(reply.Message.Calls) > 0 || slices.ContainsFunc(s.Calls, func(c Call) bool { return c.Failed }):
		return think(s, "")
	case s.stumbles >= maxStumbles && reply.Truncated:
		return giveUp(s, "the model's replies keep running into max_output_tokens: raise it for this model", true)
	case s.stumbles >= maxStumbles && reply.Garbled:
		return giveUp(s, "the model keeps writing its tool calls as text: check that its server supports tools, and has the right chat template", false)
	case s.stumbles >= maxStumbles:
		return giveUp(s, "the model keeps replying with nothing", false)
	case reply.Truncated:
		return think(s, "Your reply was cut off at the output limit, and any tool call in it was dropped. Go on from where it stopped, in smaller steps.")
	case reply.Garbled:
		return think(s, callAgain)
	case reply.Message.blank() && s.kept == "":
		return think(s, "Your reply was empty. Go on, or give your answer.")
	case s.Lead:
	case s.answered && s.kept != "" && s.Children == 0 && !s.Woken():
		return []Decision{Finish{Status: Done, Text: s.kept}}
	case s.answered:
		return think(s, "Your answer has been delivered. Go on with your own task. "+reportAgain)
	case s.Children > 0 && !s.Woken():
		return nil
	case s.Children > 0 || slices.ContainsFunc(s.Inbox, func(m Mail) bool { return m.Genre == Report }):
		return think(s, reportAgain)
	case s.Woken() && limitReached(s) == nil:
		return []Decision{Think{Keep: true, Note: "Your report is safe, and will be passed on. Deal with what has come; your last message is added to the report."}}
	}
	return []Decision{Finish{Status: Done, Text: report(s)}}
}

// act starts the reply's action tags, and says its text if someone should hear it before the agent finishes.
func act(s *State) (decisions []Decision) {
	if s.Reply.Truncated || s.Reply.Garbled {
		return nil
	}
	text, actions := spoken(s)
	goesOn := len(s.Reply.Message.Calls) > 0
	if text != "" && (s.Lead && goesOn || !s.Lead && s.questioned) {
		decisions = append(decisions, Say{text})
	}
	for _, action := range actions {
		decisions = append(decisions, action.use())
	}
	return decisions
}

// spoken splits the reply into what people see and what it asks for.
func spoken(s *State) (string, []action) {
	text := s.cutText
	if s.Reply != nil {
		text += s.Reply.Message.Text
	}
	if !s.CanDelegate {
		return strings.TrimSpace(text), nil
	}
	return parseTags(text, false)
}
