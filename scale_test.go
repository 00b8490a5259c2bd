package aetheel_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A plodder is a model that makes ten tool calls a step, for as many steps as are left.
type plodder struct {
	left  *atomic.Int64
	tools bool
}

func (p plodder) Open(_ config.Model, _ string, tools []agent.ToolSpec) actors.Chat {
	return plodder{p.left, len(tools) > 0}
}

func (p plodder) Ask(context.Context, []agent.Message, func(string)) (reply agent.Reply, _ error) {
	if reply.Message.Text = "done"; p.tools && p.left.Add(-1) >= 0 {
		for range 10 {
			reply.Message.Calls = append(reply.Message.Calls, agent.ToolCall{Name: "Page", Args: "{}"})
		}
	}
	return reply, nil
}

// Each operation is one more message to a conversation whose lead has that many events of its own, and has left memory.
func BenchmarkLongConversation(b *testing.B) {
	for _, events := range []int64{10_000, 100_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			cfg, model := modelless(b), plodder{left: new(atomic.Int64)}
			cfg.Model.Default, cfg.Budget, cfg.Supervision.RepeatLimit = "plod/any", config.Budget{}, 0
			cfg.Subagents.MaxTurns, cfg.Subagents.ReflectEvery, cfg.Subagents.ArchiveEvery = int(events), 0, 0
			page := aetheel.NewTool("Page", "", func(context.Context, aetheel.Env, struct{}) (string, error) { return strings.Repeat("word ", 100), nil })
			rt := start(b, cfg, aetheel.WithProvider("plod", model), aetheel.WithTool(aetheel.Repeatable(page)))
			model.left.Store(events / 12)
			run(b, rt, "talk")
			for b.Loop() {
				run(b, rt, "talk")
			}
		})
	}
}
