package gateway

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

var screenshots = flag.String("screenshots", "", "a folder for the pictures that TestTour takes")

// view checks that the page fits the screen, and saves a picture of it if asked to.
func (t tab) view(name string) {
	t.Helper()
	t.until(`[...document.querySelectorAll("html, #scroller, #report, #panel, dialog .body")].every((e) => e.scrollWidth <= e.clientWidth)`)
	if *screenshots != "" {
		t.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), must(chromedp.Run(t.page, chromedp.CaptureScreenshot())), 0o600))
	}
}

const (
	cartBefore = "package cart\n\n// Total is the price of all the items, in cents.\nfunc Total(items []Item) (cents int) {\n\tfor _, item := range items {\n\t\tcents += int(item.Price*100) * item.Count\n\t}\n\treturn cents\n}\n"
	cartAfter  = "package cart\n\nimport \"math\"\n\n// Total is the price of all the items, in cents.\nfunc Total(items []Item) (cents int) {\n\tfor _, item := range items {\n\t\tcents += int(math.Round(item.Price*100)) * item.Count\n\t}\n\treturn cents\n}\n"
)

// stage scripts a day's work on a shop, and stops with tasks running and an approval open.
func stage(w *world) {
	w.write("cart/total.go", cartBefore)
	w.cfg.Tools.Approve = []string{"Edit(cart/item.go)"}
	w.cfg.Subagents.Types = map[string]config.Type{
		"programmer": {Prompt: "Fix it.", Description: "Implements, fixes and tests code", ForkStrategy: config.CopyOnWrite},
		"researcher": {Prompt: "Find out.", Description: "Finds facts, with sources", Model: "mock/small", ForkStrategy: config.FullCopy},
	}
	mock := w.cfg.Providers["mock"]
	mock.Models = map[string]config.ModelSettings{"main": {InputUSD: new(3.0), OutputUSD: new(15.0)}, "small": {InputUSD: new(0.5), OutputUSD: new(2.0)}}
	w.cfg.Providers["mock"] = mock
	costing := func(input int, r script.Reply) script.Reply {
		r.Usage = script.Usage{Input: input, Output: input / 9}
		return r
	}
	w.model.On("", script.Say("Done."))
	w.model.On("Why are some carts",
		costing(2100, script.Reply{Calls: []script.Call{delegate("researcher", "Find where totals lose a cent, and try a fix")}}),
		costing(3400, script.Say("`Total` **truncates** each price, so any that has no exact binary form loses a cent:\n\n| Price | Charged | Should be |\n|---|---|---|\n| $19.99 | 1998 | 1999 |\n| $4.35 | 434 | 435 |")),
		costing(3900, script.Reply{Text: "I'll have the fix made and tested, while the refunds code gets a review.", Calls: []script.Call{
			delegate("programmer", "Keep prices in whole cents, and cover it with tests"), delegate("code_review", "Look for the same mistake in refunds"),
		}}),
		script.Say("Fixed."))
	w.model.On("Find where totals",
		costing(5200, script.Use("Read", script.Args{"file_path": "cart/total.go"})),
		costing(6100, script.Use("Write", script.Args{"file_path": "cart/total.go", "content": cartAfter})),
		costing(6400, script.Say("The cause is `int(item.Price*100)` in **cart/total.go**. Rounding first fixes it.")))
	w.model.On("Keep prices", costing(7300, script.Reply{Calls: []script.Call{
		delegate("testing", "Write table tests for prices from $0.01 to $99.99"),
		{Name: "Edit", Args: script.Args{"file_path": "cart/item.go", "old_string": "Price float64", "new_string": "Cents int"}},
	}}), script.Say("Done."))
	w.model.On("Write table tests", script.Hang)
	w.model.On("Look for the same", costing(4800, script.Use("Grep", script.Args{"pattern": `\*100`})), script.Hang)
	w.serve()

	for i, usd := range []float64{1.1, 2.4, 1.9, 0, 0.3, 3.2, 4.4, 2.8, 3.6, 2.2, 0.4, 0, 2.9, 5.1, 3.8, 4.2, 3.1, 0.6, 0.2, 3.4, 4.9, 6.2, 4.1, 2.7} {
		day := time.Now().AddDate(0, 0, i-24).Format(time.DateOnly)
		for j, agent := range []string{"programmer", "lead", "researcher"} {
			part := usd / float64(int(2)<<j)
			spent := persistence.Usage{Day: day, Agent: agent, Model: []string{"mock/main", "mock/small"}[j/2], USD: part}
			spent.Calls, spent.Input, spent.Cached, spent.Output = int(part*40), int(part*4e5), int(part*25e4), int(part*3e4)
			w.check(w.rt.Store().Spend(spent))
		}
	}
	for _, p := range []actors.Prompt{
		{Origin: "terminal", Text: "Review every file in payments/"}, {Origin: "cron", Text: "Sum up yesterday's orders"},
		{Origin: "webhook", Text: "Triage this failed build"}, {Origin: "telegram", Text: "Draft the notes for release 2.4"},
	} {
		must(w.rt.Run(w.ctx, p))
	}
}

