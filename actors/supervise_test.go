package actors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestChildrenWorkOnWhileTheirParentPanics(t *testing.T) {
	w, childWorking, gate := newWorld(t), make(chan struct{}), make(chan struct{})
	var runs atomic.Int32
	w.tool("Flaky", true, func(context.Context, actors.Env) (string, error) {
		if <-childWorking; runs.Add(1) < 3 {
			panic("flake")
		}
		close(gate)
		return "steady", nil
	})
	w.model.On("job", script.Delegate("parent"), script.Echo)
	w.model.On("parent", together(script.Delegate("child"), use("Flaky", nil)), script.Echo)
	w.model.On("child", after(gate, script.Say("child-result")))
	ticket := w.send("job")
	w.await("child", 1)
	close(childWorking)
	w.has(w.answer(ticket), "child-result", "steady")
	w.calls("child", 1)
	w.calls("parent", 2)
	if restarts := journal[actors.TaskRestarted](w); len(restarts) != 2 {
		t.Errorf("restarts: %v", restarts)
	}
}

func TestEndlessPanicEscalatesAndSparesSiblings(t *testing.T) {
	w := newWorld(t)
	var runs atomic.Int32
	w.tool("Bomb", true, func(context.Context, actors.Env) (string, error) { runs.Add(1); panic("secret-payload") })
	w.model.On("secret-prompt", script.Delegate("doomed", "fine"), script.Echo)
	w.model.On("doomed", use("Bomb", nil))
	w.model.On("fine", script.Say("fine-result"))
	w.has(w.run("secret-prompt"), "fine-result", "panic: secret-payload", "supervision.max_restarts")
	w.statuses("failed done")
	if runs.Load() != 4 {
		t.Errorf("the tool ran %d times, want once and 3 restarts", runs.Load())
	}
	w.stop()
	w.has(w.log.text.String(), "agent crashed", "supervise_test.go")
	w.lacks(w.log.text.String(), "secret-", "fine-result")
}

func TestLeadsPoisonedCallIsSetAside(t *testing.T) {
	w := newWorld(t)
	w.tool("Bomb", true, func(context.Context, actors.Env) (string, error) { panic("boom") })
	w.model.On("", use("Bomb", nil), script.Say("recovered"))
	if result := w.wait(w.send("job")); result.Status != agent.Failed || !result.Resumable {
		t.Errorf("the result is %+v", result)
	}
	w.has(w.answer(w.resume()), "recovered")
}

func TestOutage(t *testing.T) {
	down := script.Fail(http.StatusServiceUnavailable, "down")
	t.Run("moves to the fallback", func(t *testing.T) {
		w := newWorld(t)
		w.cfg.Model.Fallback, w.cfg.Supervision.Breaker.Failures = []string{"mock/spare"}, 2
		w.model.On("", script.Func(func(r script.Request) script.Reply {
			return map[string]script.Reply{"main": down, "spare": script.Say("from-spare")}[r.Model]
		}))
		w.has(w.run("one")+w.run("two"), "from-sparefrom-spare")
		w.calls("", 4) // the open breaker spares the second request its failures
	})
	t.Run("fails the lead at once, and it resumes", func(t *testing.T) {
		w := newWorld(t)
		w.cfg.Supervision.Breaker.Failures = 2
		w.model.On("", down)
		w.has(w.wait(w.send("job")).Error, "HTTP 503: down")
		w.has(w.wait(w.resume()).Error, "circuit breaker")
		w.calls("", 2)
		w.model.On("", script.Say("back"))
		w.has(w.answer(w.boot().resume()), "back")
	})
	t.Run("is waited out by a subagent", func(t *testing.T) {
		w := newWorld(t)
		w.cfg.Supervision.Breaker.Failures, w.cfg.Supervision.Breaker.Open = 1, 0.1
		w.model.On("job", script.Delegate("part"), script.Echo)
		w.model.On("part", failFirst(2, down))
		w.has(w.run("job"), "at last")
	})
}

