package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

// reasoning is what a model wants back in later requests, under the names that it came by. It is a message's Opaque.
type reasoning struct {
	Thought *string  `json:"reasoning_content,omitempty"`
	Plain   string   `json:"reasoning,omitempty"`
	Details []detail `json:"reasoning_details,omitempty"`
}

// A detail is one of OpenRouter's reasoning blocks, or a fragment of one.
type detail struct {
	Type      string `json:"type"`
	Index     int    `json:"index"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// thoughts gathers the reasoning of one reply.
type thoughts struct {
	thought, plain strings.Builder
	fragments      []detail
}

// add returns the bytes that it kept.
func (t *thoughts) add(r *reasoning) int {
	n, _ := t.plain.WriteString(r.Plain)
	if r.Thought != nil {
		t.thought.WriteString(*r.Thought)
		n += len(*r.Thought)
	}
	for _, f := range r.Details {
		t.fragments = append(t.fragments, f)
		n += overhead + len(f.Type) + len(f.ID) + len(f.Format) + len(f.Text) + len(f.Summary) + len(f.Data) + len(f.Signature)
	}
	return n
}

// opaque keeps the richest form only, since a provider that sends several says the same in each.
func (t *thoughts) opaque() json.RawMessage {
	var r reasoning
	switch {
	case len(t.fragments) > 0:
		r.Details = joinDetails(t.fragments)
	case t.thought.Len() > 0:
		r.Thought = new(t.thought.String())
	case t.plain.Len() > 0:
		r.Plain = t.plain.String()
	default:
		return nil
	}
	b, _ := json.Marshal(r) // strings and numbers cannot fail
	return b
}

// joinDetails makes one block of each run of fragments with the same type and index. An encrypted block comes whole.
func joinDetails(fragments []detail) (blocks []detail) {
	for len(fragments) > 0 {
		block := fragments[0]
		var text, summary strings.Builder
		n := 0
		for ; n < len(fragments); n++ {
			f := fragments[n]
			if n > 0 && (f.Type != block.Type || f.Index != block.Index || f.Data != "") {
				break
			}
			text.WriteString(f.Text)
			summary.WriteString(f.Summary)
			block.ID, block.Format = cmp.Or(block.ID, f.ID), cmp.Or(block.Format, f.Format)
			block.Signature = cmp.Or(f.Signature, block.Signature)
		}
		block.Text, block.Summary = text.String(), summary.String()
		blocks, fragments = append(blocks, block), fragments[n:]
	}
	return blocks
}
