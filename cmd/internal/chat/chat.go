// Package chat is a conversation with the lead at a terminal.
//
// A talk turns lines into requests and commands, and events into entries. It draws nothing: a [Terminal] or a
// [Plain] chat feeds it lines, one at a time, and shows what it has to say.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
)

// An entry is one piece of finished output. Its texts are not yet safe to print.
type entry struct {
	kind      kind
	who, text string
	past      bool // it is shown again, to recall a conversation
}

type kind int

const (
	said    kind = iota // by an agent, in Markdown
	typed               // by the user
	output              // of a command
	asked               // of the user
	note                // in passing
	routine             // what a live tree shows anyway
	problem
)

const lead = "lead"

// A status is how the talk stands.
type status struct {
	conversation, model string
	running             int // requests, in any conversation
	spent               agent.Usage
}

// A display is called from several goroutines, and must not call the talk.
type display interface {
	show(entry)
	update(status)
}

type talk struct {
	display
	session *command.Session
	model   string // as chosen for this run; a conversation that is switched to keeps its own
	stop    context.CancelFunc
	piped   bool
	done    bool // the user has asked to leave

	watchers sync.WaitGroup
	// mu is held from the start of a request until it is in open, so that its result cannot be missed.
	mu       sync.Mutex
	status   status
	open     []request
	spending map[string]agent.Usage // by request
	reported []string               // the runtime's problems
}

// newTalk returns a talk, and the context for its methods.
func newTalk(ctx context.Context, s *command.Session, d display) (context.Context, *talk) {
	ctx, stop := context.WithCancel(ctx)
	return ctx, &talk{display: d, session: s, model: s.Choices.Model, stop: stop, spending: map[string]agent.Usage{}}
}

// begin opens the session's conversation, or a new one.
func (t *talk) begin(ctx context.Context) {
	t.report(t.visit(ctx, cmp.Or(t.session.Conversation, newName()), t.model))
	if t.status.model == "" {
		t.report(config.ErrNoModel)
	}
}

// newName is given at once, because to a command no name means the latest conversation, which may be another's.
func newName() string { return strings.ToLower(rand.Text()[:8]) }

// end stops following requests, and says how to come back to those that are unfinished.
func (t *talk) end() (farewell []string) {
	t.stop()
	t.mu.Lock()
	for _, r := range t.open {
		line := fmt.Sprintf("Work in %[1]s has stopped and is resumable: aetheel resume %[1]s", r.Conversation)
		if !slices.Contains(farewell, line) {
			farewell = append(farewell, line)
		}
	}
	if t.status.spent.Tokens() > 0 {
		farewell = append(farewell, fmt.Sprintf("%s. To come back: aetheel chat -c %s", show.Cost(t.status.spent), t.status.conversation))
	}
	t.mu.Unlock()
	t.watchers.Wait()
	return farewell
}

// enter acts on a line. A request that it starts goes on in the background.
func (t *talk) enter(ctx context.Context, line string) {
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	own := slices.IndexFunc(ownCommands(), func(c ownCommand) bool { return strings.EqualFold(word, "/"+c.Name) })
	switch c, args, shared := t.session.Recognize(line); {
	case own >= 0:
		t.report(ownCommands()[own].run(t, ctx, strings.TrimSpace(rest)))
	case shared && t.piped && (!c.Reports || c.Changes):
		t.report(fmt.Errorf("%s runs only when typed, not from piped input: use aetheel %[1]s", c.Name))
	case shared:
		t.report(t.call(ctx, c, args))
	case isCommand(line):
		t.report(fmt.Errorf("there is no command %s: see /help", show.Gist(line, 40)))
	case word != "":
		t.report(t.start(ctx, false, func() (actors.Ticket, error) {
			s := t.session
			return s.Runtime.Send(ctx, actors.Prompt{Conversation: s.Conversation, Text: line, Relayed: t.piped, Origin: "terminal", Choices: s.Choices})
		}))
	}
}

// isCommand tells "/name" from a message that begins with a path.
func isCommand(line string) bool {
	word, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	name, slash := strings.CutPrefix(word, "/")
	return slash && !strings.ContainsAny(name, "/.")
}

func (t *talk) report(err error) {
	if err != nil {
		t.show(entry{kind: problem, text: err.Error()})
	}
}

func (t *talk) note(format string, args ...any) {
	t.show(entry{kind: note, text: fmt.Sprintf(format, args...)})
}
