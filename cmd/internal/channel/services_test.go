package channel_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	mock "github.com/aetheel/aetheel/aetheeltest"
)

// speaks has an agent say something new in a chat, and checks under whose name that shows.
func (w *world) speaks(chat, agent, speaker string) {
	w.Helper()
	task := fmt.Sprint("line", len(w.in("")), ".")
	w.say(chat, member, "@"+agent+" "+task)
	p := w.await(chat, "heard "+task)
	if prefixed := strings.HasPrefix(strings.TrimLeft(p.text, "*"), agent); p.speaker != speaker || prefixed != (speaker == "") {
		w.Errorf("%s said %q as %q", agent, p.text, p.speaker)
	}
}

func TestTelegramAgentsKeepTheirBots(t *testing.T) {
	f := newTelegram(t)
	w := newWorld(f)
	f.outside = familyChat
	w.configure(`pool_token_envs = ["SPARE"]`)
	w.agent("poet")
	w.agent("critic")
	w.put("workspace/groups/club/.aetheel/agents/insider.md", "You are the club's own.")
	w.start()
	w.speaks(clubChat, "insider", "")
	w.speaks(clubChat, "poet", "poet")
	w.speaks(clubChat, "critic", "")
	w.speaks(familyChat, "poet", "")
	w.restart()
	w.speaks(clubChat, "critic", "")
	w.speaks(clubChat, "poet", "poet")
	w.until("one renaming", func() bool { return f.renames == 1 })
	w.owner("team remove poet")
	w.speaks(clubChat, "critic", "critic")
}

func TestTelegramAgentKeepsItsBotAfterARefusedMessage(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.refuse = func(p shown) int {
		return map[bool]int{true: http.StatusBadRequest}[strings.Contains(p.text, "banned")]
	}
	w.configure(`pool_token_envs = ["SPARE"]`)
	w.agent("poet")
	w.start()
	w.has(w.ask(clubChat, member, "@poet banned"), "has refused a message")
	w.speaks(clubChat, "poet", "poet")
	w.lacks(w.told(), "cannot post")
}

func TestTelegramResendsPlainText(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.refuse = func(p shown) int { return map[bool]int{true: http.StatusBadRequest}[p.styled] }
	w.start()
	if got := w.ask(familyChat, member, "**bold** for @someone"); got != "heard bold for ＠someone" {
		t.Errorf("got %q", got)
	}
}

func TestTelegramCommandsInGroups(t *testing.T) {
	f := newTelegram(t)
	w := newWorld(f)
	w.start()
	write := func(text string, e entity) {
		m := f.message(note{chat: clubChat, from: admin, text: text})
		m["entities"] = []entity{e}
		f.push("message", m)
	}
	write("/new@other_bot", entity{"bot_command", 0, 14})
	write("/new", entity{"blockquote", 0, 4})
	write("/team@team1_bot status", entity{"bot_command", 0, 15})
	w.await(clubChat, "No agent is working")
	write("😀 ask @team1_bot", entity{"mention", 7, 10})
	w.await(clubChat, "heard 😀 ask @team1_bot")
	w.lacks(w.text(""), "fresh")
	w.has(w.ask(familyChat, member, "/start"), "/delegate")
}

func TestTelegramFollowsAMigration(t *testing.T) {
	f := newTelegram(t)
	w := newWorld(f)
	release := make(chan struct{})
	w.model.On("slowly", mock.Reply{Text: "At last.", After: release}, mock.Say("Still here."))
	w.start()
	w.say(clubChat, member, "slowly")
	w.must(w.model.Await(w.Context(), "slowly", 1))
	w.do(func() { f.migrated[clubChat] = "-1001" })
	close(release)
	w.await("-1001", "At last.")

	again := f.message(note{chat: "-1001", from: member, text: "and now?", mention: true})
	again["message_id"] = 1 // as the first message had
	f.push("message", again)
	w.await("-1001", "Still here.")

	moved := telegramChat("-1002", "")
	moved["migrate_from_chat_id"] = number(familyChat)
	f.push("message", moved)
	w.has(w.ask("-1002", member, "moved"), "heard moved")
	w.has(w.owner("group list"), "telegram:-1001", "telegram:-1002")
}

