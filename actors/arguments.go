package actors

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
)

// An admitted call may run.
type admitted struct {
	tool *offer
	// args match the tool's schema.
	args json.RawMessage
	// remark, unless empty, names the arguments that were left out. It belongs in the call's result.
	remark string
}

// admit finds a call's tool, decodes its arguments and applies the rules. The rules see the call as the tool will.
func (w *worker) admit(ctx context.Context, kit *kit, call agent.Call, env Env) (admitted, error) {
	tool := kit.find(call.Name)
	if tool == nil {
		return admitted{}, kit.lacks(call.Name)
	}
	if w.t.overtime.Load() {
		return admitted{}, errOutOfTime
	}
	a, err := tool.decode(call.Args)
	if err != nil {
		return a, err
	}
	call.Name, call.Args = tool.Name, string(a.args)
	return a, w.permit(ctx, kit, tool, call, env)
}

var errOutOfTime = errors.New("your time is up")

func (o *offer) decode(text string) (admitted, error) {
	o.compile.Do(func() { o.schema = schema.ForTool(o.Schema, o.Extras) })
	text = strings.TrimSpace(text)
	if text == "null" {
		text = ""
	}
	decoded, err := o.schema.Decode(cmp.Or(text, "{}"))
	if err != nil {
		return admitted{}, fmt.Errorf("%s was not run: %w. Call it with arguments like %s", o.Name, err, o.schema.Example(text))
	}
	a := admitted{tool: o, args: decoded.JSON}
	if len(decoded.Unknown) == 0 {
		return a, nil
	}
	problem := fmt.Sprintf("has no argument %s. Its arguments are %s", schema.Names(decoded.Unknown), list(o.schema.Listed()))
	// Without "dry_run" or "append", a call would do what was not meant, and could not be taken back.
	if !o.Repeatable && o.verb == nil {
		return admitted{}, fmt.Errorf("%s was not run, as it %s", o.Name, problem)
	}
	a.remark = fmt.Sprintf("[Ignored: %s %s.]", o.Name, problem)
	return a, nil
}

// withRemark puts a remark on a line of its own after a result.
func withRemark(text, remark string) string {
	if text == "" || remark == "" {
		return text + remark
	}
	return strings.TrimSuffix(text, "\n") + "\n" + remark
}

// unmarshalArgs fills a tool's own struct. That fails only where the struct is stricter than the tool's schema.
func unmarshalArgs[Args any](raw json.RawMessage) (args Args, err error) {
	err = json.Unmarshal(raw, &args)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return args, fmt.Errorf("%s cannot be that %s", cmp.Or(mistyped.Field, "an argument"), mistyped.Value)
	}
	return args, err
}

// recoverCalls deals with tool calls that a model has written in its text.
func (k *kit) recoverCalls(reply *agent.Reply, history []agent.Message) {
	if len(k.specs) == 0 || len(reply.Message.Calls) > 0 {
		return
	}
	if k.schema != nil {
		if _, err := k.schema.Decode(reply.Message.Text); err == nil { // a result may look like a call
			return
		}
	}
	isTool := func(name string) bool { return k.find(name) != nil }
	agent.RecoverCalls(reply, isTool, func() bool { return slices.ContainsFunc(history, explainsQuoting) })
	for i := range reply.Message.Calls {
		reply.Message.Calls[i].ID = recoveredID + rand.Text()[:6]
	}
}

// recoveredID begins the ID of a call that was written as text. Mistral takes no ID but nine letters and digits.
const recoveredID = "txt"

// explainsQuoting reports whether a message makes it likely that a call in a later text is only quoted: it has shown
// the model such a call, or shows that the model can make real ones.
func explainsQuoting(m agent.Message) bool {
	if m.Role != agent.Assistant {
		return agent.HasCallMark(m.Text)
	}
	return len(m.Calls) > 0 && !strings.HasPrefix(m.Calls[0].ID, recoveredID)
}
