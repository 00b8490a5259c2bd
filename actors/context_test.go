package actors_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

const scribe = "You write the notes"

func (w *world) models(settings map[string]config.ModelSettings) {
	provider := w.cfg.Providers["mock"]
	provider.Models = settings
	w.cfg.Providers["mock"] = provider
}

// longJob has the lead fetch that many pages of 6 kB, two at a time, whatever becomes of its history.
func (w *world) longJob(pages int32, refuse func(script.Request) *script.Reply) {
	var fetched atomic.Int32
	w.tool("Page", true, func(context.Context, actors.Env) (string, error) {
		return fmt.Sprintf("page-%d %s", fetched.Add(1), strings.Repeat("word ", 1200)), nil
	})
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		if refusal := refuse(r); refusal != nil {
			return *refusal
		}
		if fetched.Load() < pages {
			return together(use("Page", nil), use("Page", nil))
		}
		return script.Say("all read")
	}))
}

// The scripted model itself refuses a history that parts a call from its result.
func TestLongHistoryIsCompacted(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 20_000, MaxOutputTokens: 1000}})
	w.longJob(40, func(script.Request) *script.Reply { return nil })
	w.model.As(scribe, script.Reply{Text: "the-notes", Usage: script.Usage{Input: 1_000_000, Output: 1}})
	w.cfg.Budget.RequestTokens = 0
	result := w.wait(w.send("Read every page, please."))

	compactions := journal[agent.Compacted](w)
	if result.Text != "all read" || len(compactions) < 3 || result.Input/1_000_000 != len(compactions) {
		t.Errorf("%d compactions, and %+v", len(compactions), result)
	}
	for _, r := range w.model.All() {
		if len(r.Body) > 20_000*3 {
			t.Errorf("a request of %d bytes", len(r.Body))
		}
	}
	w.has(w.last("").Heard, "the-notes", "Read every page, please.", "page-40")
	w.has(w.model.Requests(scribe)[1].Heard, "the-notes")
	original, err := w.History(w.ctx, "talk")
	w.must(err)
	w.has(fmt.Sprint(original), "page-1 ", "page-20 ")

	before := w.last("").Heard
	w.boot().run("And now?")
	w.has(w.last("").Heard, before)
}

func overflowPast(bytes int, message string) func(script.Request) *script.Reply {
	return func(r script.Request) *script.Reply {
		if len(r.Body) > bytes {
			return new(script.Fail(400, message))
		}
		return nil
	}
}

func TestOverflowIsCompactedThoughTheWindowIsUnknown(t *testing.T) {
	w := newWorld(t)
	refuse := overflowPast(50_000, "Your input exceeds the context window of this model.")
	w.longJob(20, refuse)
	w.model.As(scribe, script.Func(func(r script.Request) script.Reply {
		if refusal := refuse(r); refusal != nil {
			return *refusal
		}
		return script.Say("notes")
	}))
	w.has(w.run("Read every page."), "all read")
}

func TestResultsAreCutToFitAModelWhoseTokensAreBytes(t *testing.T) {
	w := newWorld(t)
	w.write("big.txt", strings.Repeat("a line of filler\n", 10_000))
	dense := func(reply func(script.Request) script.Reply) script.Func {
		return func(r script.Request) script.Reply {
			if len(r.Body) > 16_384 {
				return script.Reply{Status: 400, Raw: fmt.Sprintf(`{"error":{"message":"request (%d tokens) exceeds the available context size (16384 tokens)",`+
					`"type":"exceed_context_size_error","n_prompt_tokens":%[1]d,"n_ctx":16384}}`, len(r.Body))}
			}
			return reply(r)
		}
	}
	w.model.As(scribe, dense(func(script.Request) script.Reply { return script.Say("notes") }))
	w.model.On("", dense(func(r script.Request) script.Reply {
		if len(r.Results) == 0 {
			return use("Read", args{"file_path": "big.txt"})
		}
		return script.Say("seen")
	}))
	w.has(w.run("Read it."), "seen")
	w.calls(scribe, 1)
}

