package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
)

const (
	// maxParallel bounds the tools that one agent runs at once.
	maxParallel    = 16
	defaultTimeout = 2 * time.Minute
	// maxResult bounds what the journal keeps of a tool's result.
	maxResult = 4 << 20
)

// runCalls starts calls in the order that they were made. Those with no side effects run together; any other waits
// for the ones before it, and holds back the ones after.
func (w *worker) runCalls() {
	kit := w.kit
	var verbs []agent.Call
	start := func(work func(context.Context) error) {
		w.calling++
		w.start(work, func() { w.calling, w.exclusive = w.calling-1, false })
	}
	for call := w.state.Numbered(w.next); call != nil; call = w.state.Numbered(w.next) {
		tool := kit.tools[call.Name]
		isVerb := tool != nil && tool.verb != nil
		alone := tool != nil && !isVerb && !tool.Repeatable
		if busy := w.calling > 0 || len(verbs) > 0; !call.Done && (w.exclusive || alone && busy || w.calling >= maxParallel) {
			break
		}
		switch call := *call; {
		case call.Done || call.Waiting:
		case isVerb:
			verbs = append(verbs, call)
		default:
			w.exclusive = alone
			start(func(ctx context.Context) error { return w.record(w.call(ctx, kit, call)) })
		}
		w.next = call.Number + 1
	}
	if len(verbs) > 0 {
		start(func(ctx context.Context) error { return w.runVerbs(ctx, kit, verbs) })
	}
}

func refusal(call agent.Call, err error) agent.Returned {
	return agent.Returned{Call: call.Number, Text: err.Error(), Failed: true}
}

// admit returns a call's arguments, or why it may not run.
func (w *worker) admit(ctx context.Context, kit *kit, call agent.Call, env Env) (json.RawMessage, error) {
	tool := kit.tools[call.Name]
	if tool == nil {
		return nil, kit.lacks(call.Name)
	}
	args := cmp.Or(strings.TrimSpace(call.Args), "{}")
	if args[0] != '{' || !json.Valid([]byte(args)) {
		return nil, errors.New("the arguments are not a JSON object: make the call again")
	}
	return json.RawMessage(args), w.permit(ctx, kit, tool, call, env)
}

// call runs one tool. One with side effects records its intent first, so that it is never run twice.
func (w *worker) call(ctx context.Context, kit *kit, call agent.Call) agent.Returned {
	if call.Began {
		return agent.Returned{Call: call.Number, Text: agent.Unknown, Failed: true}
	}
	env := w.env(ctx, kit)
	args, err := w.admit(ctx, kit, call, env)
	if err != nil {
		return refusal(call, err)
	}
	tool, files := kit.tools[call.Name], &watchedFiles{Files: env.Files}
	if !tool.Repeatable {
		if err := w.commit(func() { w.c.add(w.t, agent.Began{Call: call.Number}) }); err != nil {
			return refusal(call, err)
		}
		env.Files = files
	}
	text, err := tool.within(ctx, env, args)
	if err != nil {
		text = strings.TrimSpace(err.Error() + "\n" + text)
	}
	if len(text) > maxResult {
		text = text[:maxResult] + "\n[The rest was dropped: a result is limited to 4 MiB.]"
	}
	return agent.Returned{
		Call: call.Number, Text: strings.ToValidUTF8(text, "\uFFFD"), Failed: err != nil, Outside: tool.Outside, Wrote: files.wrote.Load(),
	}
}

// within runs the tool under its deadline, and returns even if the tool does not.
func (t *Tool) within(ctx context.Context, env Env, args json.RawMessage) (string, error) {
	timeout := cmp.Or(t.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type outcome struct {
		text  string
		err   error
		crash *crash
	}
	done := make(chan outcome, 1)
	go func() {
		out := outcome{err: errors.New("the tool ended without a result")}
		defer func() {
			if value := recover(); value != nil {
				out.crash = new(caught(value))
			}
			done <- out
		}()
		out.text, out.err = t.Run(ctx, env, args)
	}()

	var out outcome
	select {
	case out = <-done:
	case <-ctx.Done():
		select {
		case out = <-done:
		case <-time.After(grace):
			out.err = errors.New("it did not stop, so its outcome is unknown")
		}
	}
	if out.crash != nil {
		panic(*out.crash)
	}
	if out.err != nil && ctx.Err() != nil {
		out.err = fmt.Errorf("%s timed out after %v: %w", t.Name, timeout, out.err)
	}
	return out.text, out.err
}

func (w *worker) env(ctx context.Context, kit *kit) Env {
	c := w.c
	env := Env{
		Agent: kit.Agent, Project: c.log.Project, Files: w.t.fork, Sandbox: kit.Sandbox,
		Handle: c.handles(ctx),
	}
	_ = c.locked(func() { env.Tainted = w.t.request.tainted })
	return env
}

// watchedFiles notices a write, after which the fork must not go missing.
type watchedFiles struct {
	Files
	wrote atomic.Bool
}

func (f *watchedFiles) Write(ctx context.Context, name string, content []byte) error {
	err := f.Files.Write(ctx, name, content)
	f.wrote.CompareAndSwap(false, err == nil)
	return err
}

func (f *watchedFiles) Mount(ctx context.Context, overlay bool, run func(Mount) error) error {
	return f.Files.Mount(ctx, overlay, func(m Mount) error {
		f.wrote.CompareAndSwap(false, !m.ReadOnly)
		return run(m)
	})
}
