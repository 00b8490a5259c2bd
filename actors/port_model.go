package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// Models reaches language models.
type Models interface {
	// Open begins one agent's talk with a model. It does no I/O, and is cheap when many agents share a prompt and tools.
	Open(model config.Model, system string, tools []agent.ToolSpec) Chat
}

// A Chat is one agent's talk with one model. It makes one call at a time.
type Chat interface {
	// Ask makes one streamed attempt and never retries. Each history extends the one before, so a message need be
	// encoded only once. onText, unless nil, gets the reply's text as it arrives.
	//
	// The error is ctx's cause or a *supervision.ModelError. Usage is estimated if the provider reports none, and
	// the caller prices it unless the provider has. It is set beside an error too, if the attempt may have been billed.
	Ask(ctx context.Context, history []agent.Message, onText func(string)) (agent.Reply, error)
}

// providers gives each model to whoever serves its provider.
type providers struct {
	builtIn Models
	custom  map[string]Models
}

func (p providers) Open(model config.Model, system string, tools []agent.ToolSpec) Chat {
	if custom := p.custom[model.Provider]; custom != nil {
		if model.NoTools && agent.CanDelegateWith(tools) {
			system += "\n\n" + agent.TagGuide
		}
		fixed := len(system)
		for _, tool := range tools {
			fixed += len(tool.Description) + len(tool.Schema)
		}
		return customChat{custom.Open(model, system, tools), model.Name(), fixed}
	}
	return p.builtIn.Open(model, system, tools)
}

// A customChat holds a program's own provider to the contract of [Chat].
type customChat struct {
	Chat
	model string
	fixed int // bytes of prompt and tools
}

func (c customChat) Ask(ctx context.Context, history []agent.Message, onText func(string)) (agent.Reply, error) {
	reply, err := outlast(ctx, func(ask func()) { go ask() }, func() (agent.Reply, error) { return c.Chat.Ask(ctx, history, onText) })
	if ctx.Err() != nil && err != nil {
		return reply, context.Cause(ctx)
	}
	reply.Message.Role, reply.Message.Model, reply.Message.Calls = agent.Assistant, c.model, slices.Clone(reply.Message.Calls)
	for i := range reply.Message.Calls {
		call := &reply.Message.Calls[i]
		call.ID = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", len(history), i))
	}
	if err == nil && reply.Usage == (agent.Usage{}) {
		reply.Usage.Input, reply.Usage.Output = estimate(c.fixed, history), reply.Message.Size()/bytesPerToken
	}
	if _, unfit := json.Marshal(reply); unfit != nil {
		return agent.Reply{}, fmt.Errorf("%s: its reply cannot be journalled: %w", c.model, unfit)
	}
	return reply, err
}
