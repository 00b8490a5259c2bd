package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// drainTimeout is how long a body may take to end after [DONE], before its connection is given up.
const drainTimeout = 100 * time.Millisecond

type chat struct {
	client  *Client
	model   config.Model
	prompt  *prompt
	history transcript
}

func (c *chat) Ask(ctx context.Context, history []agent.Message, onText func(string)) (agent.Reply, error) {
	c.history.extend(history)
	var key string
	if c.model.KeyEnv != "" {
		key = strings.TrimSpace(c.client.getenv(c.model.KeyEnv))
	}
	_, toolless := c.client.toolless.Load(c.history.model)
	withTools := len(c.prompt.specs) > 0 && !c.model.NoTools && !toolless

	reply, failure := c.attempt(ctx, key, withTools, onText)
	if failure != nil && withTools && refusesTools(failure) {
		c.client.toolless.Store(c.history.model, true)
		reply, failure = c.attempt(ctx, key, false, onText)
	}
	switch {
	case failure == nil:
		return reply, nil
	case ctx.Err() != nil:
		return agent.Reply{}, context.Cause(ctx)
	}
	return agent.Reply{}, publish(failure, c.model, key)
}

// request returns the parts of a request's body.
func (c *chat) request(withTools bool) ([][]byte, error) {
	settings, err := encodeSettings(c.model, c.history.dialect, withTools)
	head := [][]byte{settings, nil, c.prompt.opening}
	if withTools {
		head[1], err = c.prompt.tools, cmp.Or(err, c.prompt.err)
	}
	parts := slices.Concat(head, c.history.parts, [][]byte{[]byte("]}")})
	if c.prompt.system == "" && len(c.history.parts) > 0 {
		parts[len(head)] = parts[len(head)][1:] // no message comes before it
	}
	return parts, err
}

// attempt makes one HTTP request.
func (c *chat) attempt(ctx context.Context, key string, withTools bool, onText func(string)) (agent.Reply, *supervision.ModelError) {
	parts, err := c.request(withTools)
	if err != nil {
		return agent.Reply{}, fail(supervision.Rejected, err.Error())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &stream{idle: c.client.idle, watchdog: time.AfterFunc(c.client.idle, cancel), draft: draft{onText: onText}}
	defer s.watchdog.Stop()

	_, err = api(c.model.BaseURL, key, func(r *http.Request) (*http.Response, error) {
		return c.exchange(r, parts, s)
	}).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})

	if _, unparsed := errors.AsType[*url.Error](err); unparsed { // its text would quote the URL's credentials
		return agent.Reply{}, fail(supervision.Rejected, "base_url is not a valid URL")
	}
	if err == nil {
		return s.draft.reply(c.history.model, size(parts))
	}
	failure, ok := errors.AsType[*supervision.ModelError](err)
	if !ok {
		failure = fail(supervision.Outage, err.Error())
	}
	if failure.Cause == supervision.Outage && ctx.Err() != nil {
		failure = fail(supervision.Stalled, fmt.Sprintf("silent for %v, the limit that [model] idle_timeout_seconds sets", s.idle))
	}
	return agent.Reply{}, failure
}

// exchange sends r and reads the whole response into s, which leaves go-openai an empty body.
func (c *chat) exchange(r *http.Request, parts [][]byte, s *stream) (*http.Response, error) {
	response, err := send(c.client.transport, r, parts)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough without it
		return nil, classify(response.StatusCode, response.Header, text)
	}
	if err := s.read(response.Body); err != nil {
		return nil, err
	}
	response.Body = http.NoBody
	return response, nil
}
