package model

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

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
	decoder  decoder
	body     io.Reader
	moved    bool // an event has come since the watchdog was set
}

// drainTimeout is how long a body may take to end after its last event, before its connection is given up.
const drainTimeout = 100 * time.Millisecond

func newStream(w wire, idle time.Duration, cancel func(), onText func(string)) *stream {
	s := &stream{idle: idle, watchdog: time.AfterFunc(idle, cancel), draft: draft{onText: onText}}
	s.decoder = w.decoder(&s.draft)
	return s
}

// patience is how long the stream may now be silent.
func (s *stream) patience() time.Duration {
	if s.draft.musing {
		return musingFactor * s.idle
	}
	return s.idle
}

// musingFactor lets a model reason unseen for as long as the default output cap takes.
const musingFactor = 5

func (s *stream) stalled() *supervision.ModelError {
	return fail(supervision.Stalled, fmt.Sprintf("silent for %v, the limit that [model] idle_timeout_seconds sets", s.patience()))
}

// Read sets the watchdog before it waits, and not for each of the many events that one read may bring.
func (s *stream) Read(p []byte) (int, error) {
	if s.moved {
		s.moved = false
		s.watchdog.Reset(s.patience())
	}
	return s.body.Read(p)
}

var lineBuffers = sync.Pool{New: func() any { return new([4096]byte) }}

// read returns nil only if the reply came to a finish.
func (s *stream) read(body io.Reader) error {
	s.body = body
	lines, buffer := bufio.NewScanner(s), lineBuffers.Get().(*[4096]byte)
	defer lineBuffers.Put(buffer)
	lines.Buffer(buffer[:], maxReply)
	var stray []byte // what is not an event: a server may ignore "stream", or fail in its own way
	var failing, idling bool
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "", "id", "retry":
		case "event":
			failing, idling = string(value) == "error", string(value) == "ping" || string(value) == "keepalive"
		case "data":
			switch {
			case len(value) == 0 || idling:
				idling = false
			case failing:
				return classify(0, nil, value)
			case string(value) == "[DONE]":
				s.draft.over = true
			default:
				if err := s.decode(value); err != nil {
					return err
				}
				s.moved = true
			}
			if s.draft.over {
				s.watchdog.Reset(drainTimeout)
				_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
				return s.end(stray, nil)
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

func (s *stream) decode(event []byte) error {
	if err := s.decoder.decode(event); err != nil {
		return err
	}
	if s.draft.begun = true; s.draft.size > maxReply {
		return tooLarge()
	}
	return nil
}

func unreadable(event []byte) error {
	failure := classify(0, nil, event)
	failure.Message = "unreadable reply: " + failure.Message
	return failure
}
