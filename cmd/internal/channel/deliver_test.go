package channel_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

var numbered = regexp.MustCompile(`n\d+x`)

// longReply has over 20,000 characters of every kind, and ends with "THE END".
func longReply() string {
	var text strings.Builder
	for i := range 900 {
		switch {
		case i == 300:
			text.WriteString("\n```go\n")
		case i == 600:
			text.WriteString("```\n")
		case i < 300:
			fmt.Fprintf(&text, "**n%dx** 👨‍👩‍👧‍👦 <b>&amp; @someone ", i)
		case i < 600:
			fmt.Fprintf(&text, "if a<b && c { n%dx }\n", i)
		default:
			fmt.Fprintf(&text, "- n%dx [see](http://example.com/a_b) @everyone\n", i)
		}
	}
	return text.String() + "THE END"
}

func (w *world) hasLongReply(chat string) {
	w.Helper()
	w.await(chat, "THE END")
	text := w.text(chat)
	if !slices.Equal(numbered.FindAllString(text, -1), numbered.FindAllString(longReply(), -1)) {
		w.Error("the reply did not arrive once, whole and in order")
	}
	for part, want := range map[string]int{"👨‍👩‍👧‍👦": 300, "<b>&amp;": 300, "if a<b && c {": 299, "http://example.com/a_b": 299} {
		if got := strings.Count(text, part); got != want {
			w.Errorf("%q is there %d times, not %d", part, got, want)
		}
	}
}

func TestLongReplyWithinRateLimits(t *testing.T) {
	onBoth(t, func(w *world) {
		w.burst = 6
		w.model.On("", mock.Say(longReply()))
		w.start()
		w.say(clubChat, member, "go on")
		w.hasLongReply(clubChat)
		w.until("a rate limit", func() bool { return w.limited > 0 })
	})
}

func TestRestartInALongReplyRepeatsNothing(t *testing.T) {
	onBoth(t, func(w *world) {
		w.refuse = func(shown) int { return map[bool]int{true: http.StatusBadGateway}[len(w.posts) == 3] }
		w.model.On("", mock.Say(longReply()))
		w.start()
		w.say(familyChat, member, "go on")
		w.until("an outage", func() bool { return w.refused > 0 })
		w.stop()
		w.do(func() { w.refuse = nil })
		w.start()
		w.hasLongReply(familyChat)
	})
}

func TestUndeliveredIsKeptAndShown(t *testing.T) {
	onBoth(t, func(w *world) {
		w.refuse = func(p shown) int { return map[bool]int{true: http.StatusForbidden}[p.chat == clubChat] }
		w.start()
		w.say(clubChat, member, "while it is broken")
		w.until("two tries", func() bool { return w.refused > 1 })
		w.has(w.ask(familyChat, member, "elsewhere"), "heard elsewhere")
		w.has(w.ask(ownerChat, admin, "/team status"), "Undelivered: club.")
		w.has(w.owner("conversations --all"), ", undelivered")
		w.lacks(w.ask(familyChat, member, "/team status"), "club")
		w.do(func() { w.refuse = nil })
		w.await(clubChat, "heard while it is broken")
		w.stop()
		w.open()
		w.once(w.text(""), "heard while it is broken")
	})
}

func TestOneRefusedMessageBlocksNoOther(t *testing.T) {
	onBoth(t, func(w *world) {
		w.refuse = func(p shown) int {
			return map[bool]int{true: http.StatusBadRequest}[strings.Contains(p.text, "banned")]
		}
		w.start()
		w.has(w.ask(familyChat, member, "banned"), "has refused a message")
		w.has(w.ask(familyChat, member, "fine"), "heard fine")
	})
}

func TestResultsGoOnlyWhereTheyWereAskedFor(t *testing.T) {
	onBoth(t, func(w *world) {
		release := make(chan struct{})
		w.model.On("in the thread", mock.Use("Delegate", mock.Args{"task": "dig", "background": true}), mock.Say("Started."), mock.Say("The thread's result."))
		w.model.On("dig", mock.Reply{Text: "Found.", After: release})
		w.start()
		w.write(note{chat: clubChat, thread: "650", from: member, text: "in the thread", mention: true})
		w.await(clubChat, "Started.")
		w.has(w.ask(clubChat, member, "in the chat"), "heard in the chat")
		close(release)
		w.await(clubChat, "The thread's result.")
		for _, p := range w.in("") {
			if (p.thread == "650") == strings.Contains(p.text, "in the chat") {
				w.Errorf("%q went to the thread %q", p.text, p.thread)
			}
		}
	})
}