func TestFailedCompactionChangesNothing(t *testing.T) {
	for name, failure := range map[string]script.Reply{"refused": script.Fail(403, "not today"), "empty": script.Say(" ")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.longJob(12, overflowPast(50_000, "Your input exceeds the context window of this model."))
			w.model.As(scribe, failure)
			result := w.wait(w.send("Read every page."))
			if result.Status != agent.Failed || !result.Resumable || len(journal[agent.Compacted](w)) > 0 {
				t.Fatalf("%+v", result)
			}
			w.has(result.Error, "left as it is", "large_context")
			refused := w.last("").Body

			w.model.As(scribe, script.Say("notes"))
			asked := len(w.model.Requests(""))
			w.has(w.answer(w.boot().resume()), "all read")
			if w.model.Requests("")[asked].Body != refused {
				t.Error("the history had changed")
			}
		})
	}
}

func TestOversizedPromptDoesNotRuinTheConversation(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 10_000}})
	w.longJob(0, overflowPast(40_000, "prompt is too long"))
	w.model.As(scribe, script.Say("notes"))
	w.has(w.wait(w.send(strings.Repeat("words ", 20_000))).Error, "do not fit by themselves")
	w.calls(scribe, 0)
	w.has(w.run("Never mind."), "all read")
}

func TestCutKeepsPairsAndThePrompt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := agent.NewState(agent.Brief{Task: "the task"})
		text := func() string { return strings.Repeat("x", rapid.IntRange(0, 900).Draw(t, "size")) }
		for seq, calls := int64(1), 0; seq < 30; seq++ {
			s.Apply(seq, 1, agent.Think{Room: 1 << 20})
			if cut := s.Cut(rapid.IntRange(0, 2000).Draw(t, "keep"), 2000); cut > 0 && rapid.Bool().Draw(t, "compact") {
				s.Apply(seq, 1, agent.Compacted{Cut: cut, Summary: "notes"})
			}
			open := 0
			for _, m := range s.History {
				switch {
				case m.Role == agent.Tool:
					open--
				case open == 0:
					open = len(m.Calls)
				default:
					t.Fatalf("a call or a result stands alone in %+v", s.History)
				}
			}
			if open != 0 || !strings.HasSuffix(s.History[0].Text, "the task") {
				t.Fatalf("%+v", s.History)
			}
			reply := agent.Message{Role: agent.Assistant, Text: text()}
			for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
				reply.Calls = append(reply.Calls, agent.ToolCall{ID: fmt.Sprint(seq, i)})
			}
			s.Apply(seq, 1, agent.Replied{Reply: agent.Reply{Message: reply}})
			for range reply.Calls {
				s.Apply(seq, 1, agent.Returned{Call: calls, Text: text()})
				calls++
			}
		}
	})
}

func TestManyLongReportsFitTheParent(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 16_000}})
	w.model.On("lead", script.Delegate("part 1", "part 2", "part 3", "part 4", "part 5", "part 6", "part 7"), script.Func(func(r script.Request) script.Reply {
		_, handle, _ := strings.Cut(r.Last, `Read "`)
		handle, _, _ = strings.Cut(handle, `"`)
		return use("Read", args{"file_path": handle, "offset": 1500, "limit": 3})
	}), script.Say("done"))
	w.model.On("part", script.Func(func(r script.Request) script.Reply {
		filler := strings.Repeat("detail\n", 1500)
		return script.Say("about " + r.Task + filler + "the middle\n" + filler)
	}))
	w.run("lead")
	asked := w.calls("lead", 3)
	w.has(asked[1].Heard, "about part 1", "about part 7")
	if w.lacks(asked[1].Heard, "the middle"); len(asked[1].Body) > 16_000*3 {
		t.Errorf("a request of %d bytes", len(asked[1].Body))
	}
	w.has(asked[2].Last, "the middle")
}

