package main

import (
	"fmt"
	"slices"
	"testing"
)

func replyWithCalls(finishReason string, ids ...string) exchange {
	r := reply{finishReason: finishReason, usage: usage{Input: 100, Output: 10}}
	for _, id := range ids {
		r.calls = append(r.calls, toolCall{ID: id})
	}
	return exchange{reply: r}
}

func TestCounting(t *testing.T) {
	for name, c := range map[string]struct {
		exchanges []exchange
		outcomes  []outcome
		want      counts
	}{
		"two errors in one reply lose one turn": {
			[]exchange{replyWithCalls("tool_calls", "a", "b", "c")},
			[]outcome{{callID: "c", failed: true}, {callID: "a"}, {callID: "b", failed: true}},
			counts{Turns: 1, LostTurns: 1, InputTokens: 100, OutputTokens: 10, Calls: 3, ValidCalls: 1, InvalidCalls: 2},
		},
		"a repeated id takes the next outcome": {
			[]exchange{replyWithCalls("tool_calls", "a"), replyWithCalls("tool_calls", "a")},
			[]outcome{{callID: "a", failed: true}, {callID: "a"}},
			counts{Turns: 2, LostTurns: 1, InputTokens: 200, OutputTokens: 20, Calls: 2, ValidCalls: 1, InvalidCalls: 1},
		},
		"a call left as text is lost": {
			[]exchange{{reply: reply{text: `{"name": "Read", "arguments": {}}`}}},
			nil,
			counts{Turns: 1, LostTurns: 1, Calls: 1, InvalidCalls: 1},
		},
		"other JSON in an answer is not a call": {
			[]exchange{{reply: reply{text: `{"name": "lantern", "version": "3"}`}}},
			nil,
			counts{Turns: 1},
		},
		"a call that was cut off is lost": {
			[]exchange{replyWithCalls("length", "a")},
			nil,
			counts{Turns: 1, LostTurns: 1, InputTokens: 100, OutputTokens: 10, Calls: 1, InvalidCalls: 1},
		},
		"an unfinished call is neither valid nor invalid": {
			[]exchange{replyWithCalls("tool_calls", "a")},
			nil,
			counts{Turns: 1, InputTokens: 100, OutputTokens: 10, Calls: 1},
		},
		"a server's error takes a turn, and a refusal does not": {
			[]exchange{{problem: "500"}, {limit: turnLimit}},
			nil,
			counts{Turns: 1, ServerErrors: 1},
		},
	} {
		if got := count(settle(c.exchanges, c.outcomes)); got != c.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestPiExitStatusIsNoToolError(t *testing.T) {
	const event = `{"type":"tool_execution_end","toolCallId":"a","toolName":%q,"isError":true,"result":{"content":[{"text":%q}]}}` + "\n"
	stdout := fmt.Sprintf(event, "bash", "FAILED\n\nCommand exited with code 1") +
		fmt.Sprintf(event, "bash", "Validation failed") +
		fmt.Sprintf(event, "read", "ENOENT")
	r, err := pi{}.read(workspace{}, []byte(stdout))
	must(t, err)
	var failed []bool
	for _, o := range r.outcomes {
		failed = append(failed, o.failed)
	}
	if !slices.Equal(failed, []bool{false, true, true}) {
		t.Errorf("got %v", failed)
	}
}
