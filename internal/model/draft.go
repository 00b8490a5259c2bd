package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/supervision"
)

const (
	// bytesPerToken estimates usage where a provider reports none.
	bytesPerToken = 4
	// overhead counts towards maxReply for each call and reasoning block, so that empty ones are bounded too.
	overhead = 64
)

// A draft is a reply that is still arriving.
type draft struct {
	onText func(string)

	prose    prose
	thoughts thoughts
	calls    []*draftCall
	byIndex  map[int]*draftCall
	byID     map[string]*draftCall
	finish   string
	usage    usage
	size     int
}

type draftCall struct {
	id, name  string
	args      strings.Builder
	signature json.RawMessage
}

func (d *draft) add(delta *delta) {
	text := string(delta.Content) + delta.Refusal
	d.size += len(text) + d.thoughts.add(&delta.reasoning)
	d.show(d.prose.add(text))
	for _, part := range delta.Calls {
		c := d.continued(part)
		if c == nil {
			c = d.begin(part)
		}
		c.id, c.name = cmp.Or(c.id, part.ID), cmp.Or(c.name, part.Function.Name)
		c.args.WriteString(string(part.Function.Args))
		if present(part.Extra) {
			c.signature = part.Extra
		}
		d.size += len(part.Function.Args) + len(part.Extra)
	}
}

func (d *draft) show(text string) {
	if text != "" && d.onText != nil {
		d.onText(text)
	}
}

// continued returns the call that part belongs to, or nil if it begins one. Providers leave out the index or the id,
// give every call the same one, or repeat the name in every part.
func (d *draft) continued(part callDelta) *draftCall {
	if len(d.calls) == 0 {
		return nil
	}
	last, name, args := d.calls[len(d.calls)-1], part.Function.Name, string(part.Function.Args)
	c := cmp.Or(d.byID[part.ID], last)
	if part.Index != nil {
		c = d.byIndex[*part.Index]
	}
	switch {
	case c == nil && part.ID == "" && name == "" && args == "":
		return last // a signature on its own
	case c == nil || name == "" || c.name == "":
		return c
	case part.ID != "" && part.ID != c.id, part.ID == "" && part.Index == nil, name != c.name,
		opensObject(args) && isObject(c.args.String()):
		return nil
	}
	return c
}

func (d *draft) begin(part callDelta) *draftCall {
	if d.calls == nil {
		d.byIndex, d.byID = map[int]*draftCall{}, map[string]*draftCall{}
	}
	c := &draftCall{}
	d.calls = append(d.calls, c)
	d.size += overhead + len(part.ID) + len(part.Function.Name)
	if part.Index != nil {
		d.byIndex[*part.Index] = c
	}
	if part.ID != "" {
		d.byID[part.ID] = c
	}
	return c
}

// reply completes the draft. sent is the size of the request in bytes.
func (d *draft) reply(model string, sent int) (agent.Reply, *supervision.ModelError) {
	var r agent.Reply
	switch d.finish {
	case "length", "model_length", "max_tokens":
		r.Truncated, d.calls = true, nil
	case "error", "insufficient_system_resource":
		return r, fail(supervision.Outage, "the provider broke off the reply: "+d.finish)
	case "content_filter":
		return r, fail(supervision.Rejected, "the provider's content filter stopped the reply")
	}
	d.show(d.prose.flush())
	r.Message = agent.Message{Role: agent.Assistant, Text: d.prose.String(), Model: model, Opaque: d.thoughts.opaque()}

	used := map[string]bool{"": true}
	for _, c := range d.calls {
		if c.name == "" {
			return agent.Reply{}, fail(supervision.Outage, "the reply has a tool call with no name")
		}
		for used[c.id] {
			c.id = rand.Text()[:idLength]
		}
		used[c.id] = true
		call := agent.ToolCall{ID: c.id, Name: c.name, Args: c.args.String()}
		if strings.TrimSpace(call.Args) == "" {
			call.Args = "{}"
		}
		if isObject(string(c.signature)) {
			call.Opaque = c.signature
		}
		r.Message.Calls = append(r.Message.Calls, call)
	}

	// Gemini counts thinking only in the total.
	u := d.usage
	r.Usage = agent.Usage{Input: orEstimate(u.Prompt, sent), Output: orEstimate(max(u.Completion, u.Total-u.Prompt), d.size)}
	return r, nil
}

func orEstimate(tokens, bytes int) int {
	if tokens > 0 {
		return tokens
	}
	return (bytes + bytesPerToken - 1) / bytesPerToken
}
