package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// nudge follows a history that ends in a reply, where the API would take that reply for one to be continued.
var nudge = []agent.Message{{Role: agent.User, Text: "Continue."}}

// A talk is an [actors.Chat].
type talk struct {
	client  *Client
	model   config.Model
	prompt  *prompt
	history transcript
	refused features // to this talk
}

// Ask repeats a request only without something that the server has refused. Images and reasoning are given up for
// good only if that helped.
func (t *talk) Ask(ctx context.Context, history []agent.Message, onText func(string)) (agent.Reply, error) {
	key, before := t.client.key(t.model), t.history.rewound()
	reply, failure := t.attempt(ctx, key, history, onText)
	for failure != nil && ctx.Err() == nil && reply.Usage == (agent.Usage{}) && t.concede(failure, history) {
		reply, failure = t.attempt(ctx, key, history, onText)
	}
	if failure == nil {
		return reply, nil
	}
	if t.history.imagesFrom != before.imagesFrom || t.history.reasoningFrom != before.reasoningFrom {
		t.history = before
	}
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	return reply, publish(failure, t.model, key)
}

// attempt makes one call. With a failure, the reply holds only what may have been billed.
func (t *talk) attempt(ctx context.Context, key string, history []agent.Message, onText func(string)) (agent.Reply, *supervision.ModelError) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newStream(t.history.wire, t.client.idle, cancel, onText)
	defer s.watchdog.Stop()

	known := t.client.recall(t.history.model)
	if t.history.dialect.Local != "" {
		known.local = t.client.localModel(ctx, t.model, known.local)
		s.watchdog.Reset(s.idle)
	}
	if known.local.blind {
		t.dropImages(history)
	}
	t.history.extend(history)
	body, err := t.request(history, t.model.MaxOutput, known.refused)
	if err != nil {
		return agent.Reply{}, fail(supervision.Rejected, err.Error())
	}
	images, imageBytes := t.history.images(history)
	weight := size(body) - imageBytes + images*imageTokens*bytesPerToken
	room, failure := known.room(weight, t.model.MaxOutput)
	if failure != nil {
		return agent.Reply{}, failure
	}
	if room < t.model.MaxOutput {
		body, _ = t.request(history, room, known.refused) // it differs only in that number
	}

	var reply agent.Reply
	if err := t.post(ctx, key, body, s); err != nil {
		failure = asFailure(err)
	} else if reply, failure = s.draft.reply(t.history.model); failure == nil && known.local.window > 0 {
		failure = t.client.checkFit(t.history.model, known.local.window, weight, s.draft.usage.Input)
	}
	if failure == nil {
		reply.Usage = s.draft.consumed(tokensIn(weight))
		return reply, nil
	}
	if reply = (agent.Reply{}); s.draft.billed(failure) {
		reply.Usage = s.draft.consumed(tokensIn(weight))
	}
	if failure.Cause == supervision.Outage && ctx.Err() != nil && s.draft.finish == "" {
		failure = s.stalled()
	}
	return reply, failure
}

// request returns the parts of a request's body.
func (t *talk) request(history []agent.Message, maxOutput int, without features) ([][]byte, error) {
	m, w := t.model, t.history.wire
	m.MaxOutput, without.tools = maxOutput, without.tools || m.NoTools || len(t.prompt.specs) == 0
	settings, err := w.settings(m, t.history.dialect, without)
	parts := append(make([][]byte, 0, len(t.history.parts)+8), settings, nil, t.prompt.opening)
	if without.tools {
		parts[2] = t.prompt.toolless()
	} else {
		parts[1], err = t.prompt.tools, cmp.Or(err, t.prompt.err)
	}
	first := len(parts)
	parts = t.history.appendTo(parts)
	if len(history) > 0 && history[len(history)-1].Role == agent.Assistant && w.marks() {
		parts = append(parts, w.heard(&t.history, nil, nudge))
	}
	if len(parts) > first && bytes.HasSuffix(parts[2], []byte("[")) {
		parts[first] = parts[first][1:] // no message comes before it
	}
	return append(parts, []byte("]}")), err
}

// post sends body and reads the whole response into s, which leaves go-openai an empty one.
func (t *talk) post(ctx context.Context, key string, body [][]byte, s *stream) error {
	err := t.history.wire.post(ctx, t.model.BaseURL, func(r *http.Request) (*http.Response, error) {
		authorize(r, t.model, t.history.dialect, key)
		response, err := send(t.client.transport, r, body)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, refusal(response)
		}
		if err := s.read(response.Body); err != nil {
			return nil, err
		}
		return nil, errRead
	})
	if errors.Is(err, errRead) {
		return nil
	}
	return err
}

// errRead tells go-openai that the whole reply has been read, which spares it a reader of its own.
var errRead = errors.New("the reply has been read")