func TestDiscordAgentsSpeakThroughAWebhook(t *testing.T) {
	f := newDiscord(t)
	w := newWorld(f)
	f.hookless = "602"
	w.agent("poet")
	w.agent("discord-fan")
	w.start()
	w.owner("group add club discord:602")
	w.speaks(clubChat, "poet", "poet")
	w.speaks(clubChat, "discord-fan", "")
	w.speaks(familyChat, "poet", "")
	w.speaks("602", "poet", "")
	w.restart()
	w.write(note{chat: clubChat, thread: "650", from: member, text: "@poet in a thread", mention: true})
	if p := w.await(clubChat, "heard in a thread"); p.speaker != "poet" || p.thread != "650" {
		t.Errorf("got %+v", p)
	}
	w.until("one webhook", func() bool { return len(f.hooks) == 1 })
	w.do(func() { clear(f.hooks) })
	w.speaks(clubChat, "poet", "")
	w.speaks(clubChat, "poet", "poet")

	w.do(func() { w.refuse = func(shown) int { return http.StatusInternalServerError } })
	w.say(clubChat, member, "@poet during an outage")
	w.until("two tries", func() bool { return w.refused > 1 })
	w.has(w.get("aetheel.log"), "/webhooks/", "***")
}

func TestDiscordFetchesWhatADroppedConnectionMissed(t *testing.T) {
	f := newDiscord(t)
	w := newWorld(f)
	w.start()
	w.do(func() { _, f.conn, f.lost = f.conn.Close(), nil, ownerChat })
	w.say(ownerChat, admin, "in a broken channel")
	w.say(clubChat, member, "in the gap")
	w.await(clubChat, "heard in the gap")
	w.stop()
	w.do(func() { f.lost = "" })
	w.start()
	w.await(ownerChat, "heard in a broken channel")
	w.once(w.text(""), "heard in the gap")
}

func TestDiscordChannelsCatchUpApartAndInOrder(t *testing.T) {
	f := newDiscord(t)
	w := newWorld(f)
	w.start()
	w.stop()
	w.until("the first connection's requests to end", func() bool { return f.reading == 0 })
	write := func(text string) {
		w.say(familyChat, member, text)
		w.say(clubChat, member, text)
		w.write(note{chat: clubChat, thread: "650", from: member, text: text, mention: true})
	}
	write("/n1x")
	w.do(func() { f.slow = map[string]bool{ownerChat: true, familyChat: true, clubChat: true, "650": true} })
	w.start()
	write("/n2x")
	w.until("four requests that hang at once", func() bool { return f.reading == 4 })
	w.do(func() { f.slow = map[string]bool{ownerChat: true} })
	write("/n3x")
	w.until("nine replies", func() bool { return len(w.posts) >= 9 })
	got := map[string]string{}
	for _, p := range w.in("") {
		got[p.chat+p.thread] += numbered.FindString(p.text)
	}
	if want := "n1xn2xn3x"; !maps.Equal(got, map[string]string{familyChat: want, clubChat: want, clubChat + "650": want}) {
		t.Errorf("the replies are %v", got)
	}
}

func TestDiscordDoesNotRetryAFatalClose(t *testing.T) {
	f := newDiscord(t)
	w := newWorld(f)
	f.closeCode = 4014
	w.start()
	w.awaitTold("Message Content intent")
	w.do(func() { w.burst = 2 }) // so that this lasts longer than any ordinary retry would wait
	w.model.On("", mock.Say(strings.Repeat("word ", 2000)+"THE END"))
	w.job("club", clubChat, "report")
	w.await(clubChat, "THE END")
	w.do(func() {
		if f.logins != 1 {
			t.Errorf("%d logins", f.logins)
		}
	})
}

func TestDiscordThreadsDoNotWaitForEachOthersWebhookPosts(t *testing.T) {
	w := newWorld(newDiscord(t))
	w.stuck = "650"
	w.agent("poet")
	w.start()
	w.write(note{chat: clubChat, thread: "650", from: member, text: "@poet in a thread", mention: true})
	w.until("a call that hangs", func() bool { return w.hanging })
	w.speaks(clubChat, "poet", "poet")
	w.lacks(w.get("aetheel.log"), "held up") // neither call has run out of time
	w.do(func() { w.stuck = "" })
	w.await(clubChat, "heard in a thread")
}

func TestDiscordDoesNotFetchTheSameMessagesTwice(t *testing.T) {
	w := newWorld(newDiscord(t))
	w.refuse = func(shown) int { return http.StatusBadGateway } // so that the bot hears nothing of its own
	w.model.On("mark", mock.Say("Noted."))
	w.start()
	w.stop()
	w.say(ownerChat, admin, "/group add late discord:777")
	for range 256 { // as many as a room remembers
		w.say(ownerChat, admin, "")
	}
	w.say(ownerChat, admin, "the first mark")
	w.start()
	w.must(w.model.Await(w.Context(), "mark", 1))
	w.owner("group remove late")
	w.restart()
	w.say(ownerChat, admin, "/new")
	w.say(ownerChat, admin, "the second mark")
	w.must(w.model.Await(w.Context(), "mark", 2))
	w.lacks(w.owner("group list"), "discord:777")
}
