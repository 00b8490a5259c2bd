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
		tool := kit.find(call.Name)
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
			start(func(ctx context.Context) error { return w.call(ctx, kit, call) })
		}
		w.next = call.Number + 1
	}
	if len(verbs) > 0 {
		start(func(ctx context.Context) error { return w.runVerbs(ctx, kit, verbs) })
	}
}

func refusal(call agent.Call, err error, remark string) agent.Returned {
	return agent.Returned{Call: call.Number, Text: withRemark(err.Error(), remark), Failed: true}
}

// call runs one tool and records its outcome. One with side effects records its intent first, so that it is never
// run twice.
func (w *worker) call(ctx context.Context, kit *kit, call agent.Call) error {
	if call.Began {
		return w.record(agent.Returned{Call: call.Number, Text: agent.Unknown, Failed: true})
	}
	env, files := w.env(ctx, kit), &watchedFiles{Files: w.t.fork}
	a, err := w.admit(ctx, kit, call, env)
	if err != nil {
		return w.record(refusal(call, err, a.remark))
	}
	if call.Number >= 0 { // a host's own tool is in flight already
		done, err := w.engage(ctx)
		if err != nil {
			return err
		}
		defer done()
	}
	tool := a.tool
	env.Allowed = w.allowedCalls(kit, tool, env)
	switch {
	case !tool.Repeatable:
		env.Files, err = files, w.commit(func() { w.c.add(w.t, agent.Began{Call: call.Number}) })
	case tool.private:
		env.Files, err = files, w.grounded()
	}
	if err != nil {
		return err
	}
	if kit.Engine == nativeEngine {
		var release func()
		ctx, release = w.untilOvertime(ctx)
		defer release()
	}
	out := tool.within(ctx, env, a.args)
	if files.mounted.Load() {
		out.Text = withRemark(out.Text, w.aftermath(!tool.private))
	}
	out.Text, out.Log = withRemark(out.Text, a.remark), tool.Log
	out.Call, out.Outside, out.Wrote = call.Number, tool.Outside, files.wrote.Load()
	return w.record(out)
}

// grounded returns once the task's start, and what it has read, are on disk. A kind's own tool may have effects, though
// it can be repeated. Of many tasks that started together, only the first has to wait.
func (w *worker) grounded() error {
	var cause int64
	if _ = w.c.locked(func() { cause = max(w.t.first, w.t.read+1) }); cause <= w.c.onDisk.Load() {
		return w.c.vital(w.c.log.Check())
	}
	return w.commit(func() {})
}

// within runs the tool under its deadline.
func (t *Tool) within(ctx context.Context, env Env, args json.RawMessage) agent.Returned {
	timeout := cmp.Or(t.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, err := outlast(ctx, env.Host.w.c.rt.crew.Schedule, func() (out agent.Returned, err error) {
		defer env.Host.dismiss()
		env.Show = func(image agent.Image) { out.Images = append(out.Images, image) }
		out.Text, err = t.Run(ctx, env, args)
		return out, err
	})
	if err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
		err = fmt.Errorf("%s was stopped, as %w\n%w", t.Name, errOutOfTime, err)
	} else if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%s timed out after %v: %w", t.Name, timeout, err)
	}
	if out.Failed = err != nil; out.Failed {
		out.Text = strings.TrimSpace(err.Error() + "\n" + out.Text)
	}
	if len(out.Text) > maxResult {
		out.Text = out.Text[:maxResult] + "\n[The rest was dropped: a result is limited to 4 MiB.]"
	}
	out.Text = strings.ToValidUTF8(out.Text, "\uFFFD")
	return out
}

// outlast runs code that may be anyone's, and returns soon after ctx ends even if that does not. Its panic is the caller's.
func outlast[T any](ctx context.Context, start func(func()), run func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
		crash *crash
	}
	done := make(chan outcome, 1)
	start(func() {
		out := outcome{err: errNoOutcome}
		defer func() {
			if value := recover(); value != nil {
				out.crash = new(caught(value))
			}
			done <- out
		}()
		out.value, out.err = run()
	})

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
	return out.value, out.err
}

var errNoOutcome = errors.New("it ended without a result")

func (w *worker) env(ctx context.Context, kit *kit) Env {
	c := w.c
	env := Env{
		Agent: kit.Agent, Task: w.t.Task, Conversation: c.log.Name, Origin: c.log.Origin, Group: c.log.Group, Address: c.log.Address,
		Project: c.log.Project, Files: w.t.fork, Sandbox: kit.Sandbox, Host: &Host{w: w, kit: kit}, Handle: c.handles(ctx),
		Room: w.resultRoom(kit), Found: w.recordFound,
	}
	if w.t.isLead() {
		env.Task = c.leadFork()
	}
	_ = c.locked(func() { env.Tainted = w.t.request.tainted })
	return env
}

// watchedFiles notices a write, after which the fork must not go missing.
type watchedFiles struct {
	Files
	wrote atomic.Bool
	// mounted says that a command which could write has ended.
	mounted atomic.Bool
}

func (f *watchedFiles) Write(ctx context.Context, name string, content []byte) error {
	err := f.Files.Write(ctx, name, content)
	f.wrote.CompareAndSwap(false, err == nil)
	return err
}

func (f *watchedFiles) Mount(ctx context.Context, overlay bool, run func(Mount) error) error {
	defer func() { f.mounted.Store(f.wrote.Load()) }()
	return f.Files.Mount(ctx, overlay, func(m Mount) error {
		f.wrote.CompareAndSwap(false, !m.ReadOnly)
		return run(m)
	})
}
