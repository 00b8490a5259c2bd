package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// Relay makes another program's Messages request, r with body, under the model's key, and streams the response to w.
// It returns what may have been billed, with an error too. That holds no secret, and the program is told what word
// makes of it: the provider's own errors are never passed on.
func (c *Client) Relay(w http.ResponseWriter, r *http.Request, m config.Model, body []byte, word func(error) error) (used agent.Usage, err error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	m.API = config.MessagesAPI
	s := newStream(messagesWire{}, c.idle, cancel, func(string) {})
	defer s.watchdog.Stop()
	out := &repeater{messagesDecoder: messagesDecoder{draft: &s.draft}, w: w}
	s.decoder = out

	status := http.StatusBadGateway
	response, err := c.forward(ctx, r, m, body)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			w.Header()["Retry-After"] = response.Header["Retry-After"]
			status, err = response.StatusCode, refusal(response)
		} else {
			out.body = response.Body
			err = s.read(out)
		}
	}
	if err == nil || s.draft.billed(asFailure(err)) {
		used = s.draft.consumed(tokensIn(len(body)))
	}
	if err == nil {
		return used, nil
	}

	failure := asFailure(err)
	if ctx.Err() != nil && r.Context().Err() == nil {
		failure = s.stalled()
	}
	err = publish(failure, m, c.key(m))
	retry := failure.Cause == supervision.Outage || failure.Cause == supervision.Stalled || failure.Cause == supervision.RateLimit
	switch {
	case !out.streaming:
		Refuse(w, status, word(err), retry)
	case retry: // within a stream, only the type can say so
		out.send("error", errorBody("overloaded_error", word(err)))
	default:
		out.send("error", errorBody("invalid_request_error", word(err)))
	}
	return used, err
}

// forward sends on the headers that say what the program is and which features it uses, and no others.
func (c *Client) forward(ctx context.Context, from *http.Request, m config.Model, body []byte) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, m.BaseURL+"/messages", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.URL.RawQuery = from.URL.RawQuery
	for name, values := range from.Header {
		if name == "Content-Type" || name == "User-Agent" || name == "X-App" || strings.HasPrefix(name, "Anthropic-") {
			r.Header[name] = values
		}
	}
	authorize(r, m, m.Dialect(), c.key(m))
	return send(c.transport, r, [][]byte{body})
}

// Refuse answers a Messages request with an error, and says whether it is worth making again.
func Refuse(w http.ResponseWriter, status int, err error, retry bool) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", fmt.Sprint(retry))
	w.WriteHeader(max(status, http.StatusBadRequest))
	_, _ = w.Write(errorBody("api_error", err)) // the program may have gone
}

func errorBody(kind string, err error) []byte {
	message, _ := json.Marshal(err.Error())
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, kind, message)
}

// A repeater passes on each event of a response once it has been read as part of a reply.
type repeater struct {
	messagesDecoder
	body      io.Reader
	w         http.ResponseWriter
	streaming bool
}

func (p *repeater) decode(event []byte) error {
	if err := p.messagesDecoder.decode(event); err != nil {
		return err
	}
	switch kind := p.event.Type; {
	case kind == "message" && p.finish != "": // not a stream
		p.w.Header().Set("Content-Type", "application/json")
		_, _ = p.w.Write(event) // the program may have gone
	case strings.HasPrefix(kind, "message_"), strings.HasPrefix(kind, "content_block_"):
		p.send(kind, event)
	}
	return nil
}

func (p *repeater) send(kind string, event []byte) {
	if !p.streaming {
		p.streaming = true
		p.w.Header().Set("Content-Type", "text/event-stream")
	}
	fmt.Fprintf(p.w, "event: %s\ndata: %s\n\n", kind, event)
}

// Read sends what has come before it waits for more. Its ping stands in for the provider's, which are not decoded.
func (p *repeater) Read(b []byte) (int, error) {
	if p.streaming {
		p.send("ping", []byte(`{"type":"ping"}`))
		if err := http.NewResponseController(p.w).Flush(); err != nil {
			return 0, err
		}
	}
	return p.body.Read(b)
}
