package actors_test

import (
	"testing"

	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

func TestTheLatestConversationIsOneThatAPersonBegan(t *testing.T) {
	w := newWorld(t).boot()
	w.model.On("finish", script.Say("Done."))
	w.model.On("endless", script.Hang)
	begin := func(name, origin, text string) actors.Ticket {
		ticket, err := w.Send(w.ctx, actors.Prompt{Conversation: name, Origin: origin, Text: text})
		w.must(err)
		return ticket
	}
	latestIs := func(want string) {
		t.Helper()
		name, err := w.Latest(w.ctx)
		w.must(err)
		shown, err := w.Inspect(w.ctx, "")
		w.must(err)
		resumed, err := w.Resume(w.ctx, "", actors.Choices{})
		w.must(err)
		if name != want || shown.Conversation.Name != want || resumed.Conversation != want {
			t.Errorf("Latest has %s, Inspect %s and Resume %s; want %s", name, shown.Conversation.Name, resumed.Conversation, want)
		}
	}
	w.wait(begin("hooked", persistence.OriginWebhook, "finish"))
	latestIs("hooked")
	w.wait(begin("mine", "terminal", "finish"))
	w.must(w.Idle(w.ctx, "mine"))
	begin("nightly", persistence.OriginSchedule, "endless")
	w.await("endless", 1)
	latestIs("mine")
	if cancelled, err := w.Cancel(w.ctx, ""); cancelled != "nightly" || err != nil {
		t.Errorf("cancelled %q: %v", cancelled, err)
	}
}
