package channel_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	mock "github.com/aetheel/aetheel/aetheeltest"
)

func (w *world) childNeedsApproval(settings string) {
	w.configure("[tools]\napprove = [\"Read\"]\n" + settings)
	w.put("workspace/groups/club/plan.txt", "the club's plan")
	w.model.On("start", mock.Use("Delegate", mock.Args{"task": "read it", "background": true}), mock.Say("Started."),
		mock.Func(func(r mock.Request) mock.Reply { return mock.Say("Report: " + r.Last) }))
	w.model.On("read it", mock.Use("Read", mock.Args{"file_path": "plan.txt"}), mock.Echo)
	w.start()
	w.write(note{chat: clubChat, thread: "650", from: member, text: "start", mention: true})
}

func TestOnlyAdminsApprove(t *testing.T) {
	onBoth(t, func(w *world) {
		w.childNeedsApproval("")
		question := w.await(clubChat, "wants to use Read")
		if question.thread != "650" {
			w.Errorf("the question went to the thread %q", question.thread)
		}
		w.has(w.press(member, question, "Approve"), "Only an admin")
		w.has(w.press(admin, shown{chat: familyChat, text: "copied", buttons: question.buttons}, "Approve"), "no longer open")
		w.restart()
		w.lacks(w.heard(), "the club's plan")
		if refusal := w.press(admin, question, "Approve"); refusal != "" {
			w.Fatal(refusal)
		}
		w.has(w.await(clubChat, "Report:").text, "the club's plan")
		w.has(w.text(clubChat), "Approved by", "user 11")
		w.has(w.press(admin, question, "Refuse"), "no longer open")
		w.once(w.text(""), "wants to use Read")
	})
}

func TestRefusalAndExpiryDiffer(t *testing.T) {
	t.Run("refusal", func(t *testing.T) {
		onBoth(t, func(w *world) {
			w.childNeedsApproval("")
			w.press(admin, w.await(clubChat, "wants to use Read"), "Refuse")
			w.has(w.await(clubChat, "Report:").text, "the user refused")
			w.has(w.text(clubChat), "Refused by")
		})
	})
	t.Run("expiry", func(t *testing.T) {
		onBoth(t, func(w *world) {
			w.childNeedsApproval("approval_timeout_seconds = 1")
			w.has(w.await(clubChat, "Report:").text, "expired")
			w.has(w.text(clubChat), "has expired with no answer")
			w.lacks(w.text(clubChat), "efused")
		})
	})
}

func TestAnyoneAnswersInWords(t *testing.T) {
	onBoth(t, func(w *world) {
		w.model.On("plan", mock.Use("Ask", mock.Args{"to": "user", "message": "Which day?"}), mock.Echo)
		w.start()
		w.has(w.ask(clubChat, admin, "plan"), "Which day?")
		w.has(w.ask(clubChat, member, "/tasks"), "Conversation")
		w.has(w.ask(clubChat, member, "Friday"), "SAW", "Friday", "user 22")
	})
}

func TestForkMergeAsksWithoutBlocking(t *testing.T) {
	onBoth(t, func(w *world) {
		const file = ".aetheel/agents/new.md"
		w.put("workspace/agents/tinker/AGENT.md", "---\nfork_strategy: full_copy\n---\nYou tinker.\n")
		w.model.On("add an agent", mock.Use("Write", mock.Args{"file_path": file, "content": "An agent.\n"}), mock.Say("Done."))
		w.start()
		w.say(familyChat, member, "/delegate tinker add an agent")
		id := regexp.MustCompile(`t\d+-\d+`).FindString(w.await(familyChat, "unmerged changes").text)
		w.has(w.ask(familyChat, member, "/fork diff "+id), "+An agent.")
		w.has(w.ask(familyChat, member, "/fork merge "+id), "not open to you")
		w.has(w.ask(familyChat, admin, "/fork merge "+id), "agent definitions")
		w.has(w.ask(familyChat, member, "/fork list"), id)
		w.lacks(w.get("workspace/groups/family/"+file), "An agent.")
		w.press(admin, w.await(familyChat, "wants to merge"), "Approve")
		w.await(familyChat, "Merged 1 file")
		w.has(w.get("workspace/groups/family/"+file), "An agent.")
		w.has(w.ask(familyChat, admin, "/undo"), "Restored 1 file")
	})
}

func TestAQuestionThatWasPartlyRefusedGetsNoButtons(t *testing.T) {
	w := newWorld(newDiscord(t))
	w.configure("[tools]\napprove = [\"Bash\"]\napproval_timeout_seconds = 1")
	w.model.On("run it", mock.Use("Bash", mock.Args{"command": "echo banned\n" + strings.Repeat("echo harmless\n", 200)}), mock.Say("Over."))
	w.refuse = func(p shown) int {
		if strings.Contains(p.text, "banned") {
			return http.StatusBadRequest
		}
		return map[bool]int{true: http.StatusBadGateway}[len(w.posts) == 1 && w.refused == 1] // what follows is tried again
	}
	w.start()
	w.has(w.ask(familyChat, member, "run it"), "has refused a message")
	w.await(familyChat, "Over.")
	for _, p := range w.in(familyChat) {
		if len(p.buttons) > 0 {
			t.Errorf("buttons under %.80q", p.text)
		}
	}
}
