package gateway

import (
	"context"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

const (
	// peekEvery paces the draft and the tree of a conversation that a server is running.
	peekEvery = 100 * time.Millisecond
	// inspectEvery paces the tree of one that a terminal is running, or that is between nodes.
	inspectEvery = 2 * time.Second
)

// watch sends a conversation's events, and what no event holds: the draft, and each task's present state.
func (s *socket) watch(ctx context.Context, conversation string, after int64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	news := make(chan struct{}, 1)
	var both sync.WaitGroup
	both.Go(func() { s.mirror(ctx, conversation, news) })
	both.Go(func() {
		for e, err := range s.server.Events(ctx, conversation, after) {
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				s.log.Warn("event stream ended", "error", err)
				s.end() // the client connects again
				return
			}
			s.write(frame{Type: "event", Conversation: conversation, Event: &e, HTML: render(spoken(e))})
			select {
			case news <- struct{}{}:
			default:
			}
		}
	})
	return func() { cancel(); both.Wait() }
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

// mirror sends snapshots and drafts as they change. It does nothing while the conversation is idle.
func (s *socket) mirror(ctx context.Context, conversation string, news <-chan struct{}) {
	var sent actors.Snapshot
	var draft string
	for first := true; first || pause(ctx, peekEvery); first = false {
		var now actors.Snapshot
		var live bool
		if !first {
			now, live = s.server.Peek(ctx, conversation)
		}
		var err error
		if !live {
			now, err = s.rt.Inspect(ctx, conversation)
		}
		if now.Draft != draft {
			draft = now.Draft
			s.write(frame{Type: "draft", Conversation: conversation, HTML: render(draft)})
		}
		if now = outline(now); err == nil && now.Conversation.Name == conversation && !reflect.DeepEqual(now, sent) {
			sent = now
			s.write(frame{Type: "snapshot", Conversation: conversation, Snapshot: &now, Partial: live})
		}
		if live || first {
			continue
		}
		var again <-chan time.Time
		if now.Conversation.State == actors.Running {
			again = time.After(inspectEvery)
		}
		select {
		case <-news:
		case <-again:
		case <-ctx.Done():
		}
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
