package main

import (
	"regexp"
	"slices"
)

// An outcome is a program's own word on a tool call. A command that ran has not failed, whatever its exit status.
type outcome struct {
	callID string
	failed bool
	text   string
}

// A callStatus is what became of a tool call.
type callStatus string

const (
	callValid  callStatus = "valid"
	callFailed callStatus = "tool error"
	// callCut is a call in a reply that reached the cap on output, and that the program did not run.
	callCut callStatus = "cut off"
	// callUnfinished has no outcome, as when time ran out. It is neither valid nor an error.
	callUnfinished callStatus = "unfinished"
)

// A settledCall is a tool call with what became of it.
type settledCall struct {
	toolCall
	status callStatus
	result string
}

// A turn is an exchange whose calls have been matched with their outcomes.
type turn struct {
	exchange
	calls []settledCall
	// unparsed marks a reply whose tool call came as plain text.
	unparsed bool
}

var callInText = regexp.MustCompile(`<tool_call>|<function=|\[TOOL_CALLS\]|"name"\s*:\s*"[^"]+"\s*,\s*"(arguments|parameters)"\s*:`)

// settle uses each outcome once and in order, since some servers repeat ids from one reply to the next.
func settle(exchanges []exchange, outcomes []outcome) []turn {
	remaining := slices.Clone(outcomes)
	var turns []turn
	for _, e := range exchanges {
		t := turn{exchange: e, unparsed: len(e.reply.calls) == 0 && callInText.MatchString(e.reply.text)}
		for _, call := range e.reply.calls {
			settled := settledCall{toolCall: call, status: callUnfinished}
			i := slices.IndexFunc(remaining, func(o outcome) bool { return o.callID == call.ID })
			switch {
			case i >= 0 && remaining[i].failed:
				settled.status = callFailed
			case i >= 0:
				settled.status = callValid
			case e.reply.finishReason == "length":
				settled.status = callCut
			}
			if i >= 0 {
				settled.result = remaining[i].text
				remaining = slices.Delete(remaining, i, i+1)
			}
			t.calls = append(t.calls, settled)
		}
		turns = append(turns, t)
	}
	return turns
}

// counts are the figures of one task, or of several.
type counts struct {
	Turns        int `json:"turns"`
	LostTurns    int `json:"lost_turns"`
	ServerErrors int `json:"server_errors"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	Calls        int `json:"calls"`
	ValidCalls   int `json:"valid_calls"`
	InvalidCalls int `json:"invalid_calls"`
}

func count(turns []turn) counts {
	var total counts
	for _, t := range turns {
		if t.limit == "" {
			total.add(t.counts())
		}
	}
	return total
}

// counts takes a turn as lost if any of its calls was invalid, since the model then needs another to make it good.
func (t turn) counts() counts {
	c := counts{Turns: 1, InputTokens: t.reply.usage.Input, OutputTokens: t.reply.usage.Output, Calls: len(t.calls)}
	if t.problem != "" {
		c.ServerErrors = 1
	}
	if t.unparsed {
		c.Calls++
		c.InvalidCalls++
	}
	for _, call := range t.calls {
		switch call.status {
		case callValid:
			c.ValidCalls++
		case callFailed, callCut:
			c.InvalidCalls++
		}
	}
	c.LostTurns = min(c.InvalidCalls, 1)
	return c
}

func (c *counts) add(other counts) {
	c.Turns += other.Turns
	c.LostTurns += other.LostTurns
	c.ServerErrors += other.ServerErrors
	c.InputTokens += other.InputTokens
	c.OutputTokens += other.OutputTokens
	c.Calls += other.Calls
	c.ValidCalls += other.ValidCalls
	c.InvalidCalls += other.InvalidCalls
}
