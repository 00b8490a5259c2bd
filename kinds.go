package aetheel

import (
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/stateful"
)

type (
	// Env is what a tool or a [Func] may reach: above all Files, the agent's fork of the project.
	Env = actors.Env
	// Self is an [Actor], with its State, while it handles a message.
	Self[S any] = stateful.Self[S]
	// A Message is what an [Actor] handles.
	Message = stateful.Message
)

// Func makes a kind of agent out of a function from task to result, for [WithEngine].
//
// After a crash, a call that had not returned is made again, and one whose result is on disk never is. A panic restarts
// the task, up to its limit. A call that ignores ctx is left behind, and its task still ends on time.
func Func(run func(ctx context.Context, env Env, task string) (string, error)) actors.Engine {
	return actors.Func(run)
}

// Actor makes a kind of agent that has a state of type S and handles messages, for [WithEngine]. The first message is
// its task. It lives until it calls Finish, returns an error or runs out of time.
//
// Each message takes effect exactly once. After a crash, those whose handling was not yet on disk are delivered again,
// to the state as it was before them. So handle must be quick, and must act through self alone. The
// state is written whole, as JSON, whenever messages have been handled, so keep it small.
func Actor[S any](handle func(self *Self[S], m Message) error) actors.Engine {
	if field := unsaved(reflect.TypeFor[S](), map[reflect.Type]bool{}); field != "" {
		panic("aetheel: an actor's state is kept as JSON, which would lose " + field + ": export it")
	}
	return actors.Engine{Kind: stateful.Handler[S](handle)}
}

// unsaved names a field within t that JSON would leave out unasked, if there is one.
func unsaved(t reflect.Type, seen map[reflect.Type]bool) string {
	if p := reflect.PointerTo(t); seen[t] || p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return ""
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return unsaved(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() && !field.Anonymous {
				return "the field " + field.Name
			}
			if name := unsaved(field.Type, seen); name != "" && field.Tag.Get("json") != "-" {
				return name
			}
		}
	}
	return ""
}

// NewTool makes a tool out of a function, for [WithTool]. Its schema comes from the struct Args: a field is required
// unless its json tag says omitempty, and its jsonschema tag describes it. Arguments that do not match never reach run.
// A result that is not a string goes to the model as JSON, and an error as text.
//
// The tool runs alone, and at most once: a call that a crash cuts off is reported as unknown. See [Repeatable].
func NewTool[Args, Out any](name, description string, run func(context.Context, Env, Args) (Out, error)) actors.Tool {
	schema := mustSchema[Args]()
	_, err := schema.Resolve(nil)
	if err != nil || schema.Type != "object" {
		panic(fmt.Sprintf("aetheel: the arguments of %s must be a struct of plain data", name))
	}
	if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
		panic(fmt.Sprintf("aetheel: providers refuse the tool name %q: use up to 64 letters, digits, _ and -", name))
	}
	call := actors.Typed(func(ctx context.Context, env Env, args Args) (string, error) {
		out, err := run(ctx, env, args)
		if text, ok := any(out).(string); ok || err != nil {
			return text, err
		}
		data, err := json.Marshal(out)
		return string(data), err
	})
	return actors.Tool{
		ToolSpec: agent.ToolSpec{Name: name, Description: description, Schema: encode(schema)},
		Outside:  true,
		Run:      call,
	}
}

// Repeatable declares that a tool has no side effects. It then runs beside others, and again after a crash.
func Repeatable(tool actors.Tool) actors.Tool {
	tool.Repeatable = true
	return tool
}
