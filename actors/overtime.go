package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
)

// maxOvertime bounds the time that a task has for its report, which is a quarter of its own.
const maxOvertime = 2 * time.Minute

// expire deals with a task whose clock has run out. One whose model has been answering has its tools stopped, and a
// little more time in which to report. It is called under the lock.
func (c *conversation) expire(t *task) {
	limit := t.profile.Timeout.Duration()
	canReport := t.profile.Engine == nativeEngine && t.ran > 0 && t.trouble == ""
	if canReport && t.overtime.CompareAndSwap(false, true) {
		t.clock.Extend(min(limit/4, maxOvertime))
		for stop := range t.running {
			(*stop)(errOutOfTime)
		}
		return
	}
	why := agent.OutOfTime(limit)
	if t.trouble != "" {
		why += fmt.Sprintf("; it was waiting for its model: %v", t.trouble)
	}
	c.finish(t, agent.Finish{Status: agent.TimedOut, Error: why})
}

// untilOvertime returns a context for one tool call, which ends when the task's time is up.
func (w *worker) untilOvertime(ctx context.Context) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	_ = w.c.locked(func() { put(&w.t.running, &stop, true) })
	if w.t.overtime.Load() {
		stop(errOutOfTime)
	}
	return ctx, func() {
		stop(nil)
		_ = w.c.locked(func() { delete(w.t.running, &stop) })
	}
}
