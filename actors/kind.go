package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// The engines that every runtime has.
const (
	nativeEngine = "native"
	teamEngine   = "team"
)

// An Engine is a kind of agent, which a definition chooses with its engine key.
type Engine struct {
	Kind agent.Kind
	// Tools are for this kind's own use. No model is offered them, and no rule binds them.
	Tools []Tool
	// Leads says that the kind can be a conversation's lead, for which each Finish ends one turn.
	Leads bool
	// Check, unless nil, says why an agent cannot run on this engine as things are, and what would fix that.
	Check func(*config.Config, *config.Definition) error
	// Model, unless nil, says which model an agent that has passed Check runs on, for an engine with names of its own.
	// named is the definition's, and inherited what a native agent would get.
	Model func(cfg *config.Config, named, inherited string) string

	// replays says that after a restart its tool makes the same [Host] calls again.
	replays bool
}

// Func makes an engine of a function from task to result. After a crash, a call that had not returned is made again.
func Func(run func(ctx context.Context, env Env, task string) (string, error)) Engine {
	type args struct{ Task string }
	return Engine{Kind: funcKind{}, replays: true, Tools: []Tool{{
		ToolSpec: agent.ToolSpec{Name: "Run"}, Repeatable: true, Outside: true,
		Timeout: math.MaxInt64, // the task's own deadline applies
		Run: Typed(func(ctx context.Context, env Env, a args) (string, error) {
			text, err := run(ctx, env, a.Task)
			if err == nil && len(text) > maxResult {
				return "", errors.New("its result is larger than the limit of 4 MiB: write it to a file")
			}
			if err != nil { // on one line, as the text so far follows it
				err = errors.New(strings.Join(strings.Fields(cmp.Or(err.Error(), "error")), " "))
			}
			return text, err
		}),
	}}}
}

type funcKind struct{}

func (funcKind) Decide(s *agent.State) []agent.Decision {
	switch call := s.Call("run"); {
	case call == nil:
		args, _ := json.Marshal(map[string]string{"task": s.Task})
		return []agent.Decision{agent.Use{Name: "Run", Args: string(args), Label: "run"}}
	case call.Failed:
		why, text, _ := strings.Cut(call.Text, "\n")
		return []agent.Decision{agent.Finish{Status: agent.Failed, Error: why, Text: text}}
	case call.Done:
		return []agent.Decision{agent.Finish{Status: agent.Done, Text: call.Text}}
	}
	return nil
}

// maxRounds stops a kind that decides without end and never waits for anything.
const maxRounds = 1000

// vet panics, and so faults the kind, if its decisions would flood or corrupt the journal.
func (w *worker) vet(decisions []agent.Decision) {
	if w.rounds > maxRounds {
		panic(fmt.Sprintf("Decide returned something %d times in a row", maxRounds))
	}
	thinking, calling := w.state.Thinking != 0, w.state.Pending > 0
	for _, decision := range decisions {
		var fault bool
		switch d := decision.(type) {
		case agent.Think:
			fault, thinking = thinking || calling, true
		case agent.Use:
			calling = true
		case agent.Save:
			fault = len(d.Data) > 0 && !json.Valid(d.Data)
		case agent.Finish:
			fault = !slices.Contains([]agent.Status{agent.Done, agent.Failed, agent.TimedOut, agent.Cancelled}, d.Status)
		case agent.Say:
		default:
			fault = true
		}
		if fault {
			panic(fmt.Sprintf("Decide returned a bad %T: decisions are values, Think needs all calls done, Save valid JSON and Finish a status", decision))
		}
	}
}
