package gateway

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/aetheel/aetheel/internal/testenv"
)

// A tab is a real browser on a world's page. The test fails if a script throws, or the page's policy stops anything.
type tab struct {
	*world
	page context.Context
}

func (w *world) browse(address string) tab {
	w.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Need(w, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("hide-scrollbars", true), chromedp.WSURLReadTimeout(2*time.Minute),
	)
	allocator, quit := chromedp.NewExecAllocator(w.ctx, options...)
	page, shut := chromedp.NewContext(allocator)
	console := chromedp.Console(page)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				w.Error("the page logged:", m)
			}
		}
	})
	w.Cleanup(func() { shut(); quit(); listening.Wait() })
	t := tab{w, page}
	t.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(address))
	return t
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	t.check(chromedp.Do(t.page, steps...))
}

func (t tab) eval(expression string) string {
	t.Helper()
	value, err := chromedp.Run(t.page, chromedp.Evaluate[string]("String("+expression+")"))
	t.check(err)
	return value
}

func (t tab) until(condition string) {
	t.Helper()
	if _, err := chromedp.Run(t.page, chromedp.Poll[bool]("Boolean("+condition+")", chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(time.Minute))); err != nil {
		t.Fatalf("waiting for %s: %v\n%s", condition, err, t.eval("document.body.innerText"))
	}
}

// visible is an expression for the last element on show that matches a selector and has the text.
func visible(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].findLast((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (t tab) sees(selector, text string) {
	t.Helper()
	t.until(visible(selector, text))
}

func (t tab) loses(selector string) {
	t.Helper()
	t.until("!" + visible(selector, ""))
}

// click uses the mouse, so it fails to reach what is covered.
func (t tab) click(selector, text string) {
	t.Helper()
	t.sees(selector, text)
	at := parse[[2]float64](t.eval(`((e) => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return JSON.stringify([box.x + box.width / 2, box.y + box.height / 2]);
	})(` + visible(selector, text) + `)`))
	t.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press types into whatever has the focus. As on a keyboard, a key that the page has handled adds no text.
func (t tab) press(keys ...string) {
	t.Helper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		must(chromedp.Call(t.page, input.DispatchKeyEvent, *down))
		must(chromedp.Call(t.page, input.DispatchKeyEvent, *up))
	}
}

func (t tab) send(text string) {
	t.Helper()
	t.click("#message", "")
	t.press(text, kb.Enter)
	t.until(`document.getElementById("message").value === ""`)
}

func (t tab) prefer(scheme string) {
	t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}}
	_, err := chromedp.Call(t.page, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	t.check(err)
}
