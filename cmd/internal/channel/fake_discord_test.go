package channel_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

const (
	discordSecret = "discord-secret"
	hookSecret    = "hook-secret"
	discordBot    = "900"
)

// fakeDiscord is the gateway and the REST API, with their documented limits. Like the real one, it replays nothing.
type fakeDiscord struct {
	*board
	conn    *websocket.Conn
	logins  int
	latest  int
	history map[string][]object // by channel
	last    object
	parents map[string]string // by thread
	hooks   map[string]string // channels, by id
	// closeCode, unless 0, refuses logins. hookless is a channel where the bot may not manage webhooks, and lost
	// one whose history is out of order.
	closeCode      int
	hookless, lost string
	// A request for the history of a slow channel hangs while it is that, and is counted meanwhile.
	slow    map[string]bool
	reading int
}

func newDiscord(t *testing.T) *fakeDiscord {
	f := &fakeDiscord{history: map[string][]object{}, parents: map[string]string{}, hooks: map[string]string{}}
	routes := http.NewServeMux()
	handle := func(pattern string, handler func(r *http.Request, id string) (int, any)) {
		routes.HandleFunc(strings.Replace(pattern, " ", " /api/v9/", 1), func(w http.ResponseWriter, r *http.Request) {
			status, body := http.StatusUnauthorized, any(nil)
			if r.Header.Get("Authorization") == "Bot "+discordSecret {
				status, body = handler(r, r.PathValue("id"))
			}
			if status != http.StatusOK {
				body = object{"message": "refused at " + r.URL.Path, "retry_after": 1.0}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	locked := func(pattern string, handler func(r *http.Request, id string) (int, any)) {
		handle(pattern, func(r *http.Request, id string) (status int, body any) {
			f.do(func() { status, body = handler(r, id) })
			return status, body
		})
	}
	locked("GET users/@me", func(*http.Request, string) (int, any) { return 200, object{"id": discordBot} })
	locked("GET gateway", func(*http.Request, string) (int, any) { return 200, object{"url": "ws" + f.url[4:] + "/gateway"} })
	locked("GET channels/{id}", func(_ *http.Request, id string) (int, any) { return 200, f.channel(id) })
	locked("POST channels/{id}/typing", func(_ *http.Request, id string) (int, any) { f.typing[id]++; return 200, nil })
	handle("GET channels/{id}/messages", func(r *http.Request, id string) (status int, body any) {
		f.do(func() { f.reading++ })
		f.wait(r.Context().Done(), func() bool { return !f.slow[id] })
		f.do(func() { status, body = f.page(r, id); f.reading-- })
		return status, body
	})
	locked("GET guilds/1/threads/active", f.threads)
	locked("GET channels/{id}/webhooks", f.webhooks)
	locked("POST channels/{id}/webhooks", f.webhooks)
	locked("POST interactions/{id}/press-secret/callback", f.respond)
	handle("POST channels/{id}/messages", func(r *http.Request, id string) (int, any) { return f.send(r, id), object{} })
	handle("POST webhooks/{id}/"+hookSecret, f.execute)
	routes.HandleFunc("GET /gateway/", f.gateway)
	routes.HandleFunc("GET /files/{id}", func(w http.ResponseWriter, r *http.Request) {
		f.do(func() { _, _ = w.Write(f.files[r.PathValue("id")]) })
	})
	f.board = newBoard(t, "discord", routes)
	return f
}

func (f *fakeDiscord) channel(id string) object {
	if parent := f.parents[id]; parent != "" {
		return object{"id": id, "type": 11, "guild_id": "1", "parent_id": parent, "last_message_id": f.history[id][len(f.history[id])-1]["id"]}
	} else if private(id) {
		return object{"id": id, "type": 1}
	}
	return object{"id": id, "type": 0, "guild_id": "1"}
}

func (f *fakeDiscord) threads(*http.Request, string) (int, any) {
	var threads []object
	for id := range f.parents {
		threads = append(threads, f.channel(id))
	}
	return 200, object{"threads": threads}
}

// page gives the oldest messages after an id, the newest of them first.
func (f *fakeDiscord) page(r *http.Request, id string) (int, any) {
	page := slices.DeleteFunc(slices.Clone(f.history[id]), func(m object) bool { return number(m["id"].(string)) <= number(r.FormValue("after")) })
	limit := number(r.FormValue("limit"))
	if limit > 100 || id == f.lost {
		return http.StatusInternalServerError, nil
	}
	page = page[:min(len(page), limit)]
	slices.Reverse(page)
	return 200, page
}

func (f *fakeDiscord) webhooks(r *http.Request, channel string) (int, any) {
	if channel == f.hookless {
		return http.StatusForbidden, nil
	}
	describe := func(id string) object { return object{"id": id, "token": hookSecret, "user": object{"id": discordBot}} }
	if r.Method == http.MethodPost {
		f.serial++
		f.hooks[fmt.Sprint(f.serial)] = channel
		return 200, describe(fmt.Sprint(f.serial))
	}
	hooks := []object{{"id": "1", "token": "another's", "user": object{"id": stranger}}}
	for id, in := range f.hooks {
		if in == channel {
			hooks = append(hooks, describe(id))
		}
	}
	return 200, hooks
}

func (f *fakeDiscord) execute(r *http.Request, id string) (int, any) {
	var channel string
	if f.do(func() { channel = f.hooks[id] }); channel == "" {
		return http.StatusNotFound, nil
	}
	if thread := r.URL.Query().Get("thread_id"); thread != "" {
		channel = thread
	}
	return f.send(r, channel), object{}
}

type discordPost struct {
	Content, Username, Nonce string
	Flags                    int
	Mentions                 struct{ Parse []string } `json:"allowed_mentions"`
	Components               []struct{ Components []object }
}

func (f *fakeDiscord) check(p discordPost) {
	if units(p.Content) > 2000 || strings.TrimSpace(p.Content) == "" || len(p.Nonce) > 25 || strings.Count(p.Content, "```")%2 != 0 {
		f.Errorf("a message of %d units is not valid: %.200q", units(p.Content), p.Content)
	}
	if p.Mentions.Parse == nil || len(p.Mentions.Parse) > 0 {
		f.Errorf("%q may mention people", p.Content)
	}
}

func (f *fakeDiscord) send(r *http.Request, channel string) int {
	var body discordPost
	_ = json.NewDecoder(r.Body).Decode(&body)
	if f.check(body); body.Flags&4 == 0 {
		f.Error("a message has link previews")
	}
	if strings.Contains(strings.ToLower(body.Username), "discord") {
		return http.StatusBadRequest
	}
	p := shown{chat: channel, speaker: body.Username, text: body.Content, buttons: map[string]string{}}
	for _, row := range body.Components {
		for _, button := range row.Components {
			p.buttons[button["label"].(string)] = button["custom_id"].(string)
		}
	}
	var status int
	f.do(func() {
		if parent := f.parents[channel]; parent != "" {
			p.chat, p.thread = parent, channel
		}
	})
	if status = f.take(p); status == http.StatusOK { // the bot hears itself
		f.do(func() { f.add(channel, object{"content": p.text, "author": object{"id": discordBot, "bot": true}}) })
	}
	return status
}

func (f *fakeDiscord) respond(r *http.Request, id string) (int, any) {
	var body struct{ Data discordPost }
	_ = json.NewDecoder(r.Body).Decode(&body)
	if f.check(body.Data); body.Data.Flags&64 == 0 { // not ephemeral
		body.Data.Content = ""
	}
	f.answers[id] = body.Data.Content
	return 200, nil
}

func (f *fakeDiscord) gateway(w http.ResponseWriter, r *http.Request) {
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.WriteJSON(object{"op": 10, "d": object{"heartbeat_interval": 41250}})
	for {
		var frame struct {
			Op int
			D  json.RawMessage
		}
		err := conn.ReadJSON(&frame)
		f.do(func() {
			switch {
			case err != nil && f.conn == conn:
				f.conn = nil
			case frame.Op == 1:
				_ = conn.WriteJSON(object{"op": 11})
			case frame.Op == 2 && f.closeCode != 0:
				f.logins++
				_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(f.closeCode, ""))
			case frame.Op == 2:
				var login struct{ Intents int }
				if _ = json.Unmarshal(frame.D, &login); login.Intents != 1<<9|1<<12|1<<15 {
					f.Errorf("the bot asks for the intents %b", login.Intents)
				}
				f.conn, f.logins = conn, f.logins+1
				f.dispatch("READY", object{"session_id": "1", "user": object{"id": discordBot}})
			}
		})
		if err != nil {
			return
		}
	}
}

func (f *fakeDiscord) dispatch(kind string, data object) {
	if f.serial++; f.conn != nil {
		_ = f.conn.WriteJSON(object{"op": 0, "t": kind, "s": f.serial, "d": data})
	}
}

func (f *fakeDiscord) newID() string {
	f.latest = max(f.latest, int(time.Now().UnixMilli()-1420070400000)<<22) + 1
	return fmt.Sprint(f.latest)
}

func (f *fakeDiscord) add(channel string, m object) {
	maps.Copy(m, object{"id": f.newID(), "channel_id": channel})
	f.history[channel] = append(f.history[channel], m)
	f.dispatch("MESSAGE_CREATE", m)
}

func discordUser(id string) object { return object{"id": id, "username": "user" + id} }

func (f *fakeDiscord) write(n note) {
	m := object{"author": discordUser(n.from), "content": n.text}
	if n.mention {
		m["content"], m["mentions"] = "<@"+discordBot+"> "+n.text, []object{{"id": discordBot}}
	}
	if n.forwarded != "" {
		m["message_snapshots"] = []object{{"message": object{"content": n.forwarded}}}
	}
	if n.quoted != "" {
		m["type"], m["referenced_message"] = 19, object{"id": "1", "content": n.quoted, "author": discordUser(stranger)}
	}
	f.do(func() {
		if id := fmt.Sprint("file", len(n.file)); n.file != nil {
			f.files[id], m["attachments"] = n.file, []object{{"filename": id, "url": f.url + "/files/" + id, "size": len(n.file)}}
		}
		if n.thread != "" {
			f.parents[n.thread], n.chat = n.chat, n.thread
		}
		f.last = m
		f.add(n.chat, m)
	})
}

func (f *fakeDiscord) repeat() { f.do(func() { f.dispatch("MESSAGE_CREATE", f.last) }) }

func (f *fakeDiscord) press(who string, on shown, label string) string {
	f.Helper()
	f.connected()
	var id string
	f.do(func() {
		id = f.newID()
		f.dispatch("INTERACTION_CREATE", object{
			"id": id, "type": 3, "token": "press-secret", "channel_id": cmp.Or(on.thread, on.chat), "member": object{"user": discordUser(who)},
			"message": object{"content": on.text}, "data": object{"custom_id": on.buttons[label], "component_type": 2},
		})
	})
	return f.answerTo(id)
}

func (f *fakeDiscord) connected() {
	f.Helper()
	f.until("a connection", func() bool { return f.conn != nil })
}
