package agent

import (
	"fmt"
	"time"
)

const lastTurn = "You have reached your limit. This turn is only for your report, and no tool call in it will be run. " +
	"Say what you found, what you changed, and what is left to do."

// think asks the model for its next reply, with a warning if a limit is near. Past a limit, that reply is only for
// the agent's report.
func think(s *State, note string) []Decision {
	if s.RepeatLimit > 0 && s.loop.repeats >= s.RepeatLimit {
		return giveUp(s, fmt.Sprintf("stopped in a loop: the same call gave the same result %d times (supervision.repeat_limit)", s.loop.repeats), true)
	}
	if end := limitReached(s); end != nil {
		return []Decision{Think{Note: lastTurn, Then: end}}
	}
	next := Think{Note: note}
	warn := func(text string) { next.Note = joinText(next.Note, " ", text) }
	if s.ending != nil {
		warn("Your limit has been renewed. Go on with the work.")
	}
	if s.RepeatLimit > 0 && s.loop.repeats >= max(2, s.RepeatLimit/2) {
		warn("You have made the same call before, with the same result. Do something else, or give your answer.")
	}
	if left := s.MaxTurns - s.Turns; s.Turns > 0 && left == min(max(s.MaxTurns/5, 1), 10) {
		warn(fmt.Sprintf("Turns left, this one included: %d. Finish what matters most, and give your report.", left))
	}
	if s.Timeout > 0 && s.Ran > s.Timeout*3/4 && !s.hurried {
		next.Hurry = true
		warn(fmt.Sprintf("You have about %v left. Finish what matters most, and give your report.", (s.Timeout - s.Ran).Round(time.Second)))
	}
	return []Decision{next}
}

// limitReached returns how the agent must end if its turns or its time are used up, and otherwise nil.
func limitReached(s *State) *Finish {
	switch {
	case s.Timeout > 0 && s.Ran >= s.Timeout:
		return &Finish{Status: TimedOut, Error: OutOfTime(s.Timeout)}
	case s.MaxTurns == 0 || s.Turns < s.MaxTurns:
		return nil
	}
	key := "max_turns"
	if s.Lead {
		key = "lead_max_turns"
	}
	why := fmt.Sprintf("stopped after %d turns: raise %s under [subagents], or max_turns in the agent's definition", s.Turns, key)
	return &Finish{Status: Failed, Error: why, Limited: true}
}

// OutOfTime says that a task has used up its time, and how to give it more.
func OutOfTime(limit time.Duration) string {
	return fmt.Sprintf("ran out of its %v: raise timeout_seconds under [subagents] or in the agent's definition", limit)
}

// endAtLimit passes on the reply of the last turn. Any calls in it are not run.
func endAtLimit(s *State) []Decision {
	end := *s.ending
	end.Text = report(s)
	if s.Lead && end.Text != "" {
		return []Decision{Say{end.Text}, end}
	}
	return []Decision{end}
}

func giveUp(s *State, why string, limited bool) []Decision {
	return []Decision{Finish{Status: Failed, Text: report(s), Error: why, Limited: limited}}
}
