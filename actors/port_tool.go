package actors

import (
	"context"
	"encoding/json"
	"io"
	"net/url"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
)

// A Tool is something that an agent can call.
type Tool struct {
	agent.ToolSpec
	// Extras are the arguments that it takes beyond those of its schema. No model is told of them.
	Extras schema.Extras
	// ShortSchema, unless nil, is shown in place of Schema to a model with a small window. Such models also tend to fill
	// in every argument that they see.
	ShortSchema json.RawMessage
	// Guide, unless nil, returns a paragraph for the prompt of each agent that has the tool.
	Guide func(Terms) string
	// ForLead keeps the tool out of a subagent's prompt, unless its definition lists it.
	ForLead bool
	// Log says that results are long and end in their verdict, as a build's output does. See [agent.Returned].
	Log bool
	// Repeatable tools have no side effects: they run in parallel, and again after a crash. Any other tool runs
	// alone, in the order asked, and at most once.
	Repeatable bool
	// Writes keeps the tool from agents whose fork is read-only.
	Writes bool
	// Outside marks a tool whose results hold text that neither the user nor an agent wrote.
	Outside bool
	// Timeout bounds one call; zero means two minutes.
	Timeout time.Duration
	// Risk, unless nil, says why a call needs approval when no rule covers it. Empty means that it does not.
	Risk func(Env) string
	// Address, unless nil, returns the web address that a call with these arguments will fetch. The call then needs
	// approval, unless the user has allowed the host. Run must fetch nothing if Address returns nil.
	Address func(args json.RawMessage) *url.URL
	// Run gets a JSON object that matches the schema. Its error goes to the model, so it should say what to do instead. It returns promptly
	// once ctx ends.
	Run func(ctx context.Context, env Env, args json.RawMessage) (string, error)
}

// Terms are the conditions under which an agent works.
type Terms struct {
	Sandbox  config.Sandbox
	ReadOnly bool
}

// Env is what a tool may reach.
type Env struct {
	// Agent is the name of the caller's definition, and Task its id, which no other task on the store has.
	Agent, Task string
	// Conversation is where the call is made. Origin, Group and Address are as its first [Prompt] and runtime had them.
	Conversation, Origin, Group, Address string
	// Project is the real folder's absolute path. Tools reach its files through Files only.
	Project string
	Files   Files
	Sandbox config.Sandbox
	// Room is about how many bytes of a result the model can be shown. Zero means no limit.
	Room int
	// Tainted says that the request has read outside text, which may be steering the model.
	Tainted bool
	// Host is for a tool that runs a program which acts as the agent.
	Host *Host
	// Show adds a picture to the call's result.
	Show func(agent.Image)
	// Allowed reports whether another call of this tool, with these arguments, would run without asking.
	Allowed func(args json.RawMessage) bool
	// Found records the addresses that a search has returned. The conversation's agents may then fetch them unasked.
	Found func(addresses []string)
	// Handle opens what the runtime has named to the model: a long result, or a file in a kept fork or in the global folder.
	// It returns nil and no error for any other name.
	Handle func(name string) (io.ReadCloser, error)
}

// Typed adapts a function that takes its arguments as a struct to [Tool.Run].
func Typed[Args any](run func(context.Context, Env, Args) (string, error)) func(context.Context, Env, json.RawMessage) (string, error) {
	return func(ctx context.Context, env Env, raw json.RawMessage) (string, error) {
		args, err := unmarshalArgs[Args](raw)
		if err != nil {
			return "", err
		}
		return run(ctx, env, args)
	}
}

// A ToolSource lists tools that take a connection to discover. It is asked whenever an agent is set up, and
// returns them in a stable order.
type ToolSource func(context.Context) []Tool

// Permits rules on tool calls.
type Permits interface {
	// Offers reports whether an agent with these rules could be allowed some call of the tool.
	Offers(tool string, rules Rules) bool
	// Check rules on one call. risk is the tool's own reason to ask first, if it has one.
	Check(call agent.ToolCall, rules Rules, risk string) Ruling
}

// Rules are the names and patterns that bind one agent, on top of the [tools] section.
type Rules struct {
	// Only is the definition's tools. Nil allows any tool; otherwise a call must match an entry.
	Only []string
	// Deny is what the definition rules out.
	Deny []string
	// Granted is what the user has answered "always" to. It goes before [tools] approve, and never before a denial.
	Granted []string
}

// A Ruling says what becomes of a call. The zero value lets it run.
type Ruling struct {
	// Denied, unless empty, tells the model why the call is refused.
	Denied string
	// Ask, unless empty, tells the user why approval is needed.
	Ask string
	// Subject is what the user is asked to approve: the command, path, address or arguments.
	Subject string
	// Always holds the patterns that an answer of "always" grants.
	Always []string
	// Doubtful says that the call might break a denial.
	Doubtful bool
}
