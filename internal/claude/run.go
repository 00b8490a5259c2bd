package claude

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

const (
	// testedVersion is the CLI that the tests run.
	testedVersion = "2.1.358"
	// maxLine bounds one event, which may hold an image.
	maxLine = 64 << 20
	// exitTime is what the CLI gets to write its record and exit, on however slow a machine.
	exitTime = 30 * time.Second
	// farewell ends its input. Without it, the CLI would wait for its background commands.
	farewell = `{"type":"control_request","request_id":"farewell","request":{"subtype":"end_session"}}` + "\n"
)

// A run is one process of the CLI.
type run struct {
	*project
	relay        Relay
	env          actors.Env
	host         *actors.Host
	setup        actors.Setup
	cfg          *config.Config
	model        config.Model
	session      session
	teammates    map[string]teammate
	earlierTurns int

	stdin *io.PipeWriter
	// stop kills the CLI at once, and exit does so if it has not gone in good time.
	stop      context.CancelCauseFunc
	exit      *time.Timer
	answering sync.WaitGroup

	mu      sync.Mutex
	ended   bool
	failure error
	cwd     string
	result  *event
	members map[string]*member            // by the CLI's id for a subagent; the agent itself is under ""
	calls   map[string]request            // those that were permitted and matter later, by the tool call's id
	open    map[string]context.CancelFunc // the requests that are being answered
}

// serve is the tool. Failures are part of its result, so that the kind can tell those of a limit.
func (e *engine) serve(ctx context.Context, env actors.Env, o order) (string, error) {
	setup := env.Host.Setup()
	r := &run{
		relay: e.relay, env: env, host: env.Host, setup: setup, cfg: setup.Config, earlierTurns: o.Turns,
		session: sessionOf(setup.Config, env, env.Task),
		members: map[string]*member{"": {}}, calls: map[string]request{}, open: map[string]context.CancelFunc{},
	}
	var out outcome
	var err error
	if r.project, err = e.project(r.cfg); err == nil {
		out, err = r.carryOut(ctx, o)
	}
	if err != nil {
		if _, out.Limited = errors.AsType[limitError](err); !out.Limited && r.cfg.Walled() {
			r.host.Note("", toolName, err.Error())
			err = r.discreet(err)
		}
		out.Error = err.Error()
	}
	return string(encode(out)), nil
}

// discreet words a failure for the CLI, or for other agents. A walled group's get no reason, which may quote the
// owner's provider, address, account or paths.
func (r *run) discreet(err error) error {
	if !r.cfg.Walled() {
		return err
	}
	if failure, ok := errors.AsType[*supervision.ModelError](err); ok && failure.Cause == supervision.Overflow {
		return errors.New("prompt is too long") // at these words, the CLI compacts its history
	}
	return errors.New("the claude engine failed, and the reason is in the task's history on the server")
}

func (r *run) carryOut(ctx context.Context, o order) (out outcome, err error) {
	program, err := locate(r.cfg)
	if err != nil {
		return out, err
	}
	if r.model, err = chooseModel(r.cfg, r.setup.Named, ""); err != nil {
		return out, err
	}
	var follows *session
	if r.setup.Follows != "" {
		follows = new(sessionOf(r.cfg, r.env, r.setup.Follows))
	}
	next, resume, err := r.session.open(ctx, o, follows)
	if err != nil {
		return out, fmt.Errorf("make Claude Code's folder: %w", err)
	}
	r.teammates = r.roster()

	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	r.exit = time.AfterFunc(math.MaxInt64, func() { r.stop(nil) })
	defer r.exit.Stop()
	stdin, input := io.Pipe()
	r.stdin = input
	g, err := r.openGate(ctx)
	if err != nil {
		return out, err
	}
	hello := controlRequest{"control_request", "initialize", initialize{
		"initialize", []string{r.setup.Prompt, r.briefing()}, r.teammates, []string{serverName}, json.RawMessage(hooks),
	}}
	opening := strings.NewReader(fmt.Sprintf("%s\n%s\n%s\n", g.token, encode(hello), encode(next)))
	events, output := io.Pipe()
	r.answering.Go(func() { r.follow(ctx, events) })
	var complaints tail
	cli := r.command(program, resume)
	cli.Input, cli.Output, cli.Errors = io.MultiReader(opening, stdin, strings.NewReader(farewell)), output, &complaints
	status, err := r.box.Run(ctx, r.env, cli)
	stopped := context.Cause(ctx)
	r.stop(nil)
	_, _ = stdin.Close(), output.Close()
	r.answering.Wait()
	g.close()

	out = outcome{Text: r.members[""].said, Turns: g.turns[""]}
	_, limited := errors.AsType[limitError](stopped)
	switch {
	case r.failure != nil || limited:
		return out, cmp.Or(r.failure, stopped)
	case err != nil && !errors.Is(err, stopped):
		return out, err
	case !r.ended || r.result == nil:
		return out, fmt.Errorf("the claude engine's program ended with status %d and no result (it needs Claude Code %s or later): %s", status, testedVersion, &complaints)
	case r.result.IsError:
		return out, errors.New(cmp.Or(strings.Join(r.result.Errors, "; "), r.result.Result, r.result.Subtype))
	}
	out.Text = r.result.Result
	return out, nil
}

// finish lets the CLI go, since its work is done or, with a failure, must not go on.
func (r *run) finish(failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.ended, r.failure = true, failure
		r.exit.Reset(exitTime)
		_ = r.stdin.Close()
	}
}

// follow acts on the CLI's events, in order, until there are no more.
func (r *run) follow(ctx context.Context, events *io.PipeReader) {
	defer events.Close()
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		switch e := decode[event](lines.Bytes()); {
		case e.Type == "control_request":
			r.answerAside(ctx, e)
		case e.Type == "control_cancel_request":
			r.withdraw(e.RequestID)
		case e.Type == "control_response" && e.Response.Error != "":
			r.finish(fmt.Errorf("the agent's settings were refused by Claude Code: %s", e.Response.Error))
		case e.Subtype == "session_state_changed" && e.State == "idle": // only now have its subagents all reported
			r.finish(nil)
		default:
			r.observe(e)
		}
	}
	if err := lines.Err(); err != nil {
		r.finish(fmt.Errorf("read Claude Code's events: %w", err))
	}
}

// answerAside lets a request wait for a person or another agent while the events go on.
func (r *run) answerAside(ctx context.Context, e event) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[e.RequestID] = cancel
	r.answering.Go(func() {
		defer r.withdraw(e.RequestID)
		answer := response{Subtype: "success", ID: e.RequestID}
		switch e.Request.Subtype {
		case "can_use_tool":
			answer.Answer = encode(r.rule(ctx, e.RequestID, e.Request))
		case "hook_callback":
			answer.Answer = json.RawMessage(askFirst)
		case "mcp_message":
			answer.Answer = r.bridge(ctx, e.RequestID, e.Request.Message)
		default:
			answer.Subtype, answer.Error = "error", "not supported"
		}
		_, _ = r.stdin.Write(append(encode(controlResponse{"control_response", answer}), '\n')) // it may have gone
	})
}

func (r *run) withdraw(request string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel := r.open[request]; cancel != nil {
		cancel()
		delete(r.open, request)
	}
}

// A tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(len(t.text)-8<<10, 0):]
	return len(p), nil
}

func (t *tail) String() string { return agent.Excerpt(strings.TrimSpace(string(t.text)), 1<<10) }
