package model

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	fastjson "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/supervision"
)

// maxReply bounds a reply's text, reasoning and calls together, and any one line of its stream.
const maxReply = 16 << 20

func tooLarge() error {
	return fail(supervision.Rejected, fmt.Sprintf("the reply is over the limit of %d MiB", maxReply>>20))
}

// A stream reads server-sent events into a draft.
type stream struct {
	idle     time.Duration
	watchdog *time.Timer // cancels the request when it fires
	draft    draft
	chunk    chunk // reused
}

// read returns nil only if the reply came to a finish.
func (s *stream) read(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReply)
	var stray []byte // what is not an event: a server may ignore "stream", or fail in its own way
	var failing bool
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "", "id", "retry":
		case "event":
			failing = string(value) == "error"
		case "data":
			switch {
			case len(value) == 0:
			case failing:
				return classify(0, nil, value)
			case string(value) == "[DONE]":
				s.watchdog.Reset(drainTimeout)
				_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
				return s.end(stray, nil)
			default:
				s.watchdog.Reset(s.idle)
				if err := s.decode(value); err != nil {
					return err
				}
			}
		default:
			if stray = append(append(stray, lines.Bytes()...), '\n'); len(stray) > maxReply {
				return tooLarge()
			}
		}
	}
	return s.end(stray, lines.Err())
}

func (s *stream) end(stray []byte, broken error) error {
	if errors.Is(broken, bufio.ErrTooLong) {
		return tooLarge()
	}
	if s.draft.finish == "" && broken == nil && len(stray) > 0 {
		if err := s.decode(stray); err != nil {
			return err
		}
		if s.draft.finish == "" {
			return classify(0, nil, stray)
		}
	}
	if s.draft.finish == "" {
		return fmt.Errorf("the reply was cut off: %w", cmp.Or(broken, io.ErrUnexpectedEOF))
	}
	return nil
}

func (s *stream) decode(data []byte) error {
	c := &s.chunk
	clear(c.Choices)
	*c = chunk{Choices: c.Choices[:0]}
	if err := fastjson.Unmarshal(data, c); err != nil {
		failure := classify(0, nil, data)
		failure.Message = "unreadable reply: " + failure.Message
		return failure
	}
	switch {
	case present(c.Error) || c.Object == "error":
		return classify(0, nil, data)
	case present(c.Groq.Error):
		return classify(0, nil, c.Groq.Error)
	}
	s.draft.usage = cmp.Or(c.Usage, c.Groq.Usage, s.draft.usage) // some repeat a running total
	if len(c.Choices) == 0 {
		return nil
	}
	choice := &c.Choices[0]
	if present(choice.Error) {
		return classify(0, nil, choice.Error)
	}
	s.draft.usage = cmp.Or(choice.Usage, s.draft.usage)
	s.draft.finish = cmp.Or(choice.Finish, s.draft.finish)
	s.draft.add(cmp.Or(choice.Whole, &choice.Delta))
	if s.draft.size > maxReply {
		return tooLarge()
	}
	return nil
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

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
