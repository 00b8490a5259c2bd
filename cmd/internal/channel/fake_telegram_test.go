package channel_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

type object = map[string]any

// The bots' tokens are their ids and this.
const telegramSecret = "telegram-secret"

// fakeTelegram is the Bot API, with its documented limits. Bot 1 is the main one, and 2 and 3 are spare.
type fakeTelegram struct {
	*board
	updates  []object
	last     object
	next     int
	names    map[string]string
	renames  int
	migrated map[string]string
	// outside is a chat that the spare bots have not been added to.
	outside string
}

func newTelegram(t *testing.T) *fakeTelegram {
	f := &fakeTelegram{names: map[string]string{}, migrated: map[string]string{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{token}/{method}", f.call)
	routes.HandleFunc("GET /file/bot1:"+telegramSecret+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		f.do(func() { _, _ = w.Write(f.files[r.PathValue("id")]) })
	})
	f.board = newBoard(t, "telegram", routes)
	return f
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (f *fakeTelegram) call(w http.ResponseWriter, r *http.Request) {
	var result any = true
	reply := object{"ok": true}
	fail := func(status int, why string, parameters object) {
		w.WriteHeader(status)
		reply = object{"ok": false, "error_code": status, "description": why, "parameters": parameters}
	}
	id, secret, _ := strings.Cut(strings.TrimPrefix(r.PathValue("token"), "bot"), ":")
	switch method := r.PathValue("method"); {
	case secret != telegramSecret:
		fail(http.StatusUnauthorized, "Unauthorized", nil)
	case method == "getMe":
		result = object{"id": number(id), "is_bot": true, "username": "team" + id + "_bot"}
	case method == "getUpdates":
		result = f.poll(r)
	case method == "sendMessage":
		result = object{"message_id": 1}
		f.send(r, id, fail)
	case method == "sendChatAction":
		f.do(func() { f.typing[r.FormValue("chat_id")]++ })
	case method == "setMyName":
		f.do(func() { f.names[id], f.renames = r.FormValue("name"), f.renames+1 })
	case method == "getFile":
		result = object{"file_path": r.FormValue("file_id")}
	case method == "answerCallbackQuery":
		f.do(func() { f.answers[r.FormValue("callback_query_id")] = r.FormValue("text") })
	case method == "editMessageReplyMarkup":
	default:
		f.Errorf("unexpected method %s", method)
	}
	reply["result"] = result
	_ = json.NewEncoder(w).Encode(reply)
}

func (f *fakeTelegram) poll(r *http.Request) (batch []object) {
	offset := number(r.FormValue("offset"))
	confirmed := func(u object) bool { return u["update_id"].(int) < offset }
	f.do(func() { f.updates = slices.DeleteFunc(f.updates, confirmed) })
	f.wait(r.Context().Done(), func() bool {
		batch = slices.DeleteFunc(slices.Clone(f.updates), confirmed)
		return len(batch) > 0
	})
	return batch[:min(len(batch), 100)]
}

type entity struct {
	Type           string
	Offset, Length int
}

var notifies = regexp.MustCompile(`\B@\w{3,}`)

func (f *fakeTelegram) send(r *http.Request, bot string, fail func(int, string, object)) {
	p := shown{chat: r.FormValue("chat_id"), thread: r.FormValue("message_thread_id"), text: r.FormValue("text"), buttons: map[string]string{}}
	var entities []entity
	var markup struct {
		Rows [][]map[string]string `json:"inline_keyboard"`
	}
	_ = json.Unmarshal([]byte(r.FormValue("entities")), &entities)
	_ = json.Unmarshal([]byte(r.FormValue("reply_markup")), &markup)
	for _, button := range slices.Concat(markup.Rows...) {
		if p.buttons[button["text"]] = button["callback_data"]; len(button["callback_data"]) > 64 {
			f.Errorf("a button has too much data: %v", button)
		}
	}
	if units(p.text) > 4096 || len(p.text) > 32<<10 || strings.TrimSpace(p.text) == "" || !utf8.ValidString(p.text) || len(entities) > 100 {
		f.Errorf("a message of %d units and %d entities is not valid", units(p.text), len(entities))
	}
	if !strings.Contains(r.FormValue("link_preview_options"), `"is_disabled":true`) {
		f.Error("a message has link previews")
	}
	prose := utf16.Encode([]rune(p.text))
	for _, e := range entities {
		if e.Length <= 0 || e.Offset+e.Length > len(prose) || prose[e.Offset]&0xfc00 == 0xdc00 || strings.HasPrefix(e.Type, "text_") {
			f.Errorf("the entity %v is not valid in %q", e, p.text)
		} else if e.Type == "code" || e.Type == "pre" {
			copy(prose[e.Offset:], slices.Repeat([]uint16{' '}, e.Length))
		}
	}
	if name := notifies.FindString(string(utf16.Decode(prose))); name != "" {
		f.Errorf("a message mentions %s", name)
	}
	var moved, outside string
	f.do(func() {
		p.speaker, p.styled, moved, outside = f.names[bot], entities != nil, f.migrated[p.chat], f.outside
	})
	if moved != "" {
		fail(http.StatusBadRequest, "Bad Request: group chat was upgraded to a supergroup chat", object{"migrate_to_chat_id": number(moved)})
	} else if bot != "1" && p.chat == outside {
		fail(http.StatusBadRequest, "Bad Request: chat not found", nil)
	} else if status := f.take(p); status == http.StatusTooManyRequests {
		fail(status, "Too Many Requests: retry after 1", object{"retry_after": 1})
	} else if status != http.StatusOK {
		fail(status, map[bool]string{true: "Bad Request: can't parse entities"}[status == http.StatusBadRequest]+" at "+r.URL.Path, nil)
	}
}

func telegramChat(chat, thread string) object {
	kind := map[bool]string{true: "private", false: "supergroup"}[private(chat)]
	return object{"date": 1, "chat": object{"id": number(chat), "type": kind}, "is_topic_message": thread != "", "message_thread_id": number(thread)}
}

func telegramUser(id string) object { return object{"id": number(id), "first_name": "user" + id} }

func (f *fakeTelegram) push(kind string, value object) {
	f.do(func() {
		f.next++
		if _, numbered := value["message_id"]; !numbered {
			value["message_id"] = f.next
		}
		f.last = value
		f.updates = append(f.updates, object{"update_id": f.next, kind: value})
	})
}

func (f *fakeTelegram) message(n note) object {
	m := telegramChat(n.chat, n.thread)
	m["from"], m["text"] = telegramUser(n.from), cmp.Or(n.text, n.forwarded)
	if n.mention {
		m["text"], m["entities"] = "@team1_bot "+n.text, []entity{{"mention", 0, len("@team1_bot")}}
	}
	if n.forwarded != "" {
		m["forward_origin"] = object{"type": "hidden_user", "date": 1, "sender_user_name": "someone"}
	}
	if n.quoted != "" {
		m["reply_to_message"] = object{"text": n.quoted, "from": telegramUser(stranger)}
	}
	if n.file != nil {
		id := fmt.Sprint("file", len(n.file))
		f.do(func() { f.files[id] = n.file })
		file := object{"file_id": id, "file_size": len(n.file)}
		if m["caption"], m["text"] = m["text"], ""; http.DetectContentType(n.file) == "image/png" {
			m["photo"] = []object{{"file_id": "thumbnail"}, file}
		} else {
			m["document"] = file
		}
	}
	return m
}

func (f *fakeTelegram) write(n note) { f.push("message", f.message(n)) }

func (f *fakeTelegram) repeat() { f.push("message", f.last) }

func (f *fakeTelegram) press(who string, on shown, label string) string {
	f.Helper()
	id := fmt.Sprint("press", f.next)
	f.push("callback_query", object{"id": id, "from": telegramUser(who), "message": telegramChat(on.chat, on.thread), "data": on.buttons[label]})
	return f.answerTo(id)
}
