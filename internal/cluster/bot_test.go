//go:build linux

package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
)

// A bot is as much of Telegram as one private chat needs. Each node reaches it under a path of its own.
type bot struct {
	testing.TB
	mu sync.Mutex
	// updates are numbered from 1, and those up to confirmed are not given again.
	updates   []json.RawMessage
	confirmed int
	written   chan struct{}
	// polling is the node that has polled last, and open counts its polls.
	polling string
	open    int
	replies []string
}

func (b *bot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, result := strings.Split(r.URL.Path, "/"), []byte("true")
	switch node, method := path[1], path[3]; method {
	case "getMe":
		result = []byte(`{"id": 1, "is_bot": true, "username": "team_bot"}`)
	case "getUpdates":
		result, _ = json.Marshal(b.poll(node, r))
	case "sendMessage":
		b.mu.Lock()
		b.replies, result = append(b.replies, r.FormValue("text")), []byte(`{"message_id": 1}`)
		b.mu.Unlock()
	}
	fmt.Fprintf(w, `{"ok": true, "result": %s}`, result)
}

func (b *bot) poll(node string, r *http.Request) []json.RawMessage {
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open > 0 && b.polling != node {
		b.Errorf("%s polls while %s does", node, b.polling)
	}
	b.polling, b.confirmed = node, max(b.confirmed, offset-1)
	if written := b.written; b.confirmed == len(b.updates) {
		b.open++
		b.mu.Unlock()
		select {
		case <-written:
		case <-r.Context().Done():
		}
		b.mu.Lock()
		b.open--
	}
	return b.updates[b.confirmed:]
}

func (b *bot) write(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.updates = append(b.updates, fmt.Appendf(nil, `{"update_id": %d, "message": {"message_id": %[1]d, "date": 1, "text": %q,
		"chat": {"id": 7, "type": "private"}, "from": {"id": 7, "first_name": "owner"}}}`, len(b.updates)+1, text))
	close(b.written)
	b.written = make(chan struct{})
}

func (b *bot) look() (polling string, replies []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.polling, slices.Clone(b.replies)
}

func TestBotIsPolledByOneNodeAndMovesWhenItDies(t *testing.T) {
	t.Parallel()
	w, gate, telegram := newWorld(t), make(chan struct{}), &bot{TB: t, written: make(chan struct{})}
	server := httptest.NewServer(telegram)
	t.Cleanup(server.Close)
	w.model.On("before", aetheeltest.Reply{Text: "first", After: gate}, aetheeltest.Say("second"))
	w.run(0, "group", "add", "main", "telegram:7")
	nodes := map[string]*node{}
	for range 3 {
		n := w.newNode(w.host)
		n.prepare = func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "TELEGRAM_BOT_TOKEN=1:secret") }
		w.settings = fmt.Sprintf("[channels.telegram]\napi_url = %q\nadmins = [7]", server.URL+"/"+n.address)
		nodes[n.address] = n.launch()
	}
	for _, n := range nodes {
		n.ready()
	}
	replied := func(count int) {
		w.until("a reply", func() bool { _, replies := telegram.look(); return len(replies) >= count })
	}
	telegram.write("before")
	w.await("before", 1)
	first, _ := telegram.look()
	nodes[first].kill()
	close(gate)
	replied(1)
	telegram.write("after")
	replied(2)
	w.succeed()
	requests := column[int](w, `SELECT count(*)::int FROM events WHERE type = 'requested'`)[0]
	if next, replies := telegram.look(); next == first || requests != 2 || !slices.Equal(replies, []string{"first", "second"}) {
		t.Errorf("%s polled, and then %s; %d requests got the replies %q", first, next, requests, replies)
	}
}
