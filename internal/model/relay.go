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
// It returns what may have been billed, with an error too. The program has then been told of that error, without any secret.
func (c *Client) Relay(w http.ResponseWriter, r *http.Request, m config.Model, body []byte) (agent.Usage, error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	m.API = config.MessagesAPI
	s := newStream(messagesWire{}, c.idle, cancel, func(string) {})
	defer s.watchdog.Stop()
	explain := func(err error) *supervision.ModelError {
		if ctx.Err() != nil && r.Context().Err() == nil {
			return s.stalled()
		}
		return asFailure(err)
	}

	response, err := c.forward(ctx, r, m, body)
	if err != nil {
		return agent.Usage{}, c.refuse(w, http.StatusBadGateway, explain(err), m)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		w.Header()["Retry-After"] = response.Header["Retry-After"]
		return agent.Usage{}, c.refuse(w, response.StatusCode, refusal(response), m)
	}
	w.Header()["Content-Type"] = response.Header["Content-Type"]
	var used agent.Usage
	err = s.read(io.TeeReader(response.Body, flusher{w}))
	if err == nil || s.draft.billed(asFailure(err)) {
		used = s.draft.consumed(tokensIn(len(body)))
	}
	if err != nil {
		err = publish(explain(err), m, c.key(m))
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

func (c *Client) refuse(w http.ResponseWriter, status int, failure *supervision.ModelError, m config.Model) error {
	err := publish(failure, m, c.key(m))
	Refuse(w, status, err, failure.Cause == supervision.Outage || failure.Cause == supervision.Stalled || failure.Cause == supervision.RateLimit)
	return err
}

// Refuse answers a Messages request with an error, and says whether it is worth making again.
func Refuse(w http.ResponseWriter, status int, err error, retry bool) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", fmt.Sprint(retry))
	w.WriteHeader(max(status, http.StatusBadRequest))
	message, _ := json.Marshal(err.Error())
	fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%s}}`, message)
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	return n, err
}
