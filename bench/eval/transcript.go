package main

import (
	"fmt"
	"strings"
)

// transcript shows each turn: the messages that were new to the model, its reply, and what became of its calls.
func (r result) transcript() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s on %s: %s, %s\n", r.Program, r.Task, r.mark(), r.Ended)
	section(&out, "judge", r.Reason)
	section(&out, "final answer", r.answer)
	shown := map[string]bool{}
	once := func(title, text string) {
		if !shown[title+text] {
			shown[title+text] = true
			section(&out, title, text)
		}
	}
	for i, t := range r.turns {
		if t.limit != "" {
			fmt.Fprintf(&out, "\n======== stopped by the %s\n", t.limit)
			continue
		}
		fmt.Fprintf(&out, "\n======== turn %d: %d tokens in, %d out\n", i+1, t.reply.usage.Input, t.reply.usage.Output)
		once("tools offered", fmt.Sprintf("%s", t.request.Tools))
		for _, m := range t.request.Messages {
			if m.Role != "assistant" {
				once(strings.TrimSpace(m.Role+" "+m.ToolCallID), string(m.Content))
			}
		}
		section(&out, "model", t.reply.text)
		section(&out, "server error", t.problem)
		if t.unparsed {
			section(&out, "lost", "The tool call above was left as text.")
		}
		if t.reply.finishReason == "length" {
			section(&out, "cut off", "The reply reached the cap on output.")
		}
		for _, call := range t.calls {
			section(&out, "call", call.Function.Name+" "+call.Function.Arguments)
			fmt.Fprintf(&out, "--- %s\n%s\n", call.status, call.result)
			// The result is shown again only if the model gets other words than the program recorded.
			shown["tool "+call.ID+call.result] = true
		}
	}
	section(&out, "standard error", r.stderr)
	return out.String()
}

func section(out *strings.Builder, title, text string) {
	if text != "" {
		fmt.Fprintf(out, "--- %s\n%s\n", title, strings.TrimRight(text, "\n"))
	}
}
