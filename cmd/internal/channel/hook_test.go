package channel_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/gateway"
)

// webhook starts the server with a hook for the club, and returns a way to deliver to it.
func (w *world) webhook() (deliver func(id string) (status int, answer string)) {
	const secret = "the-webhooks-own-secret"
	w.env["CI_SECRET"] = secret
	w.configure("[webhooks.ci]\nsecret_env = \"CI_SECRET\"\nprompt = \"Triage this.\"\ngroup = \"club\"")
	w.start()
	web, err := gateway.Open(w.Context(), w.rt)
	w.must(err)
	w.Cleanup(web.Close)
	web.Start(w.server)
	return func(id string) (int, string) {
		request, err := http.NewRequestWithContext(w.Context(), http.MethodPost, web.URL()+"/hooks/ci", strings.NewReader(`{"build": "`+id+`"}`))
		w.must(err)
		request.Header, request.Close = http.Header{"Authorization": {"Bearer " + secret}, "Idempotency-Key": {id}}, true
		response, err := http.DefaultClient.Do(request)
		w.must(err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		w.must(err)
		return response.StatusCode, string(answer)
	}
}

func TestAWebhooksReplyReachesItsGroupsChatOnce(t *testing.T) {
	onBoth(t, func(w *world) {
		w.model.On("", mock.Func(func(r mock.Request) mock.Reply { return mock.Say("@everyone: " + r.Heard) }))
		deliver := w.webhook()
		for _, id := range []string{"build-one", "build-one", "build-two"} {
			if status, answer := deliver(id); status != http.StatusAccepted {
				w.Fatal(status, answer)
			}
			w.await(clubChat, id)
		}
		if posts := w.in(""); len(posts) != 2 || len(w.model.All()) != 2 {
			w.Errorf("%d model calls, and the posts %v", len(w.model.All()), posts)
		}
	})
}

func TestAWebhooksSenderIsNotShownTheOwnersError(t *testing.T) {
	w := newWorld(newTelegram(t))
	site := filepath.Join(w.project, "private-site")
	w.put(filepath.Join(site, "index.html"), "")
	w.open()
	w.owner("group add --project " + site + " club telegram:" + clubChat)
	w.stop()
	w.must(os.RemoveAll(site))
	if status, answer := w.webhook()("build-one"); status != http.StatusServiceUnavailable || strings.Contains(answer, "private-site") {
		t.Error(status, answer)
	}
	w.has(w.get("aetheel.log"), "private-site")
}
