package model

import (
	"cmp"
	"encoding/json"

	fastjson "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/actors/agent"
)

type responsesDecoder struct {
	*draft
	event    responsesEvent // reused
	kept     kept
	streamed bool // the present message's text came in deltas
	itemized bool // an item has ended
}

type responsesEvent struct {
	Type     string          `json:"type"`
	Index    int             `json:"output_index"`
	Delta    content         `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response *response       `json:"response"`
	Error    json.RawMessage `json:"error"`
}

type response struct {
	Status     string            `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
		bill
	} `json:"usage"`
}

type outputItem struct {
	Type      string    `json:"type"`
	CallID    string    `json:"call_id"`
	Name      string    `json:"name"`
	Args      arguments `json:"arguments"`
	Encrypted string    `json:"encrypted_content"`
	Phase     string    `json:"phase"`
	Content   []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	} `json:"content"`
}

func (d *responsesDecoder) decode(event []byte) error {
	e := &d.event
	*e = responsesEvent{}
	if err := fastjson.Unmarshal(event, e); err != nil {
		return unreadable(event)
	}
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		d.streamed = true
		d.say(string(e.Delta))
	case "response.function_call_arguments.delta":
		d.argue(d.byIndex[e.Index], string(e.Delta))
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		d.size += len(e.Delta)
	case "response.output_item.added":
		return d.item(e.Index, e.Item, d.open)
	case "response.output_item.done":
		d.itemized = true
		return d.item(e.Index, e.Item, d.close)
	case "response.completed", "response.incomplete", "response.failed":
		if e.Response == nil {
			return unreadable(event)
		}
		e.Response.Status = e.Type[len("response."):]
		return d.end(e.Response)
	case "error":
		return classify(0, nil, event)
	case "": // not a stream after all
		var whole response
		if json.Unmarshal(event, &whole) != nil || whole.Status == "" {
			return classify(0, nil, event)
		}
		return d.end(&whole)
	}
	return nil
}

func (d *responsesDecoder) item(index int, raw json.RawMessage, take func(int, *outputItem, json.RawMessage)) error {
	var item outputItem
	if err := json.Unmarshal(raw, &item); err != nil { // the strict decoder, since raw may be sent back
		return unreadable(raw)
	}
	take(index, &item, raw)
	return nil
}

func (d *responsesDecoder) open(index int, item *outputItem, _ json.RawMessage) {
	switch d.musing = item.Type == "reasoning"; item.Type {
	case "message":
		d.streamed = false
		d.paragraph()
	case "function_call":
		d.begin(&index, item.CallID, item.Name)
	}
}

// close takes a finished item, which has the last word on a call.
func (d *responsesDecoder) close(index int, item *outputItem, raw json.RawMessage) {
	switch item.Type {
	case "message":
		for _, part := range item.Content {
			if !d.streamed {
				d.say(part.Text + part.Refusal)
			}
		}
		d.kept.Phase = item.Phase
	case "function_call":
		c := d.byIndex[index]
		if c == nil || c.id != "" && c.id != item.CallID {
			c = d.byID[item.CallID]
		}
		if c == nil {
			c = d.begin(&index, item.CallID, item.Name)
		}
		c.id, c.name = cmp.Or(c.id, item.CallID), cmp.Or(c.name, item.Name)
		if item.Args != "" {
			d.size -= c.args.Len()
			c.args.Reset()
			d.argue(c, string(item.Args))
		}
	case "reasoning":
		if item.Encrypted != "" { // an item that is only an id would be refused
			d.kept.Responses = append(d.kept.Responses, d.place(raw))
		}
	}
}

func (d *responsesDecoder) end(r *response) error {
	u := &r.Usage
	d.usage = agent.Usage{Input: u.Input, Cached: u.Details.Cached, CacheWritten: u.Details.Written, Output: u.Output, USD: u.usd()}
	if present(r.Error) {
		return classify(0, nil, r.Error)
	}
	for i := 0; i < len(r.Output) && !d.itemized; i++ {
		if err := d.item(i, r.Output[i], d.close); err != nil {
			return err
		}
	}
	switch d.over, d.opaque = true, d.kept.opaque; {
	case r.Status == "completed":
		d.finish = r.Status
	case r.Incomplete.Reason == "max_output_tokens", r.Incomplete.Reason == "content_filter":
		d.finish = r.Incomplete.Reason
	default:
		d.finish = "error"
	}
	return nil
}