func TestModelRouting(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Routing = config.Routing{Quick: "mock/small", Reasoning: "mock/deep", LargeContext: "mock/wide"}
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 20_000}, "wide": {ContextWindow: 1_000_000}})
	w.model.On("", script.Func(func(r script.Request) script.Reply { return script.Say(r.Model) }))
	w.agent("pinned", "model: mock/own")
	w.boot()
	long := strings.Repeat("lorem ipsum ", 9000)
	for _, c := range []struct {
		prompt      actors.Prompt
		model, told string
	}{
		{actors.Prompt{Text: "What is the capital of France?"}, "small", "short factual"},
		{actors.Prompt{Text: "Prove that the queue loses nothing."}, "deep", `"prove"`},
		{actors.Prompt{Text: long}, "wide", "outgrows mock/main"},
		{actors.Prompt{Text: "What is wrong with main.go?"}, "main", "default"},
		{actors.Prompt{Text: "yes"}, "main", "default"},
		{actors.Prompt{Text: "What is the total?", Attachment: "1\n2"}, "main", "default"},
		{actors.Prompt{Text: "What is the capital of France?", Choices: actors.Choices{Model: "mock/mine"}}, "mine", "named for the run"},
		{actors.Prompt{Text: long, Choices: actors.Choices{Model: "mock/main"}}, "main", "named for the run"},
		{actors.Prompt{Text: "Prove it.", Agent: "pinned"}, "own", ""},
	} {
		ticket, err := w.Send(w.ctx, c.prompt)
		w.must(err)
		var routed string
		result, err := w.Wait(w.ctx, ticket, func(e actors.Event) {
			if r, ok := e.Data.(actors.Routed); ok {
				routed = r.Reason
			}
		})
		w.must(err)
		snapshot, err := w.Inspect(w.ctx, ticket.Conversation)
		w.must(err)
		if source := snapshot.Lead.ModelSource; result.Text != c.model || !strings.Contains(source, c.told) || routed != "" && routed != source {
			t.Errorf("%.40q went to %s, for the reason %q, with the event %q", c.prompt.Text, result.Text, source, routed)
		}
	}
	if n := len(w.model.All()); n != 9 {
		t.Errorf("%d model calls for 9 prompts", n)
	}
}

func TestImagesReachTheHistory(t *testing.T) {
	w := newWorld(t)
	png := []byte("\x89PNG\r\n\x1a\n0000")
	w.tool("Look", true, func(_ context.Context, env actors.Env) (string, error) {
		env.Show(agent.Image{MediaType: "image/png", Data: png})
		return "a picture", nil
	})
	w.model.On("", use("Look", nil), script.Say("seen"))
	if _, err := w.boot().Send(w.ctx, actors.Prompt{Text: "look", Images: []agent.Image{{Data: []byte("text")}}}); err == nil {
		t.Error("text was taken for an image")
	}
	ticket, err := w.Send(w.ctx, actors.Prompt{Conversation: "talk", Text: "look", Images: []agent.Image{{Data: png}}})
	w.must(err)
	w.answer(ticket)
	history, err := w.History(w.ctx, "talk")
	w.must(err)
	if text, _ := json.Marshal(history); strings.Count(string(text), "image/png") != 2 {
		t.Errorf("%s", text)
	}
}

func TestSmallModelNeverCompactsWhatALargerCanRead(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Routing.Quick = "mock/small"
	w.models(map[string]config.ModelSettings{"small": {ContextWindow: 8000}})
	w.model.On("", script.Func(func(r script.Request) script.Reply { return script.Say(r.Model) }))
	w.run(strings.Repeat("a line of the spec\n", 6000))
	if got := w.run("What is the capital of France?"); got != "main" || len(journal[agent.Compacted](w)) > 0 {
		t.Errorf("it went to %s", got)
	}
}

func TestOwnModelCompactsWhenTheLargerOneIsSpent(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Routing.LargeContext = "mock/wide"
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 20_000}})
	w.longJob(12, func(r script.Request) *script.Reply {
		return map[string]*script.Reply{"wide": new(script.Fail(402, "no credit"))}[r.Model]
	})
	w.model.As(scribe, script.Say("notes"))
	w.has(w.run("Read every page."), "all read")
}

func TestFailedCompactionIsNotPaidForAtEachStep(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 40_000}})
	w.longJob(40, func(script.Request) *script.Reply { return nil })
	w.model.As(scribe, script.Say(""))
	w.run("Read every page.")
	if n := len(w.model.Requests(scribe)); n == 0 || n > 4 {
		t.Errorf("%d tries in 20 steps", n)
	}
}

func TestOutputCapShrinksToAWindowThatCountsIt(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		if strings.Contains(r.Body, `"max_tokens":8192`) {
			return script.Fail(400, "This model's maximum context length is 8192 tokens. However, you requested 10023 tokens (1831 in the messages, 8192 in the completion).")
		}
		return script.Say("hello")
	}))
	w.run("hello")
	w.calls("", 2)
}