// job runs a request for a chat as a schedule or a webhook does.
func (w *world) job(name, chat, text string) {
	g, err := group.Find(w.Context(), w.rt, name)
	w.must(err)
	view, err := g.Runtime(w.rt)
	w.must(err)
	_, err = view.Run(w.Context(), actors.Prompt{Conversation: g.Conversation("job"), Origin: "cron", Address: w.name + ":" + chat, Text: text})
	w.must(err)
}

func TestOneOfTwoServersRunsTheChannel(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.start()
	w.ask(familyChat, member, "to the first")
	second := &world{board: w.board, fake: w.fake, model: w.model, home: w.home, project: w.project, env: w.env}
	second.start()
	defer second.stop()
	second.job("family", familyChat, "recorded by the second")
	w.await(familyChat, "heard recorded by the second")
	w.stop()
	w.has(w.ask(familyChat, member, "to the second"), "heard to the second")
	w.once(w.text(""), "to the first", "recorded by the second", "to the second")
}

func TestASlowChatHoldsUpNoOther(t *testing.T) {
	onBoth(t, func(w *world) {
		w.stuck = clubChat
		w.start()
		w.say(clubChat, member, "first")
		w.until("a call that hangs", func() bool { return w.hanging })
		w.has(w.ask(familyChat, member, "second"), "heard second")
		w.do(func() { w.stuck = "" })
		w.await(clubChat, "heard first")
	})
}

func TestOthersConversationsAreDeliveredWhileTheChatIsInTheGroup(t *testing.T) {
	onBoth(t, func(w *world) {
		w.open()
		w.job("club", clubChat, "for club")
		w.job("family", familyChat, "for family")
		w.owner("group remove club")
		w.owner("group add rivals " + w.name + ":" + clubChat)
		w.start()
		w.await(familyChat, "heard for family")
		w.awaitTold("which has left it")
		w.has(w.ask(clubChat, member, "hello"), "heard hello")
		w.lacks(w.text(""), "for club")
	})
}

func TestFailuresShowTheirReasonOnlyInMain(t *testing.T) {
	onBoth(t, func(w *world) {
		w.model.On("", mock.Fail(http.StatusUnauthorized, "the owner's account is closed"))
		w.start()
		w.has(w.ask(ownerChat, admin, "hello"), "did not finish", "account is closed")
		w.has(w.ask(familyChat, member, "hello"), "did not finish", "/resume")
		w.has(w.ask(clubChat, member, "/delegate general hello"), "did not finish")
		w.has(w.ask(clubChat, member, "/tasks --json"), "failed")
		w.model.On("remind me", mock.Use("Schedule", mock.Args{"prompt": "a reminder", "at": "1ms"}), mock.Say("Set."))
		w.has(w.ask(clubChat, member, "/new"), "fresh")
		w.say(clubChat, member, "remind me")
		w.press(admin, w.await(clubChat, "wants to use Schedule"), "Approve")
		w.await(clubChat, "Set.")
		w.await(clubChat, "is paused")
		w.has(w.ask(clubChat, member, "/cron list --json"), "a reminder")
		w.lacks(w.text(familyChat)+w.text(clubChat), "account", w.model.URL)
		w.model.On("", mock.Say("Back."))
		w.has(w.ask(familyChat, member, "/resume"), "Back.")
	})
}

func TestAChatIsToldOnceThatRepliesWereDropped(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.refuse = func(shown) int { return http.StatusBadGateway }
	w.model.On("the mark", mock.Say("At the mark."))
	w.start()
	for range 35 {
		w.say(familyChat, member, "/nonsense")
	}
	w.say(familyChat, member, "the mark")
	w.must(w.model.Await(w.Context(), "the mark", 1))
	w.do(func() { w.refuse = nil })
	w.say(familyChat, member, "go on") // which ends the wait after a failure
	w.await(familyChat, "At the mark.")
	w.once(w.text(familyChat), "were dropped")
	if kept := strings.Count(w.text(familyChat), "there is no command"); kept != 32 {
		t.Errorf("%d replies were kept", kept)
	}
}
