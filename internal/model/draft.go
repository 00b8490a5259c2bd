package model

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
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

// A draft is a reply that is still arriving, in any API's words.
type draft struct {
	onText func(string)

	prose   prose
	calls   []*draftCall
	byIndex map[int]*draftCall
	byID    map[string]*draftCall
	opaque  func() json.RawMessage // set with finish
	usage   agent.Usage            // as reported
	size    int

	begun  bool   // an event has come that was no error
	musing bool   // the model is reasoning, of which the server may send nothing
	finish string // why the model stopped
	over   bool   // no more events will come
}

type draftCall struct {
	id, name  string
	args      strings.Builder
	signature json.RawMessage
}

func (d *draft) say(text string) {
	d.size += len(text)
	d.show(d.prose.add(text))
}

func (d *draft) show(text string) {
	if text != "" && d.onText != nil {
		d.onText(text)
	}
}

// paragraph sets a further block of text apart from the last.
func (d *draft) paragraph() {
	if d.prose.text.Len() > 0 {
		d.say("\n\n")
	}
}

func (d *draft) begin(index *int, id, name string) *draftCall {
	if d.calls == nil {
		d.byIndex, d.byID = map[int]*draftCall{}, map[string]*draftCall{}
	}
	c := &draftCall{id: id, name: name}
	d.calls = append(d.calls, c)
	d.size += overhead + len(id) + len(name)
	if index != nil {
		d.byIndex[*index] = c
	}
	if id != "" {
		d.byID[id] = c
	}
	return c
}

// argue adds to the arguments of c, unless that is nil.
func (d *draft) argue(c *draftCall, args string) {
	if c != nil {
		c.args.WriteString(args)
		d.size += len(args)
	}
}

// place returns a block that comes after what has arrived.
func (d *draft) place(raw json.RawMessage) block {
	d.size += overhead + len(raw)
	return block{AfterText: d.prose.text.Len() > 0, AfterCalls: len(d.calls), JSON: raw}
}

// reply completes the draft, bar its usage.
func (d *draft) reply(model string) (r agent.Reply, failure *supervision.ModelError) {
	switch d.finish {
	case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded":
		r.Truncated, d.calls = true, nil
	case "error", "insufficient_system_resource":
		return r, fail(supervision.Outage, "the provider broke off the reply: "+d.finish)
	case "content_filter", "refusal":
		return r, fail(supervision.Rejected, "the provider's content filter stopped the reply")
	}
	d.show(d.prose.flush())
	r.Message = agent.Message{Role: agent.Assistant, Text: d.prose.String(), Model: model}
	if !r.Truncated { // reasoning that was cut short has no signature
		r.Message.Opaque = d.opaque()
	}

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
		if isBlank(call.Args) {
			call.Args = "{}"
		}
		if isObject(string(c.signature)) {
			call.Opaque = c.signature
		}
		r.Message.Calls = append(r.Message.Calls, call)
	}
	return r, nil
}

// maxCount bounds a reported figure, so that no sum of them overflows.
const maxCount = 1 << 30

// consumed is the usage that was reported, with estimates in its gaps. input is the request's estimate.
func (d *draft) consumed(input int) agent.Usage {
	u := d.usage
	if u.Input <= 0 {
		u.Input = input
	}
	if u.Output <= 0 || d.finish == "" { // a count from midway is out of date
		u.Output = max(u.Output, tokensIn(d.size))
	}
	u.Input, u.Output = min(u.Input, maxCount), min(u.Output, maxCount)
	u.Cached = min(max(u.Cached, 0), u.Input)
	u.CacheWritten = min(max(u.CacheWritten, 0), u.Input-u.Cached)
	return u
}

// billed reports whether an attempt that failed may have cost something.
func (d *draft) billed(failure *supervision.ModelError) bool {
	return d.size > 0 || d.usage != (agent.Usage{}) || d.begun && (d.finish != "" || failure.Cause == supervision.Outage)
}

func tokensIn(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// A bill is what OpenRouter adds to usage. With the user's own key, the model's maker charges apart from it.
type bill struct {
	Cost    dollars `json:"cost"`
	OwnKey  bool    `json:"is_byok"`
	Details struct {
		Upstream dollars `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

func (b *bill) usd() float64 {
	if b.OwnKey {
		return float64(b.Cost + b.Details.Upstream)
	}
	return float64(b.Cost)
}

// dollars ignores whatever is not an amount: other servers give "cost" other meanings.
type dollars float64

func (d *dollars) UnmarshalJSON(b []byte) error {
	if amount, err := strconv.ParseFloat(string(b), 64); err == nil && amount > 0 && amount < maxCount {
		*d = dollars(amount)
	}
	return nil
}
