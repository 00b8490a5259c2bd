package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

type usageRow struct {
	Key    string
	Calls  int
	Cached int     `json:"cached_tokens"`
	USD    float64 `json:"cost_usd"`
}

type usageReport struct {
	usageRow
	Rows []usageRow
}

func (d *desk) spend(usage ...persistence.Usage) {
	d.Helper()
	store, err := sqlite.Open(d.Context(), d.home)
	if err == nil {
		defer store.Close()
		err = store.Spend(usage...)
	}
	if err != nil {
		d.Fatal(err)
	}
}

func TestUsageByEachKey(t *testing.T) {
	d := newDesk(t)
	d.has(d.run("usage"), "No model has been called")
	d.has(d.run("usage", "--json"), `"rows":[]`)
	d.spend(
		persistence.Usage{Day: "2020-12-31", Model: "a/cheap", Agent: "lead", Calls: 1, Input: 10, Cached: 4, USD: 1},
		persistence.Usage{Day: "2021-01-03", Model: "a/dear", Agent: "lead", Calls: 2, USD: 8},
		persistence.Usage{Day: "2021-01-04", Model: "a/cheap", Agent: "coding", Calls: 4, USD: 2},
	)
	for by, want := range map[string]string{
		"day":   "[{2020-12-31 1 4 1} {2021-01-03 2 0 8} {2021-01-04 4 0 2}]",
		"week":  "[{2020-W53 3 4 9} {2021-W01 4 0 2}]",
		"month": "[{2020-12 1 4 1} {2021-01 6 0 10}]",
		"model": "[{a/dear 2 0 8} {a/cheap 5 4 3}]",
		"agent": "[{lead 3 4 9} {coding 4 0 2}]",
	} {
		if got := decode[usageReport](d, d.run("usage", "--json", "--by", by)); fmt.Sprint(got.Rows) != want || got.usageRow != (usageRow{"", 7, 4, 11}) {
			t.Errorf("by %s: %v", by, got)
		}
	}
	d.has(d.fail(2, "usage", "--by", "year"), "day, week, month")
}

// At any moment these two zones are on different days.
func TestUsageFollowsTheUsersZone(t *testing.T) {
	d := newDesk(t)
	d.configure("[providers.mock.models.main]\ninput_usd = 0.0\noutput_usd = 100.0\n")
	d.model.On("", aetheeltest.Reply{Text: "ok", Usage: aetheeltest.Usage{Input: 1, Output: 1000}})
	env := d.env
	for _, zone := range []string{"Pacific/Pago_Pago", "Pacific/Kiritimati"} {
		d.env = slices.Concat(env, []string{"TZ=" + zone})
		d.run("run", "hello")
	}
	if rows := decode[usageReport](d, d.run("usage", "--json")).Rows; len(rows) != 2 {
		t.Errorf("%v", rows)
	}
	d.has(d.run("usage"), "today", "this week", "this month", "$0.2000", "█", "the cap is $50.00")
}

// The million calls are spread over three years, five models and twenty agents.
func BenchmarkUsage(b *testing.B) {
	d := newDesk(b)
	for day := range 1000 {
		var usage []persistence.Usage
		for i := range 1000 {
			usage = append(usage, persistence.Usage{
				Day: time.Now().AddDate(0, 0, -day).Format(time.DateOnly), Model: fmt.Sprint("mock/m", i%5), Agent: fmt.Sprint("agent", i/5%20),
				Calls: 1, Input: 2000, Output: 100, USD: 0.01,
			})
		}
		d.spend(usage...)
	}
	d.has(d.run("usage"), "1000000")
	for _, by := range []string{"day", "model"} {
		b.Run(by, func(b *testing.B) {
			for b.Loop() {
				d.run("usage", "--by", by)
			}
		})
	}
}

