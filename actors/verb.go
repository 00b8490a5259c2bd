package actors

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
)

// A verb is a tool that acts on the conversation itself. It first does any I/O that it needs, and returns a step.
type verb func(ctx context.Context, b *batch, call int, args json.RawMessage) (step, error)

// A step runs under the conversation's lock. It either adds the events that answer its call, or begin its wait,
// or else it adds none and returns an error for the model.
type step func() error

func typed[Args any](plan func(*batch, context.Context, int, Args) (step, error)) verb {
	return func(ctx context.Context, b *batch, call int, raw json.RawMessage) (step, error) {
		args, err := unmarshalArgs[Args](raw)
		if err != nil {
			return nil, err
		}
		return plan(b, ctx, call, args)
	}
}

// A batch is the verbs of one reply. They share one reading of the definitions, and one commit, so siblings can
// address each other from their first step.
type batch struct {
	*worker
	caller   *kit
	library  *config.Library
	profiles map[wish]*profile
	// remarks go into the results of the calls with these numbers.
	remarks map[int]string
}

func (w *worker) runVerbs(ctx context.Context, kit *kit, calls []agent.Call) error {
	b := &batch{worker: w, caller: kit, profiles: map[wish]*profile{}}
	steps := make([]step, len(calls))
	for i, call := range calls {
		a, err := w.admit(ctx, kit, call, Env{})
		if a.remark != "" {
			put(&b.remarks, call.Number, a.remark)
		}
		if err == nil {
			steps[i], err = a.tool.verb(ctx, b, call.Number, a.args)
		}
		if err != nil {
			steps[i] = func() error { return err }
		}
	}
	return w.do(func() {
		for i, step := range steps {
			if err := step(); err != nil {
				w.c.add(w.t, refusal(calls[i], err, b.remarks[calls[i].Number]))
			}
		}
	})
}

// definitions reads them afresh for each batch, so that an edited file takes effect on the next task.
func (b *batch) definitions() *config.Library {
	if b.library == nil {
		b.library = b.c.cfg.Library()
	}
	return b.library
}

// answer returns a call at once.
func (b *batch) answer(call int, text string) error {
	b.c.add(b.t, agent.Returned{Call: call, Text: withRemark(text, b.remarks[call])})
	return nil
}

// waitFor makes a call wait for other tasks. Call avoidCycle first.
func (b *batch) waitFor(call int, tasks []*task, ask bool) {
	began := agent.Began{Call: call, Ask: ask, Remark: b.remarks[call]}
	for _, t := range tasks {
		began.For = append(began.For, t.Task)
	}
	b.c.add(b.t, began)
}

func (b *batch) avoidCycle(tasks []*task) error {
	seen := map[*task]bool{}
	for _, other := range tasks {
		if other.awaits(b.t, seen) {
			return fmt.Errorf("%s is itself waiting for you, so waiting for it would be a cycle. Answer it if it has asked; otherwise decide for yourself, or put your question in your report", names([]*task{other}))
		}
	}
	return nil
}

func verbOffer(name, description, properties, required string, v verb) *offer {
	return &offer{Tool: Tool{ToolSpec: agent.ToolSpec{Name: name, Description: description, Schema: schema.Object(properties, required)}}, verb: v}
}

const (
	taskIDs   = `"tasks":{"type":"array","items":{"type":"string"},"description":"Task ids; all of yours if left out"}`
	addressed = `"to":{"type":"string","description":"Agent name, task id, lead, user or #channel"},"message":{"type":"string"}`
)

// The arguments of Delegate.
const (
	delegateBasics  = `"task":{"type":"string"},"agent":{"type":"string"%s}`
	delegateOptions = `"background":{"type":"boolean","description":"Return now; the report comes later as a message"},` +
		`"fork":{"type":"string","enum":["read_only","copy_on_write","full_copy","named_branch"],"description":"copy_on_write lets general change files; full_copy is never merged"},` +
		`"integration":{"type":"string","enum":["append","summarize","file_write","surface","silent"],"description":"How you get the report; surface also shows the user"},` +
		`"continue":{"type":"string","description":"Id of an ended task to take up"}`
	// delegateByCode are for kinds that merge their children's work themselves.
	delegateByCode = `"hold":{"type":"boolean"},"review":{"type":"string"}`
)

// delegateVerb names the agents in its schema if they are few, so that a server can hold its model to them. It takes
// any name all the same, and Claude Code's arguments too, whose description is only a label.
func delegateVerb(k *kit) *offer {
	var choices string
	if len(k.Roster) > 0 {
		names, _ := json.Marshal(k.Roster) // strings
		choices = `,"enum":` + string(names)
	}
	basics := fmt.Sprintf(delegateBasics, choices)
	accepted := fmt.Sprintf(delegateBasics, "") + "," + delegateOptions + `,"description":{}`
	if k.Engine != nativeEngine {
		accepted += "," + delegateByCode
	}
	o := verbOffer("Delegate", "Give a task to a subagent and get its report. It sees nothing of your conversation, so say all it needs.",
		basics+","+delegateOptions, `"task"`, typed((*batch).delegate))
	o.ShortSchema = schema.Object(basics, `"task"`)
	o.Extras.Aliases = map[string]string{"prompt": "task", "subagent_type": "agent", "run_in_background": "background"}
	o.Extras.Properties = json.RawMessage("{" + accepted + "}")
	return o
}

// leadingVerbs come with Delegate.
func leadingVerbs() []*offer {
	return []*offer{
		verbOffer("Join", "Wait for background tasks and get their reports.", taskIDs, ``, typed((*batch).join)),
		verbOffer("Cancel", "Stop tasks of yours, and all below them.", taskIDs, ``, typed((*batch).cancel)),
		verbOffer("Team", "Give one task to several agents. sequential: each builds on the last. parallel: each alone. supervisory: the first reviews the others' work before it merges. collaborative: they talk as they work.",
			`"pattern":{"type":"string","enum":["sequential","parallel","supervisory","collaborative"]},"agents":{"type":"array","items":{"type":"string"}},"task":{"type":"string"}`,
			`"pattern","agents","task"`, typed((*batch).team)),
	}
}

// findAgents goes to agents whose prompt cannot describe every other.
func findAgents() *offer {
	return verbOffer("Agents", "Search all agents by name or speciality.", `"query":{"type":"string"}`, `"query"`, typed((*batch).agents))
}

// mergeHeld goes to kinds other than the model's, which may hold a child's changes back.
func mergeHeld() *offer {
	return verbOffer("Merge", "", `"task":{"type":"string"}`, `"task"`, typed((*batch).merge))
}

func sendVerb() *offer {
	return verbOffer("SendMessage", "Send a message to a running agent, who sees it at its next step.", addressed, `"to","message"`, typed((*batch).send))
}

func askVerb() *offer {
	return verbOffer("Ask", "Ask a running agent, a channel or the user, and wait for the answer.", addressed, `"to","message"`, typed((*batch).ask))
}

func broadcastVerb() *offer {
	return verbOffer("Broadcast", "Send a message to every running agent.", `"message":{"type":"string"}`, `"message"`, typed((*batch).broadcast))
}
