package agent

import (
	"fmt"
	"slices"
	"strings"
)

// LLM is the kind that a language model drives: think, let the tools run, and think again, until the model
// replies without calling any.
type LLM struct{}

// maxStumbles is how many truncated or empty replies in a row end a task.
const maxStumbles = 3

const reportAgain = "Only your last message is passed on, so when you are finished, give your whole report."

// Decide implements [Kind].
func (LLM) Decide(s *State) []Decision {
	switch {
	case s.Thinking != 0 || s.Finishing:
		return nil
	case s.Reply == nil && (s.owing || s.Woken()):
		return think(s, "")
	case s.Reply == nil:
		return nil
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
	case s.stumbles >= maxStumbles:
		return giveUp(s, "the model keeps replying with nothing", false)
	case reply.Truncated:
		return think(s, "Your reply was cut off at the output limit, and any tool call in it was dropped. Go on from where it stopped, in smaller steps.")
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
	case s.Woken() && (s.MaxTurns == 0 || s.Turns < s.MaxTurns):
		return []Decision{Think{Keep: true, Note: "Your report is safe, and will be passed on. Deal with what has come; your last message is added to the report."}}
	}
	return []Decision{Finish{Status: Done, Text: report(s)}}
}

// report is the reply's text, after any report that a late message interrupted.
func report(s *State) string {
	text, _ := spoken(s)
	if strings.Contains(text, s.kept) {
		return text
	}
	return strings.TrimSpace(s.kept + "\n\n" + text)
}

// act starts the reply's action tags, and says its text if someone should hear it before the agent finishes.
func act(s *State) (decisions []Decision) {
	if s.Reply.Truncated {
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

func think(s *State, note string) []Decision {
	switch {
	case s.RepeatLimit > 0 && s.repeats >= s.RepeatLimit:
		return giveUp(s, fmt.Sprintf("stopped in a loop: the same call gave the same result %d times in a row (supervision.repeat_limit)", s.repeats), true)
	case s.MaxTurns > 0 && s.Turns >= s.MaxTurns:
		return giveUp(s, fmt.Sprintf("stopped after %d turns: raise max_turns under [subagents] or in the agent's definition", s.Turns), true)
	}
	return []Decision{Think{Note: note}}
}

func giveUp(s *State, why string, limited bool) []Decision {
	return []Decision{Finish{Status: Failed, Text: report(s), Error: why, Limited: limited}}
}
