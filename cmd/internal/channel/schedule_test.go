package channel_test

import (
	"net/http"
	"testing"

	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

func TestAPausedScheduleTellsItsChatOnceAndKeepsTheReason(t *testing.T) {
	onBoth(t, func(w *world) {
		w.model.On("a reminder", mock.Fail(http.StatusBadRequest, "the owner's account is closed"))
		w.start()
		g, err := group.Find(w.Context(), w.rt, "family")
		w.must(err)
		view, err := g.Runtime(w.rt)
		w.must(err)
		job, err := schedule.Add(w.Context(), view, g.Chats[0], schedule.Plan{Prompt: "a reminder", At: "1ms", Zone: "UTC"})
		w.must(err)
		w.await(familyChat, "cron resume "+job.ID)
		w.once(w.text(familyChat), "did not finish", "is paused")
		w.ask(familyChat, member, "/cron list --json")
		w.lacks(w.text(familyChat), "account", "cancelled")
		w.has(w.get("aetheel.log"), "account is closed")
	})
}
