package channel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/channel"
)

// A watched service shows its desk to the world.
type watched struct {
	channel.Service
	w *world
}

func (s watched) Listen(ctx context.Context, desk *channel.Desk) error {
	s.w.do(func() { s.w.desk = desk })
	return s.Service.Listen(ctx, desk)
}

func (w *world) watch(kind channel.Kind) channel.Kind {
	inner := kind.New
	kind.New = func(c *channel.Channel) (channel.Service, error) {
		s, err := inner(c)
		return watched{s, w}, err
	}
	return kind
}

// empties waits until no room is in memory. Nothing tells of that, so it has to look.
func (w *world) empties() {
	w.Helper()
	var desk *channel.Desk
	w.do(func() { desk = w.desk })
	for began, tick := time.Now(), time.Tick(10*time.Millisecond); desk.Rooms() > 0; <-tick {
		if time.Since(began) > patience {
			w.Fatalf("%d rooms stay in memory", desk.Rooms())
		}
	}
}

func TestIdleChatsLeaveMemoryAndForgetNothing(t *testing.T) {
	onBoth(t, func(w *world) {
		w.model.On("plan", mock.Use("Ask", mock.Args{"to": "user", "message": "Which day?"}), mock.Echo)
		w.start()
		w.has(w.ask(familyChat, member, "/new"), "fresh")
		w.empties()
		w.repeat()
		w.has(w.ask(familyChat, member, "plan"), "Which day?")
		w.empties()
		w.has(w.ask(familyChat, member, "Friday"), "SAW", "Friday")

		var want []string
		for burst := range 8 { // each meets the room as it closes
			for range burst + 1 {
				want = append(want, fmt.Sprintf("n%dx", len(want)))
				w.say(clubChat, member, "/"+want[len(want)-1])
			}
			w.await(clubChat, want[len(want)-1])
		}
		w.empties()
		if got := numbered.FindAllString(w.text(clubChat), -1); !slices.Equal(got, want) {
			w.Errorf("the replies are %v", got)
		}
		w.once(w.text(familyChat), "fresh")
	})
}

// The commit that stores the message succeeds, and its answer is lost. Telegram then gives the message again.
func TestMessageWhoseCommitLostItsAnswerIsHandled(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.open()
	var lose atomic.Bool
	w.rt.Store().AroundCommit = func(commit func() error) error {
		if err := commit(); err != nil || !lose.Swap(false) {
			return err
		}
		return errors.New("the connection was lost")
	}
	w.start()
	lose.Store(true)
	w.say(familyChat, member, "first")
	w.await(familyChat, "first")
}
