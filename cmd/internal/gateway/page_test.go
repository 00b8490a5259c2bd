package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	script "github.com/aetheel/aetheel/aetheeltest"
)

func (w *world) visit() tab {
	w.Helper()
	b := w.browse(w.g.Link())
	b.sees("#welcome", "")
	return b
}

// another is a server on another port of the same host.
func (w *world) another() (address string, requests <-chan *http.Request) {
	got := make(chan *http.Request, 64)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		got <- r
		fmt.Fprint(rw, "<!doctype html><title>Another</title>")
	}))
	w.Cleanup(server.Close)
	return server.URL, got
}

func TestPageSignsInAndKeepsStrangersOut(t *testing.T) {
	w := plan(t).serve()
	stranger, requests := w.another()
	b := w.visit()
	equal(t, b.eval("location.href + document.cookie"), w.g.URL()+"/")

	b.do(chromedp.Navigate(stranger))
	cookie := (<-requests).Header.Get("Cookie")
	has(t, cookie, cookiePrefix)
	w.expect(401, "GET /api/conversations", "", "Authorization", "", "Cookie", cookie, "Origin", w.g.URL())
	equal(t, b.eval("localStorage.length"), "0")
	b.eval(`window.socket = new WebSocket("ws` + w.g.URL()[len("http"):] + `/ws"), socket.onopen = () => (window.opened = true)`)
	b.until("socket.readyState === WebSocket.CLOSED && !window.opened")

	b.do(chromedp.Navigate(w.g.URL()))
	b.sees("#sign-out", "")
	must(chromedp.RunResponse(b.page, chromedp.Click(chromedp.CSS("#sign-out"))))
	b.sees("#sign-in", "")
	b.press("wrong", kb.Enter)
	b.sees("#sign-in-error", "not the token")
}

func TestPageShowsModelTextAsText(t *testing.T) {
	w := plan(t)
	outside, requests := w.another()
	markup := fmt.Sprintf(`<img src="%[1]s/a" onerror="window.ran = 1"> ![picture](%[1]s/b) [link](javascript:window.ran=1)`, outside)
	w.model.On("<b>", script.Reply{Text: markup, Calls: []script.Call{delegate("general", "part "+markup)}}, script.Say("<script>window.ran = 1</script>"))
	w.model.On("part", script.Use("Ask", script.Args{"to": "user", "message": markup}), script.Say(markup))
	b := w.serve().visit()
	b.send("<b>bold?</b>")
	for _, place := range []string{".speech", ".handoff", ".task", ".question"} {
		b.sees(place, "<img src=")
	}
	b.click(".question input", "")
	b.press("<i>yes</i>", kb.Enter)
	b.sees(".speech", "<script>")
	b.sees(".conversation", "<b>bold?</b>")
	b.click(".handoff", "")
	b.sees("dialog details", "<i>yes</i>")
	equal(t, b.eval(`[window.ran, document.querySelectorAll("b, i, body script, img:not([src^='/']), a[href^='javascript']").length]`), ",0")
	equal(t, len(requests), 0)
}

func TestPageStreamsCancelsAndApproves(t *testing.T) {
	w := plan(t)
	w.cfg.Tools.Approve = []string{"Write"}
	w.model.On("job", script.Delegate("endless part"), script.Use("Write", script.Args{"file_path": "new.txt", "content": "made"}),
		script.Reply{Text: strings.Repeat("**word** ", 6000), ChunkSize: 9, ChunkDelay: 20 * time.Millisecond})
	w.model.On("endless part", script.Hang)
	b := w.serve().visit()
	b.send("job")
	b.sees(".task", "running")
	b.click(`[aria-label="Cancel general"]`, "")
	b.sees(".handoff", "cancelled")
	b.click(".question button", "Approve")
	b.loses(".question")
	b.sees("#draft strong", "word")
	b.click("#cancel", "Stop")
	b.sees(".result", "cancelled")
	b.loses("#draft *")
	b.loses("#cancel")

	b.do(chromedp.Reload())
	b.sees(".note", "Approved")
	b.sees(".task", "cancelled")
}

func TestPageMergesAndDropsForks(t *testing.T) {
	w := plan(t)
	const file = ".aetheel/agents/poet.md"
	w.keeps(file, "You rhyme.\n")
	w.serve().result(w.say("first", "experiment"))
	b := w.visit()
	b.click("[data-fork]", "poet.md")
	b.click("dialog button", "Drop")
	b.click(".box button", "Drop")
	b.loses("[data-fork]")

	b.send("experiment")
	b.click(".result button", "Review")
	b.sees(".diff .added", "You rhyme.")
	b.click("dialog button", "Merge")
	b.sees(".box", "agent definitions")
	b.click(".box button", "Cancel")
	b.sees("#toast", "Nothing was changed")
	equal(t, w.read(file), "")
	b.click("dialog button", "Merge")
	b.click(".box button", "Approve")
	b.sees("#toast", "Merged 1 file")
	b.loses("[data-fork]")
	equal(t, w.read(file), "You rhyme.\n")
}

func TestPageRunsCommandsAndBranches(t *testing.T) {
	w := plan(t).serve()
	w.model.On("", script.Say("first answer"), script.Say("second answer"))
	w.model.On("Summarize what", script.Say("what the branch found"))
	b := w.visit()
	b.press("/team l")
	b.sees("#suggestions", "/team list")
	b.press(kb.Tab, kb.Enter)
	b.sees(".output", "code_review")
	b.until(`document.getElementById("message").value === ""`)
	b.press("/nonsense", kb.Enter)
	b.sees("#toast", "no command")
	has(t, b.eval(`document.getElementById("message").value`), "/nonsense")
	b.eval(`document.getElementById("message").value = ""`)

	b.send("usage of this word is no command")
	b.sees(".speech", "first answer")
	b.click("#new-branch", "")
	b.press("idea", kb.Tab, "mock/other", kb.Enter)
	b.sees("#title", "idea")
	b.send("try it")
	b.sees(".speech", "second answer")
	b.sees(".task", "mock/other")
	b.click("#branches button", "Merge")
	b.sees(".speech", "what the branch found")
	b.sees("#branches", "idea")
}

func TestPageOutlastsARestart(t *testing.T) {
	w := plan(t).serve()
	w.model.On("", script.Say("before"), script.Say("after"))
	b := w.visit()
	b.send("one")
	b.sees(".speech", "before")

	w.rt.Config().Server.Listen = w.g.listener.Addr().String() // the page comes back to the same port
	server := w.g.server
	w.g.Close()
	b.sees("#offline", "")
	b.press("two", kb.Enter)
	b.sees("#toast", "cannot be reached")
	w.check(w.open())
	w.g.Start(server)
	b.send("") // what was typed is still there
	b.sees(".speech", "after")
	b.loses("#offline")
	equal(t, b.eval(`[...document.querySelectorAll(".prompt, .speech .prose")].map((e) => e.innerText)`), "one,before,two,after")
}
