package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	fastjson "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/actors/agent"
)

type chatDecoder struct {
	*draft
	chunk    chunk // reused
	thoughts thoughts
}

func (d *chatDecoder) decode(event []byte) error {
	c := &d.chunk
	clear(c.Choices)
	*c = chunk{Choices: c.Choices[:0]}
	if err := fastjson.Unmarshal(event, c); err != nil {
		return unreadable(event)
	}
	d.count(&c.Groq.Usage)
	d.count(&c.Usage)
	switch {
	case present(c.Error) || c.Object == "error":
		return classify(0, nil, event)
	case present(c.Groq.Error):
		return classify(0, nil, c.Groq.Error)
	case len(c.Choices) == 0:
		return nil
	}
	choice := &c.Choices[0]
	if present(choice.Error) {
		return classify(0, nil, choice.Error)
	}
	d.count(&choice.Usage)
	d.add(cmp.Or(choice.Whole, &choice.Delta))
	if choice.Finish != "" {
		d.finish, d.opaque = choice.Finish, d.thoughts.opaque
	}
	return nil
}

// count keeps the last figures, since some providers repeat a running total. Gemini counts thinking only in the total.
func (d *chatDecoder) count(u *usage) {
	if *u != (usage{}) {
		d.usage = agent.Usage{
			Input: u.Prompt, Cached: max(u.Details.Cached, u.Hits, u.Cached), CacheWritten: u.Details.Written,
			Output: max(u.Completion, u.Total-u.Prompt), USD: u.usd(),
		}
	}
}

func (d *chatDecoder) add(delta *delta) {
	d.say(string(delta.Content) + delta.Refusal)
	d.size += d.thoughts.add(&delta.reasoning)
	for _, part := range delta.Calls {
		c := d.continued(part)
		if c == nil {
			c = d.begin(part.Index, part.ID, part.Function.Name)
		}
		c.id, c.name = cmp.Or(c.id, part.ID), cmp.Or(c.name, part.Function.Name)
		d.argue(c, string(part.Function.Args))
		if present(part.Extra) {
			c.signature, d.size = part.Extra, d.size+len(part.Extra)
		}
	}
}

// continued returns the call that part belongs to, or nil if it begins one. Providers leave out the index or the id,
// give every call the same one, or repeat the name in every part.
func (d *chatDecoder) continued(part callDelta) *draftCall {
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

// A chunk is one event of a stream, or a whole completion, in any provider's spelling.
type chunk struct {
	Object  string `json:"object"`
	Choices []struct {
		Delta  delta           `json:"delta"`
		Whole  *delta          `json:"message"`
		Finish string          `json:"finish_reason"`
		Usage  usage           `json:"usage"`
		Error  json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage usage           `json:"usage"`
	Error json.RawMessage `json:"error"`
	Groq  struct {
		Usage usage           `json:"usage"`
		Error json.RawMessage `json:"error"`
	} `json:"x_groq"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Hits   int `json:"prompt_cache_hit_tokens"` // DeepSeek
	Cached int `json:"cached_tokens"`           // Moonshot
	bill
}

type delta struct {
	Content content     `json:"content"`
	Refusal string      `json:"refusal"`
	Calls   []callDelta `json:"tool_calls"`
	reasoning
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name string    `json:"name"`
		Args arguments `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// content arrives as a string, or as an array of parts of which only the text is kept.
type content string

func (c *content) UnmarshalJSON(b []byte) error {
	if !bytes.HasPrefix(b, []byte("[")) {
		return unquote(b, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(b, &parts)
	var text strings.Builder
	for _, p := range parts {
		if p.Type == "text" {
			text.WriteString(p.Text)
		}
	}
	*c = content(text.String())
	return err
}

// arguments arrive as a string of JSON, or as that JSON itself.
type arguments string

func (a *arguments) UnmarshalJSON(b []byte) error {
	if present(b) && b[0] != '"' {
		*a = arguments(b)
		return nil
	}
	return unquote(b, (*string)(a))
}

func unquote(b []byte, s *string) error {
	if len(b) >= 2 && b[0] == '"' && bytes.IndexByte(b, '\\') < 0 { // most tokens
		*s = string(b[1 : len(b)-1])
		return nil
	}
	return fastjson.Unmarshal(b, s)
}
