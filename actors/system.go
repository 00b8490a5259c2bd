package actors

import (
	"context"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
)

// NewSystem returns an actor system that logs to log, and never quotes a message there.
func NewSystem(log hclog.Logger) *actor.ActorSystem {
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(actorLog{log.Named("actor")}) }),
		// A hint may reach an actor that has just stopped. Proto.Actor then keeps a goroutine for this long.
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
}

// actorLog passes Proto.Actor's messages to hclog without their attributes, which quote messages and panics.
type actorLog struct{ log hclog.Logger }

func (h actorLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.log.IsDebug()
}

func (h actorLog) Handle(_ context.Context, r slog.Record) error {
	level := hclog.Debug
	if r.Level >= slog.LevelWarn {
		level = hclog.Warn
	}
	h.log.Log(level, r.Message)
	return nil
}

func (h actorLog) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h actorLog) WithGroup(string) slog.Handler      { return h }
