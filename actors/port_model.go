package actors

import (
	"context"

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
