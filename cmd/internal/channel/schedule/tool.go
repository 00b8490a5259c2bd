package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// Tool lets an agent add a job. A runtime gets its tools as it starts, so runtime is called only once the tool is.
func Tool(runtime func() *aetheel.Runtime) actors.Tool {
	return actors.Tool{
		ToolSpec: agent.ToolSpec{
			Name: "Schedule", Description: "Run a self-contained prompt later: on a 5-field cron, or once at 2006-01-02 15:04, 15:04 or a delay like 90m.",
			Schema: json.RawMessage(`{"type":"object","properties":{"prompt":{"type":"string"},"cron":{"type":"string"},` +
				`"at":{"type":"string"},"timezone":{"type":"string"}},"required":["prompt"]}`),
		},
		ForLead: true,
		Writes:  true, // the run can, whatever its maker's limits
		Risk: func(env actors.Env) string {
			if env.Origin == persistence.OriginSchedule {
				return "" // nobody is asked about what will be refused
			}
			return "it will run later, and spend money, with nobody watching"
		},
		Run: actors.Typed(func(ctx context.Context, env actors.Env, p Plan) (string, error) {
			if env.Origin == persistence.OriginSchedule {
				return "", errors.New("a scheduled run cannot schedule another: tell the user what you would schedule")
			}
			rt, err := runtime().In(env.Project, env.Group)
			if err != nil {
				return "", err
			}
			p.byAgent = true
			j, err := Add(ctx, rt, env.Address, p)
			if err != nil {
				return "", err
			}
			return strings.Join(append([]string{j.Confirm()}, Unserved(rt)...), " Tell the user that "), nil
		}),
	}
}