func failFirst(n int32, failure script.Reply) script.Func {
	var tries atomic.Int32
	return func(script.Request) script.Reply {
		if tries.Add(1) <= n {
			return failure
		}
		return script.Say("at last")
	}
}

func TestRateLimitWaitsAndQuotaDoesNot(t *testing.T) {
	w := newWorld(t)
	w.cfg.Supervision.Breaker.Failures = 1
	w.model.On("job", script.Delegate("limited", "broke"), script.Echo)
	w.model.On("limited", failFirst(2, script.Fail(http.StatusTooManyRequests, "slow down")))
	w.model.On("broke", script.Fail(http.StatusPaymentRequired, "no credit left"))
	w.has(w.run("job"), "at last", "no credit left")
	w.calls("broke", 1)
}

type kindFunc func(*agent.State) []agent.Decision

func (f kindFunc) Decide(s *agent.State) []agent.Decision { return f(s) }

func (w *world) engine(name string, engine actors.Engine, frontmatter string) {
	if w.parts.Engines == nil {
		w.parts.Engines = map[string]actors.Engine{}
	}
	w.parts.Engines[name] = engine
	w.agent(name, "engine: "+name+"\n"+frontmatter)
}

func TestFunctionAsAnAgent(t *testing.T) {
	w := newWorld(t)
	w.engine("shout", actors.Func(func(ctx context.Context, env actors.Env, task string) (string, error) {
		if task == "whisper" {
			return "", errors.New("I cannot")
		}
		return strings.ToUpper(task), env.Files.Write(ctx, "loud.txt", []byte(task))
	}), "fork_strategy: copy_on_write")
	w.model.On("job", together(assign("shout", "hello"), assign("shout", "whisper")), script.Echo)
	w.has(w.run("job"), "HELLO", "I cannot")
	w.has(w.read("loud.txt"), "hello")
}

// tally adds up the numbers that it is sent, and reports the sum when asked.
func tally(s *agent.State) []agent.Decision {
	var sum int
	_ = json.Unmarshal(s.Saved, &sum)
	if len(s.Inbox) == 0 {
		return nil
	}
	asked := false
	for _, m := range s.Inbox {
		var n int
		_, _ = fmt.Sscan(m.Text, &n)
		sum, asked = sum+n, asked || m.Genre == agent.Question
	}
	decisions := []agent.Decision{agent.Save{Data: fmt.Append(nil, sum)}}
	if asked {
		decisions = append(decisions, agent.Say{Text: fmt.Sprint("sum=", sum)}, agent.Finish{Status: agent.Done})
	}
	return decisions
}

func TestStatefulKindSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.engine("tally", actors.Engine{Kind: kindFunc(tally)}, "")
	tell := func(n string) script.Reply { return use("SendMessage", args{"to": "tally", "message": n}) }
	steps := []script.Step{use("Delegate", args{"agent": "tally", "task": "1", "background": true}), tell("20"), script.Hang}
	w.model.On("job", steps...)
	w.send("job")
	w.await("job", 3)
	w.boot().model.On("job", append(steps[:2], tell("300"), use("Ask", args{"to": "tally", "message": "total?"}), script.Echo)...)
	w.has(w.answer(w.resume()), "sum=321")
}

func TestFaultyKindsFailAlone(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	defer close(release)
	for name, kind := range map[string]kindFunc{
		"panics":  func(*agent.State) []agent.Decision { panic("no") },
		"babbles": func(*agent.State) []agent.Decision { return []agent.Decision{agent.Save{}} },
		"errs":    func(*agent.State) []agent.Decision { return []agent.Decision{agent.Think{}, agent.Think{}} },
		"idles":   func(*agent.State) []agent.Decision { return nil },
		"blocks":  func(*agent.State) []agent.Decision { <-release; return nil },
	} {
		limit := "max_restarts: 0"
		if name == "idles" || name == "blocks" {
			limit = "timeout_seconds: 1"
		}
		w.engine(name, actors.Engine{Kind: kind}, limit)
	}
	w.model.On("job", together(assign("panics", "x"), assign("babbles", "x"), assign("errs", "x"), assign("idles", "x"), assign("blocks", "x")), script.Echo)
	w.run("job")
	w.statuses("failed failed failed timed_out timed_out")
}