// TestTour visits every view, in light and dark, and on a phone.
func TestTour(t *testing.T) {
	w := plan(t)
	stage(w)
	b := w.browse(w.g.URL())
	b.do(chromedp.EmulateViewport(1280, 840))
	b.prefer("light")
	b.sees("#sign-in", "")
	b.view("sign-in")
	b.press(token, kb.Enter)
	b.sees("#welcome", "")
	b.sees(".conversation", "release 2.4")
	b.press("/f")
	b.sees("#suggestions", "/fork merge")
	b.view("welcome")
	b.press(kb.Backspace, kb.Backspace)

	b.send("Why are some carts a cent short at checkout?")
	b.sees(".speech td", "1998")
	b.sees("[data-fork]", "cart/total.go")
	b.send("Fix it for good, and check refunds too.")
	b.sees(".question", "programmer wants to use Edit")
	b.sees("#tree li li li", "testing")
	b.sees(".task", "code_review")
	b.until(`[...document.querySelectorAll(".task")].filter((e) => /\ds\b/.test(e.innerText)).length >= 3`)
	b.view("light")
	light := b.eval("getComputedStyle(document.body).backgroundColor")
	b.prefer("dark")
	b.until(`getComputedStyle(document.body).backgroundColor !== "` + light + `"`)
	b.view("dark")

	b.click(".task .about", "researcher")
	b.sees("dialog dl", "mock/small")
	b.click("summary", "Result")
	b.sees("dialog .prose", "Rounding first")
	b.view("transcript")
	b.press(kb.Escape)
	b.click("#theme", "")
	equal(t, b.eval("getComputedStyle(document.body).backgroundColor"), light)
	b.click("[data-fork]", "")
	b.sees(".diff .added", "math.Round")
	b.view("diff")
	b.press(kb.Escape)

	b.click("a", "Usage")
	b.sees(".bar", "programmer")
	b.loses("#panel")
	equal(t, b.eval(`document.querySelectorAll(".columns > div").length`), "30")
	equal(t, b.eval(`document.getElementById("to-cluster").hidden`), "true")
	b.view("usage")
	b.click(".choices button", "week")
	b.sees(".axis", "-W")

	// The page shuts its drawers when it hears of the new width, which must not be after the click.
	b.eval(`(window.wide = matchMedia("(width > 1100px)")).onchange = () => { window.narrowed = true; }`)
	b.do(chromedp.EmulateViewport(390, 780))
	b.until("window.narrowed")
	b.view("phone-usage")
	b.click("#open-sidebar", "")
	b.view("phone-sidebar")
	b.click(".conversation", "Why are some carts")
	b.sees(".question", "Edit")
	b.loses("#sidebar")
	b.view("phone")
	b.click("#open-panel", "")
	b.sees("#tree", "testing")
	b.view("phone-team")
}