func TestContinuedTaskKeepsItsFirstWording(t *testing.T) {
	s := agent.NewState(agent.Brief{Task: "go on"})
	s.Apply(1, 1, agent.Seeded{History: []agent.Message{{Role: agent.User, Text: "the task"}, {Role: agent.Assistant, Text: "half"}}, Prompt: "the task"})
	s.Apply(2, 1, agent.Think{})
	if s.Apply(3, 1, agent.Compacted{Cut: 2, Summary: "notes"}); !strings.Contains(s.History[0].Text, "the task") {
		t.Errorf("%+v", s.History)
	}
}

func TestCheckpointStandsForTheStepsBeforeIt(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 30_000}})
	w.tool("Page", true, func(context.Context, actors.Env) (string, error) { return strings.Repeat("word ", 20), nil })
	w.cfg.Supervision.RepeatLimit = 0
	var steps atomic.Int32
	w.model.As(scribe, script.Say("the-notes"))
	w.model.As("You are a subagent", script.Say("the-report"))
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		switch step := steps.Add(1); {
		case step == 1:
			return script.Delegate("child")
		case step < 14:
			return together(slices.Repeat([]script.Reply{use("Page", nil)}, 100)...)
		case r.Last == "join":
			return use("Join", nil)
		case r.Last == "continue":
			return use("Delegate", args{"task": "again", "continue": "t1-1"})
		}
		return script.Say(r.Last)
	}))
	w.run("Read every page.")
	before := w.last("").Heard
	w.idle()
	w.has(w.run("join"), "have seen every report")
	w.has(w.boot().run("join"), "have seen every report")
	w.has(w.boot().run("continue"), "t1-2", "the-report")
	if w.has(w.last("").Heard, before); len(journal[agent.Checkpoint](w)) != 1 {
		t.Errorf("%d checkpoints", len(journal[agent.Checkpoint](w)))
	}
	w.must(w.Branch(w.ctx, actors.Branch{Source: "talk", Name: "copy"}))
	for name, want := range map[string]string{"talk": "the-report", "copy": "the-notes"} {
		history, err := w.History(w.ctx, name)
		w.must(err)
		w.has(fmt.Sprint(history[:3]), want)
	}
}

func TestWhatIsCompactedUnseenKeepsItsHandle(t *testing.T) {
	w := newWorld(t)
	w.model.As(scribe, script.Say("notes"))
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		if len(r.Body) > 18_000 {
			return script.Fail(400, "This model's maximum context length is 6000 tokens. However, your messages resulted in 24000 tokens.")
		}
		if _, rest, found := strings.Cut(r.Task, "fall short.]\n"); found && len(r.Results) == 0 {
			return use("Read", args{"file_path": strings.Fields(rest)[0], "offset": 15_001, "limit": 1})
		}
		return script.Say(fmt.Sprint(r.Results))
	}))
	half := strings.Repeat("hay hay\n", 15_000)
	ticket, err := w.boot().Send(w.ctx, actors.Prompt{Conversation: "talk", Text: "sum it up", Attachment: half + "needle\n" + half})
	w.must(err)
	w.has(w.answer(ticket), "needle")
}

func TestReflectionFitsASmallWindow(t *testing.T) {
	w := newWorld(t)
	w.models(map[string]config.ModelSettings{"main": {ContextWindow: 8192, MaxOutputTokens: 1000}})
	refuse := overflowPast(8192*4, "prompt is too long")
	w.model.As(scribe, script.Say("notes"))
	w.model.On("", script.Func(func(r script.Request) script.Reply {
		if refusal := refuse(r); refusal != nil {
			return *refusal
		}
		return script.Say(strings.Repeat("word ", 300))
	}))
	for i := range 25 {
		w.run(fmt.Sprint("Tell me more about topic ", i))
		w.idle()
	}
	var ends []string
	for _, e := range journal[actors.TaskEnded](w) {
		ends = append(ends, string(e.event.Status))
	}
	if !slices.Contains(ends, "done") {
		t.Errorf("the reflections ended as %v: %v", ends, w.Problems())
	}
}
