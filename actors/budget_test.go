package actors_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// tenCents makes that the most that a call can cost.
func (w *world) tenCents() script.Reply {
	w.models(map[string]config.ModelSettings{"main": {MaxOutputTokens: 1000, InputUSD: new(0.0), OutputUSD: new(100.0)}})
	return script.Reply{Text: "ok", Usage: script.Usage{Input: 1, Output: 1000}}
}

// twin is another runtime on the same home and model, which shares with w only what processes do.
func (w *world) twin() *world {
	other := &world{T: w.T, ctx: w.ctx, model: w.model, cfg: w.cfg, parts: w.parts, tools: w.tools, stop: func() {}}
	w.Cleanup(func() { other.stop() })
	return other.boot()
}

func (w *world) spent() (usd float64) {
	usage, err := w.store.Usage(w.ctx, persistence.ByDay)
	w.must(err)
	for _, u := range usage {
		usd += u.USD
	}
	return math.Round(usd*100) / 100
}

func TestDailyBudgetHoldsAcrossProcessesAndRestarts(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("", after(gate, w.tenCents()))
	w.cfg.Budget.DailyUSD = 0.55
	both := []*world{w.boot(), w.twin()}
	var tickets []actors.Ticket
	for i := range 12 {
		ticket, err := both[i%2].Send(w.ctx, actors.Prompt{Conversation: fmt.Sprint("c", i), Text: "go"})
		w.must(err)
		tickets = append(tickets, ticket)
	}
	w.await("", 5)
	close(gate)
	var stopped []string
	for i, ticket := range tickets {
		if result := both[i%2].wait(ticket); result.Status == actors.Limited {
			w.has(result.Error, "budget.daily_usd")
			stopped = append(stopped, ticket.Conversation)
		}
	}
	if w.calls("", 5); len(stopped) != 7 || w.spent() != 0.5 {
		t.Fatalf("%d were stopped, and $%v spent", len(stopped), w.spent())
	}

	both[1].stop()
	for limit, want := range []agent.Status{actors.Limited, agent.Done} {
		w.stop()
		w.cfg.Budget.DailyUSD += float64(limit)
		ticket, err := w.boot().Resume(w.ctx, stopped[0], actors.Choices{})
		w.must(err)
		if got := w.wait(ticket); got.Status != want {
			t.Errorf("under $%v: %+v", w.cfg.Budget.DailyUSD, got)
		}
	}
}

func TestDeadProcessHoldsNoMoney(t *testing.T) {
	w := newWorld(t)
	w.model.On("", w.tenCents())
	w.cfg.Budget.DailyUSD = 0.25
	w.run("first")
	w.idle()
	record, err := w.store.Find(w.ctx, "talk")
	w.must(err)
	log, err := w.store.Claim(w.ctx, record.ID)
	w.must(err)
	if hold, err := log.Hold("some day", 0.15, 1); hold == "" {
		t.Fatal("nothing was held:", err)
	}
	log.Release()
	ticket, err := w.Send(w.ctx, actors.Prompt{Text: "second"})
	w.must(err)
	w.answer(ticket)
}

func TestCostThatOnlyTheProviderKnowsIsCapped(t *testing.T) {
	w := newWorld(t)
	w.cfg.Budget.DailyUSD = 2
	w.model.On("", script.Reply{Raw: `data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1,"cost":0.9}}` + "\n\ndata: [DONE]\n\n"})
	w.run("one")
	w.boot().run("two")
	if result := w.wait(w.boot().send("three")); result.Status != actors.Limited || w.spent() != 1.8 {
		t.Errorf("$%v spent, and %+v", w.spent(), result)
	}
}