func TestDoctor(t *testing.T) {
	d := newDesk(t)
	d.has(d.run("doctor"), "ok       settings", "ok       store", "ok       agents", "sandbox")

	d.agent("rich", "model: anthropic/claude-sonnet-5")
	d.agent("odd", "engine: cobol")
	d.agent("broken", "max_turns: many")
	gone := aetheeltest.NewServer()
	gone.Close()
	d.configure(fmt.Sprintf("[providers.gone]\nbase_url = %q\n[model.routing]\nquick = \"gone/small\"\n[webhooks.ci]\nsecret_env = \"HOOK_SECRET\"", gone.URL))
	out, _ := d.start("doctor").exits(1)
	d.has(out, "export ANTHROPIC_API_KEY", `engine = "native"`, "broken/AGENT.md", "cannot be reached", "set HOOK_SECRET")
	if len(d.model.All()) > 0 {
		t.Error("it called the model")
	}

	d.write(filepath.Join(d.home, "aetheel.db"), strings.Repeat("garbage ", 1000))
	out, _ = d.start("doctor", "--json").exits(1)
	d.has(out, `"check":"store","status":"problem"`, "aetheel.db")
	d.configure("[budgit]")
	out, _ = d.start("doctor").exits(1)
	d.has(out, "did you mean budget")
}

func TestPruneSparesUnfinishedWork(t *testing.T) {
	d := newDesk(t)
	write := aetheeltest.Use("Write", aetheeltest.Args{"file_path": "a.txt", "content": "a-canary"})
	d.model.On("finish", aetheeltest.Use("Delegate", aetheeltest.Args{"task": "try", "fork": "full_copy"}), write, aetheeltest.Say("done"))
	d.model.On("try", write, aetheeltest.Say("tried"))
	d.model.On("stop", aetheeltest.Use("Delegate", aetheeltest.Args{"task": "try", "fork": "full_copy"}), aetheeltest.Fail(401, "no"))
	d.start("run", "-c", "stopped", "stop").exits(1)
	d.run("run", "-c", "old", "finish the-secret-plan")
	calls := decode[usageReport](d, d.run("usage", "--json")).Calls

	d.has(d.run("prune", "--delete"), "Nothing is older than 30 days")
	d.has(d.run("prune", "--days", "0"), "1 conversation, 1 kept fork and 1 undo record", "--delete")
	d.has(d.run("prune", "--days", "0", "--delete"), "Removed 1 conversation, 1 kept fork and 1 undo record")
	d.lacks(d.run("conversations")+d.read(filepath.Join(d.home, "aetheel.db")), "the-secret-plan")
	d.has(d.run("conversations")+d.run("fork", "list"), "stopped", "t1-1")
	d.has(d.fail(1, "undo"), "nothing to undo")
	if now := decode[usageReport](d, d.run("usage", "--json")).Calls; now != calls {
		t.Errorf("usage went from %d calls to %d", calls, now)
	}
	d.has(d.run("run", "--json", "-c", "old", "finish"), `"t3-1"`)
	if locks, _ := os.ReadDir(filepath.Join(d.home, "locks")); len(locks) > 1 {
		t.Errorf("locks were left: %v", locks)
	}
}

func TestImageInAPrompt(t *testing.T) {
	d := newDesk(t)
	d.model.On("", aetheeltest.Say("a dot"))
	const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	d.write("dot.png", png)
	d.has(d.fail(2, "run", "--image", "README.md", "what is it"), "PNG")
	d.run("run", "--image", "dot.png", "what is it")
	d.stdin = png
	d.run("run", "what is it")
	for _, r := range d.model.All() {
		d.has(r.Body, "data:image/png;base64,iVBORw0KGg")
	}
}

func TestNewStoreLeavesAnOldOnesForksAlone(t *testing.T) {
	d := newDesk(t)
	for name, fork := range map[string]string{"unwanted": "full_copy", "needed": "copy_on_write"} {
		d.model.On("job "+name, aetheeltest.Use("Delegate", aetheeltest.Args{"task": "write " + name, "fork": fork}), aetheeltest.Echo)
		d.model.On("write "+name, aetheeltest.Use("Write", aetheeltest.Args{"file_path": name, "content": "text"}), aetheeltest.Say("done"))
	}
	d.run("run", "job unwanted")
	if err := os.Remove(filepath.Join(d.home, "aetheel.db")); err != nil {
		t.Fatal(err)
	}
	if d.run("run", "-c", "new", "job needed"); d.read("unwanted") != "" || d.read("needed") == "" {
		t.Error("the old experiment was merged, or the new work was not")
	}
	d.has(d.run("fork", "list"), "t1-1", "unwanted")
}
