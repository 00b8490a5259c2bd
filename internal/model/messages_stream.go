package model

import (
	"cmp"
	"encoding/json"
	"strings"

	fastjson "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/actors/agent"
)

// A messagesDecoder tracks blocks by index and ignores their ends, which llama.cpp sends only after the last.
type messagesDecoder struct {
	*draft
	event    messagesEvent // reused
	counts   messagesUsage
	thoughts []*thought
	thinking map[int]*thought
}

// A thought is a block of reasoning. A redacted one comes whole.
type thought struct {
	block
	text, signature strings.Builder
}

type messagesEvent struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	Delta struct {
		Text      content `json:"text"`
		Args      content `json:"partial_json"`
		Thinking  content `json:"thinking"`
		Signature string  `json:"signature"`
		Stop      string  `json:"stop_reason"`
	} `json:"delta"`
	Block   json.RawMessage `json:"content_block"`
	Message json.RawMessage `json:"message"`
	Usage   messagesUsage   `json:"usage"`
}

type messagesUsage struct {
	Input   int `json:"input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Output  int `json:"output_tokens"`
	bill
}

func (d *messagesDecoder) decode(event []byte) error {
	e := &d.event
	*e = messagesEvent{}
	if err := fastjson.Unmarshal(event, e); err != nil {
		return unreadable(event)
	}
	switch e.Type {
	case "content_block_delta":
		d.say(string(e.Delta.Text))
		if e.Delta.Args != "" {
			d.argue(d.byIndex[e.Index], string(e.Delta.Args))
		}
		d.think(d.thinking[e.Index], string(e.Delta.Thinking), e.Delta.Signature)
	case "content_block_start":
		return d.open(e.Index, e.Block)
	case "message_start":
		return d.message(e.Message)
	case "message": // not a stream after all
		return d.message(event)
	case "message_delta":
		d.count(&e.Usage)
		d.finish, d.opaque = cmp.Or(e.Delta.Stop, d.finish), d.kept
	case "message_stop":
		d.over = true
	case "error", "":
		return classify(0, nil, event)
	}
	return nil
}

func (d *messagesDecoder) message(raw []byte) error {
	var m struct {
		Content []json.RawMessage `json:"content"`
		Stop    string            `json:"stop_reason"`
		Usage   messagesUsage     `json:"usage"`
	}
	if err := fastjson.Unmarshal(raw, &m); err != nil {
		return unreadable(raw)
	}
	d.count(&m.Usage)
	d.finish, d.opaque = m.Stop, d.kept
	for i, b := range m.Content {
		if err := d.open(i, b); err != nil {
			return err
		}
	}
	return nil
}

func (d *messagesDecoder) open(index int, raw json.RawMessage) error {
	var b struct {
		Type, ID, Name, Text, Thinking, Signature string
		Input                                     json.RawMessage
	}
	if err := json.Unmarshal(raw, &b); err != nil { // the strict decoder, since raw may be sent back
		return unreadable(raw)
	}
	switch d.musing = b.Type == "thinking"; b.Type {
	case "text":
		d.paragraph()
		d.say(b.Text)
	case "tool_use":
		c := d.begin(&index, b.ID, b.Name)
		if present(b.Input) && string(b.Input) != "{}" {
			d.argue(c, string(b.Input))
		}
	case "thinking":
		if d.thinking == nil {
			d.thinking = map[int]*thought{}
		}
		t := &thought{block: d.place(nil)}
		d.thoughts, d.thinking[index] = append(d.thoughts, t), t
		d.think(t, b.Thinking, b.Signature)
	case "redacted_thinking":
		d.thoughts = append(d.thoughts, &thought{block: d.place(raw)})
	}
	return nil
}

func (d *messagesDecoder) think(t *thought, text, signature string) {
	if t != nil {
		t.text.WriteString(text)
		t.signature.WriteString(signature)
		d.size += len(text) + len(signature)
	}
}

// count takes each figure's latest value. Input leaves out what the cache served or stored.
func (d *messagesDecoder) count(u *messagesUsage) {
	c := &d.counts
	c.Input, c.Cached, c.Written = cmp.Or(u.Input, c.Input), cmp.Or(u.Cached, c.Cached), cmp.Or(u.Written, c.Written)
	c.Output, c.bill = cmp.Or(u.Output, c.Output), cmp.Or(u.bill, c.bill)
	d.usage = agent.Usage{Input: c.Input + c.Cached + c.Written, Cached: c.Cached, CacheWritten: c.Written, Output: c.Output, USD: c.usd()}
}

func (d *messagesDecoder) kept() json.RawMessage {
	var k kept
	for _, t := range d.thoughts {
		if t.JSON == nil {
			t.JSON = add(nil, struct {
				Type      string `json:"type"`
				Thinking  string `json:"thinking"`
				Signature string `json:"signature"`
			}{"thinking", t.text.String(), t.signature.String()})[1:]
		}
		k.Messages = append(k.Messages, t.block)
	}
	return k.opaque()
}