func TestChildWhoseCallsAlwaysFailDoesNotSilenceTheLead(t *testing.T) {
	w := newWorld(t)
	w.cfg.Supervision.Breaker.Failures = 1
	w.agent("doomed", "timeout_seconds: 1")
	w.model.On("job", assign("doomed", "poison"), script.Echo)
	w.model.On("poison", script.Fail(http.StatusInternalServerError, "cannot parse"))
	w.has(w.run("job"), "timed_out", "cannot parse")
	w.calls("poison", 1)
}

func TestLongRateLimitMovesASubagentToItsFallbackAndSaysSo(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Fallback = []string{"mock/spare"}
	w.model.On("job", script.Delegate("part"), script.Echo)
	w.model.On("part", script.Func(func(r script.Request) script.Reply {
		if r.Model == "spare" {
			return script.Say("from the spare")
		}
		limited := script.Fail(http.StatusTooManyRequests, "slow down")
		limited.Header = http.Header{"Retry-After": {"3600"}}
		return limited
	}))
	w.has(w.run("job"), "from the spare")
	snapshot, err := w.Inspect(w.ctx, "talk")
	w.must(err)
	if routed := journal[actors.Routed](w); len(routed) != 1 || routed[0].event != (actors.Routed{Task: "t1-1", Model: "mock/spare", Reason: "fallback, as mock/main has failed"}) {
		t.Errorf("%+v", routed)
	}
	w.has(snapshot.Tasks[0].Model, "mock/spare")
}

func TestCancellingEverythingStartsNoneOfTheQueuedCalls(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.MaxConcurrent = 20
	w.cfg.Providers["mock"] = config.Provider{BaseURL: w.model.URL, MaxRequests: 1}
	w.model.On("job", script.Delegate(slices.Repeat([]string{"part"}, 20)...), script.Say("still here"))
	w.model.On("part", script.Hang)
	ticket := w.send("job")
	w.await("part", 1)
	_, err := w.Cancel(w.ctx, "talk")
	w.must(err)
	w.wait(ticket)
	w.has(w.run("and now?"), "still here")
	w.calls("part", 1)
}

func TestTimeoutKeepsTheProvidersWordsFromAWalledGroup(t *testing.T) {
	w := newWorld(t)
	w.cfg.Subagents.Types = map[string]config.Type{"research": {Timeout: 1}}
	w.model.On("lead", assign("research", "child"), script.Echo)
	w.model.On("child", script.Fail(429, "Rate limit reached for organization org-of-the-owner"))
	view, err := w.boot().In("", "family")
	w.must(err)
	result, err := view.Run(w.ctx, actors.Prompt{Text: "lead"})
	if w.must(err); !view.Config().Walled() {
		t.Fatal("the group is not walled")
	}
	w.lacks(result.Text, "org-of-the-owner")
}

func TestALimitedModelIsTriedAgainIfTheFallbackIsOfNoUse(t *testing.T) {
	w := newWorld(t)
	w.cfg.Model.Fallback = []string{"mock/spare"}
	var limited atomic.Bool
	w.model.On("part", script.Func(func(r script.Request) script.Reply {
		if r.Model == "spare" {
			return script.Fail(http.StatusPaymentRequired, "insufficient balance")
		}
		if limited.Swap(true) {
			return script.Say("through")
		}
		reply := script.Fail(http.StatusTooManyRequests, "slow down")
		reply.Header = http.Header{"Retry-After": {"3600"}}
		return reply
	}))
	if report, err := w.boot().spawn(actors.Job{Text: "part"})[0].Join(w.ctx); report.Text != "through" {
		t.Error(err)
	}
}
