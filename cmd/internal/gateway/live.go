package gateway

import (
	"context"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/supervision"
)

const (
	// peekEvery paces the draft and the tree of a conversation that a server is running.
	peekEvery = 100 * time.Millisecond
	// inspectEvery paces the tree of one that a terminal is running, or that is between nodes.
	inspectEvery = 2 * time.Second
)

// A watch sends a conversation's events, and what no event holds: the draft, and each task's present state.
type watch struct {
	*socket
	wish
	// news tells of an event later than inspected, the last that a snapshot from the journal had.
	news      chan struct{}
	inspected atomic.Int64
}

func (s *socket) watch(ctx context.Context, wanted wish) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	w := &watch{socket: s, wish: wanted, news: make(chan struct{}, 1)}
	var both sync.WaitGroup
	both.Go(func() { w.mirror(ctx) })
	both.Go(func() { w.relay(ctx) })
	return func() { cancel(); both.Wait() }
}

func (w *watch) relay(ctx context.Context) {
	after := int64(w.After)
	if record, err := w.rt.Store().Find(ctx, w.Conversation); err == nil && w.Last > 0 && record.Head-int64(w.Last) > after {
		after = record.Head - int64(w.Last)
		w.answer(w.wish, frame{Type: "skipped"})
	}
	for e, err := range w.server.Events(ctx, w.Conversation, after) {
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			w.log.Warn("event stream ended", "error", err)
			w.end() // the client connects again
			return
		}
		w.answer(w.wish, frame{Type: "event", Event: &e, HTML: render(spoken(e))})
		if e.Seq > w.inspected.Load() {
			wake(w.news)
		}
	}
}

// spoken is the Markdown that an event has for the user.
func spoken(e actors.Event) string {
	switch d := e.Data.(type) {
	case agent.Say:
		return d.Text
	case actors.Message:
		return d.Text
	case actors.Result:
		if d.Chore { // no reply has said it
			return d.Text
		}
	}
	return ""
}

// mirror sends snapshots and drafts as they change. The first snapshot is whole. It does nothing while the
// conversation is idle.
func (w *watch) mirror(ctx context.Context) {
	var sent actors.Snapshot
	var draft string
	for first := true; first || supervision.Sleep(ctx, peekEvery); first = false {
		var now actors.Snapshot
		var live bool
		if !first {
			now, live = w.server.Peek(ctx, w.Conversation)
		}
		if !live {
			now, _ = w.rt.Inspect(ctx, w.Conversation) // one that does not exist yet will have news
			w.inspected.Store(now.Conversation.Head)
		}
		if now.Draft != draft {
			draft = now.Draft
			w.answer(w.wish, frame{Type: "draft", HTML: render(draft)})
		}
		if now = outline(now); now.Conversation.Name == w.Conversation && !reflect.DeepEqual(now, sent) {
			sent = now
			w.answer(w.wish, frame{Type: "snapshot", Snapshot: &now, Partial: live})
		}
		if state := now.Conversation.State; !live && (!first || state != actors.Running) {
			w.rest(ctx, state)
		}
	}
}

func (w *watch) rest(ctx context.Context, state string) {
	var again <-chan time.Time
	if state == actors.Running || state == actors.Stopped { // either can change with no event
		again = time.After(inspectEvery)
	}
	select {
	case <-w.news:
	case <-again:
	case <-ctx.Done():
	}
}

// outline leaves out of a snapshot what is long, or changes all the time.
func outline(s actors.Snapshot) actors.Snapshot {
	s.Draft, s.Tasks, s.Questions = "", orEmpty(s.Tasks), orEmpty(s.Questions)
	for i := range s.Tasks {
		t := &s.Tasks[i]
		t.Text, t.Result, t.Seconds = show.Gist(t.Text, 160), "", math.Floor(t.Seconds)
	}
	return s
}
