package claude_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestEditsMergeAndCostIsCounted(t *testing.T) {
	w := newWorld(t)
	w.write("attached.txt", "NEVER READ")
	const task = "/clear REVISE @attached.txt"
	w.native.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coder", "task": task}), aetheeltest.Echo)
	w.claude.on("REVISE", use("Read", "file_path", "notes.txt"),
		use("Edit", "file_path", filepath.Join(w.project, "notes.txt"), "old_string", "first", "new_string", "second"),
		bash("echo made > made.txt"),
		func(asked) aetheeltest.Reply {
			return aetheeltest.Say("Meanwhile the user had: " + w.read("notes.txt"))
		})

	result := w.wait(w.send(aetheel.Prompt{Text: "go"}))
	w.has(result.Text, "Meanwhile the user had: first draft", "Merged: made.txt, notes.txt")
	w.has(w.read("notes.txt")+w.read("made.txt"), "second draft\nmade")
	first := w.claude.took("REVISE")[0]
	w.has(first.Task, task)
	w.has(first.System, "Instructions for coder.", "$AETHEEL_IPC")
	w.lacks(first.Body, "NEVER READ", "[ACTION:", "mcp__aetheel__Join")
	if first.Model != "claude-sonnet-5" || first.header.Get("X-Api-Key") != key || len(w.questions) > 0 {
		t.Errorf("model %s, headers %v, questions %v", first.Model, first.header, w.questions)
	}
	w.has(fmt.Sprint(events[actors.Activity](w)), "Edit notes.txt", "Bash echo made")
	w.has(events[actors.TaskStarted](w)[0].Model, "anthropic/claude-sonnet-5")
	used := events[actors.TaskEnded](w)[0].Usage
	if used.Input != 4*(inputTokens+cachedTokens) || used.Cached != 4*cachedTokens || used.Output != 4*outputTokens || math.Abs(result.USD-4*callUSD) > 1e-9 {
		t.Errorf("used %+v, and the request $%v", used, result.USD)
	}
}

func TestBudgetStopsItBeforeTheCall(t *testing.T) {
	w := newWorld(t)
	w.define("coder", "engine: claude\ntools: [Glob]")
	w.claude.on("SPEND", use("Glob", "pattern", "*"))
	const limit = 0.1
	result := w.wait(w.send(aetheel.Prompt{Text: "@coder SPEND", Choices: actors.Choices{MaxUSD: new(limit)}}))
	w.stop()
	spent := float64(len(w.claude.took("SPEND"))) * callUSD
	if result.Status != actors.Limited || spent == 0 || spent > limit || math.Abs(result.USD-spent) > 1e-9 || w.processes() != "" {
		t.Errorf("%+v, with $%v spent and these left: %s", result, spent, w.processes())
	}

	w.claude.on("SPEND", say("affordable"))
	ticket, err := w.start().Resume(t.Context(), "talk", actors.Choices{MaxUSD: new(1.0)})
	if err != nil {
		t.Fatal(err)
	}
	w.has(w.wait(ticket).Text, "affordable")
}

func TestTaskAtMaxTurnsCanBeContinued(t *testing.T) {
	w := newWorld(t)
	w.define("coder", "engine: claude\nmax_turns: 2\nmodel: haiku\ntools: [Read]")
	w.claude.on("LOOK", use("Read", "file_path", "notes.txt"), func(asked) aetheeltest.Reply {
		reply := aetheeltest.Use("Read", aetheeltest.Args{"file_path": "other.txt"})
		reply.Text = "halfway"
		return reply
	}, echo)
	w.native.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coder", "task": "LOOK"}),
		aetheeltest.Use("Delegate", aetheeltest.Args{"continue": "t1-1", "task": "go on"}), aetheeltest.Echo)
	w.has(w.run("go"), "stopped after 2 turns", "halfway", "(coder): done]\nSAW 1\tfirst draft")
	if all := w.claude.took("LOOK"); len(all) != 3 || !strings.Contains(all[0].Model, "haiku") {
		t.Errorf("%d calls of %s", len(all), all[0].Model)
	}
}

func TestProvidersRefusalFailsTheTaskWithoutTheKey(t *testing.T) {
	const refusal = "no such key as " + key
	for name, reply := range map[string]aetheeltest.Reply{
		"as a status":   aetheeltest.Fail(401, refusal),
		"in the stream": {Raw: "event: error\ndata: " + `{"type":"error","error":{"type":"invalid_request_error","message":"` + refusal + `"}}` + "\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.claude.on("TRY", func(r asked) aetheeltest.Reply {
				first := use("Glob", "pattern", "*")(r)
				first.Text = "so far"
				return first
			}, func(asked) aetheeltest.Reply { return reply })
			result := w.wait(w.send(aetheel.Prompt{Text: "@coder TRY"}))
			w.has(fmt.Sprintf("%s %q %s", result.Status, result.Text, result.Error), `failed "so far"`, "no such key as [redacted]")
			w.lacks(fmt.Sprint(w.events), key)
		})
	}
}

func TestOutageIsRetriedAndCostsNoTurn(t *testing.T) {
	w := newWorld(t)
	w.define("coder", "engine: claude\nmax_turns: 1")
	w.claude.on("TRY", func(asked) aetheeltest.Reply {
		switch len(w.claude.took("TRY")) {
		case 1:
			return aetheeltest.Fail(529, "overloaded")
		case 2:
			return aetheeltest.Reply{Raw: "\n"} // the stream breaks off
		}
		return aetheeltest.Say("through")
	})
	w.has(w.run("@coder TRY")+fmt.Sprint(events[actors.Activity](w)), "through", "overloaded")
}

func TestReplyThatComesInPiecesIsReportedWhole(t *testing.T) {
	w := newWorld(t)
	broken := func(asked) aetheeltest.Reply { return aetheeltest.Reply{Text: "It begins, ", Raw: "\n"} }
	w.claude.on("ABOVE", func(r asked) aetheeltest.Reply {
		reply := subagent("general", "BELOW")(r)
		reply.Text = "First I ask."
		return reply
	}, broken, say("and I end."))
	w.claude.on("BELOW", broken, say("and it ends."))
	if answer := w.run("@coder ABOVE"); answer != "It begins, and I end." {
		t.Errorf("the report is %q", answer)
	}
	w.has(fmt.Sprint(events[actors.Message](w)), "It begins, and it ends.")
}

func TestImageAndLongAttachmentReachIt(t *testing.T) {
	w := newWorld(t)
	w.set(`engines.lead = "claude"`)
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	w.claude.on("SEE", func(r asked) aetheeltest.Reply {
		return aetheeltest.Use("mcp__aetheel__Read", aetheeltest.Args{"file_path": regexp.MustCompile(`journal:\d+`).FindString(r.Task), "offset": 7001, "limit": 1})
	}, use("mcp__aetheel__Read", "file_path", "notes.txt"), echo)
	padding := strings.Repeat("0123456789\n", 7000)
	result := w.wait(w.send(aetheel.Prompt{
		Text: "SEE", Attachment: padding + "the middle\n" + padding, Images: []agent.Image{{MediaType: "image/png", Data: picture.Bytes()}},
	}))
	w.has(result.Text, "the middle", "use your own Read")
	first := w.claude.took("SEE")[0]
	w.has(first.Body, `"media_type":"image/png"`)
	w.lacks(first.Task, "the middle")
}

func TestNativeSubagentShowsInTheTree(t *testing.T) {
	w := newWorld(t)
	w.define("reviewer", "description: Reads closely\ntools: [Read]")
	working, release := make(chan struct{}), make(chan struct{})
	w.claude.on("LEAD", func(asked) aetheeltest.Reply {
		return aetheeltest.Use("Agent", aetheeltest.Args{"subagent_type": "reviewer", "name": "second-look", "description": "d", "prompt": "REVIEW", "run_in_background": false})
	}, use("SendMessage", "to", "second-look", "message", "And the title?"), say("All reviewed."))
	w.claude.on("REVIEW", use("Read", "file_path", "notes.txt"), use("SendMessage", "to", "main", "message", "Found a draft."),
		use("mcp__aetheel__SendMessage", "to", "user", "message", "Nearly there."),
		func(asked) aetheeltest.Reply {
			close(working)
			return aetheeltest.Reply{Text: "It reads well.", After: release}
		}, say("The title too."))

	ticket := w.send(aetheel.Prompt{Text: "@coder LEAD"})
	w.until("the subagent is at work", func() bool { return len(w.claude.took("REVIEW")) == 4 })
	<-working
	live, err := w.rt.Inspect(t.Context(), "talk")
	close(release)
	if err != nil || len(live.Tasks) != 2 || live.Tasks[1].Parent != live.Tasks[0].ID || live.Tasks[1].Agent != "second-look" || !live.Tasks[1].Live() {
		t.Errorf("%+v, %v", live.Tasks, err)
	}
	result := w.wait(ticket)
	w.has(result.Text, "All reviewed.")
	w.has(fmt.Sprint(events[actors.Message](w)), "second-look Found a draft.", "second-look Nearly there.", "second-look It reads well.", "second-look The title too.")
	w.has(fmt.Sprint(events[actors.Activity](w)), "t1-2 Read notes.txt")
	w.has(fmt.Sprint(events[actors.TaskEnded](w)), "t1-2 second-look done", "t1-3 second-look done")
	review := w.claude.last("REVIEW")
	w.has(review.System, "Instructions for reviewer.")
	w.has(w.claude.took("LEAD")[0].Body, "reviewer: Reads closely")
	if want := []string{"Read", "SendMessage", "mcp__aetheel__SendMessage"}; !slices.Equal(review.Tools, want) {
		t.Errorf("it was offered %v", review.Tools)
	}
	if calls := len(w.claude.took("LEAD")) + len(w.claude.took("REVIEW")); math.Abs(result.USD-float64(calls)*callUSD) > 1e-9 {
		t.Errorf("$%v for %d calls", result.USD, calls)
	}
}

func TestRosterIsBoundedAndHoldsOnlyWhatMayBeDelegatedTo(t *testing.T) {
	w := newWorld(t)
	w.set(`tools.deny = ["Delegate(a-denied)"]`)
	w.define("a-denied", "description: x")
	w.define("a-elsewhere", "description: x\nmodel: mock/other")
	for i := range 500 {
		w.define(fmt.Sprintf("expert-%03d", i), "description: "+strings.Repeat("knows things ", 40))
	}
	w.claude.on("LIST", say("ok"))
	w.run("@coder LIST")
	r := w.claude.last("LIST")
	w.has(r.Body, "expert-000: knows", "mcp__aetheel__Agents")
	w.lacks(r.Body, "a-denied: x", "a-elsewhere: x", "expert-499: knows")
}

const askThroughIPC = `cd "$AETHEEL_IPC"; echo '{"type":"delegate","agent":"analysis","task":"COUNT"}' > requests/q.tmp && mv requests/q.tmp requests/q.json
until [ -e answers/q.json ]; do sleep 0.1; done; cat answers/q.json`

func TestReachesOtherAgentsThroughIPCAndTools(t *testing.T) {
	w := newWorld(t)
	w.set("subagents.max_concurrent = 1")
	w.define("analysis", "model: mock/main\ntools: [Read]")
	w.define("writer", "model: mock/main\ntools: [Write]")
	w.native.On("COUNT", aetheeltest.Say("forty-two"))
	w.native.On("WRITE", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "child.txt", "content": "from the child"}), aetheeltest.Say("written"))
	w.claude.on("BOSS", bash(askThroughIPC), use("mcp__aetheel__Delegate", "agent", "writer", "task", "WRITE"), say("waiting"), use("Read", "file_path", "child.txt"), echo)
	w.has(w.run("@coder BOSS"), "forty-two", "Started task", "from the child")
	w.has(w.claude.last("BOSS").Heard, "(writer): done] Merged: child.txt")
	w.has(w.read("child.txt"), "from the child")
}

func TestAnswersAQuestionAndKeepsItsReport(t *testing.T) {
	w := newWorld(t)
	w.set(`subagents.types.coder.tools = []`)
	started, posted := make(chan struct{}), make(chan struct{})
	w.claude.on("SLOW", func(asked) aetheeltest.Reply {
		close(started)
		return aetheeltest.Reply{Text: "The report.", After: posted}
	}, say("Port 80."))
	ask := aetheeltest.Use("Ask", aetheeltest.Args{"to": "coder", "message": "Which port?"})
	ask.After = started
	w.native.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coder", "task": "SLOW", "background": true}), ask, aetheeltest.Use("Join", aetheeltest.Args{}), aetheeltest.Echo)
	ticket := w.send(aetheel.Prompt{Text: "go"})
	w.until("the question is posted", func() bool {
		history, _ := w.rt.History(t.Context(), "t1-1")
		return strings.Contains(fmt.Sprint(history), "Which port?")
	})
	close(posted)
	w.has(w.wait(ticket).Text, "answers]\nPort 80.")
	history, err := w.rt.Inspect(t.Context(), "t1-1")
	if err != nil || history.Tasks[0].Result != "The report." {
		t.Errorf("%+v, %v", history.Tasks, err)
	}
}

func TestLeadsAConversation(t *testing.T) {
	for _, kind := range []string{"bubblewrap", "none"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.set(fmt.Sprintf("engines.lead = \"claude\"\nsandbox.kind = %q", kind))
			w.claude.on("FIRST", use("Write", "file_path", "lead.txt", "content", "by the lead"), say("one"), use("Read", "file_path", "lead.txt"), echo)
			w.has(w.run("FIRST message"), "one")
			w.has(w.read("lead.txt"), "by the lead")
			w.stop()
			w.has(w.run("second message"), "1\tby the lead")
			all := w.claude.took("FIRST")
			records, _ := filepath.Glob(filepath.Join(w.home, "claude", "*", "projects", "*", "*.jsonl"))
			if len(all) != 4 || len(w.native.All()) > 0 || len(records) != 1 {
				t.Errorf("%d calls, %d of the native model, and the records %v", len(all), len(w.native.All()), records)
			}
		})
	}
}

func TestLeadsAGroupAndIsWokenByAChild(t *testing.T) {
	w := newWorld(t)
	w.set(`engines.lead = "claude"`)
	cfg := w.config()
	w.write(filepath.Join(cfg.GroupDir("work"), "plans.txt"), "OTHER GROUP")
	shared := filepath.Join(cfg.GroupDir(config.GlobalGroup), "shared.txt")
	w.write(shared, "for everyone")
	w.define("writer", "tools: [Write]")
	w.native.On("WRITE", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "list.txt", "content": "milk"}), aetheeltest.Say("written"))
	w.claude.on("FAMILY", use("mcp__aetheel__Read", "file_path", shared), bash("cat ../work/plans.txt"),
		use("mcp__aetheel__Delegate", "agent", "writer", "task", "WRITE"), say("On it."), use("Read", "file_path", "list.txt"), echo)
	group, err := w.start().In("", "family")
	if err != nil {
		t.Fatal(err)
	}
	result, err := group.Run(t.Context(), aetheel.Prompt{Text: "FAMILY"})
	if err != nil {
		t.Fatal(err)
	}
	w.has(result.Text, "for everyone", "No such file", "1\tmilk")
	w.lacks(result.Text, "OTHER GROUP")
	if list, err := os.ReadFile(filepath.Join(cfg.GroupDir("family"), "list.txt")); string(list) != "milk" {
		t.Errorf("%q, %v", list, err)
	}
}

func TestRunsInAContainer(t *testing.T) {
	w := newWorld(t)
	program, err := filepath.EvalSymlinks(os.Getenv("AETHEEL_TEST_CLAUDE"))
	if err != nil {
		t.Fatal(err)
	}
	podman := testenv.NewPodman(t, append(librariesOf(t, program), "/bin/bash")...)
	w.env["PATH"] = podman.Path
	w.set(fmt.Sprintf("sandbox.kind = \"container\"\nsandbox.image = %q", podman.Image))
	w.define("analysis", "tools: [Read]")
	w.native.On("COUNT", aetheeltest.Say("forty-two"))
	inspected := make(chan string, 1)
	w.claude.on("BOXED", use("Write", "file_path", "boxed.txt", "content", "written inside"), bash("ls /bin/busybox; env"), bash(askThroughIPC),
		func(r asked) aetheeltest.Reply {
			inspected <- podman.Run(append([]string{"inspect"}, podman.Containers()...)...)
			return echo(r)
		})
	answer := w.run("@coder BOXED")
	w.has(answer+w.read("boxed.txt"), "/bin/busybox\n", "forty-two", "written inside")
	container := <-inspected
	w.has(container, `"NetworkMode": "none"`)
	w.lacks(answer+container, key)
	if left := podman.Containers(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func librariesOf(t *testing.T, program string) []string {
	out, err := exec.Command("ldd", program).Output()
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`/\S+`).FindAllString(string(out), -1)
}

func TestBranchIsToldWhatWasSaid(t *testing.T) {
	w := newWorld(t)
	w.set(`engines.lead = "claude"`)
	w.claude.on("ORIGIN", say("the first answer"))
	w.run("ORIGIN")
	if err := w.rt.Branch(t.Context(), actors.Branch{Source: "talk", Name: "side"}); err != nil {
		t.Fatal(err)
	}
	if _, err := w.rt.Run(t.Context(), aetheel.Prompt{Conversation: "side", Text: "and now?"}); err != nil {
		t.Fatal(err)
	}
	w.has(w.claude.last("ORIGIN").Task, "user: ORIGIN", "assistant: the first answer", "and now?")
}

func TestLeadMakesAFailedTurnAgain(t *testing.T) {
	w := newWorld(t)
	w.set(`engines.lead = "claude"`)
	w.claude.on("AGAIN", func(asked) aetheeltest.Reply { return aetheeltest.Fail(403, "not today") })
	if result := w.wait(w.send(aetheel.Prompt{Text: "AGAIN"})); result.Status != agent.Failed || !result.Resumable {
		t.Fatalf("%+v", result)
	}
	w.claude.on("AGAIN", say("today"))
	ticket, err := w.rt.Resume(t.Context(), "talk", actors.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	w.has(w.wait(ticket).Text, "today")
	if heard := w.claude.last("AGAIN").Heard; strings.Count(heard, "AGAIN") != 1 {
		t.Error(heard)
	}
}

func TestOldSessionsAreSwept(t *testing.T) {
	w := newWorld(t)
	for name, days := range map[string]int{"a-t9-1": 31, "b-t9-2": 29, "c-t9-lead": 400} {
		dir := filepath.Join(w.home, "claude", name)
		w.write(filepath.Join(dir, "record"), "")
		if err := os.Chtimes(dir, time.Time{}, time.Now().AddDate(0, 0, -days)); err != nil {
			t.Fatal(err)
		}
	}
	w.claude.on("TIDY", say("ok"))
	w.run("@coder TIDY")
	left, _ := filepath.Glob(filepath.Join(w.home, "claude", "*"))
	w.has(fmt.Sprint(left), "b-t9-2", "c-t9-lead", "-t1-1")
	w.lacks(fmt.Sprint(left), "a-t9-1")
}

func TestLeadRemembersWithAetheelsHomeInTheProject(t *testing.T) {
	w := newWorld(t)
	w.home = filepath.Join(w.project, "state")
	w.env["AETHEEL_HOME"] = w.home
	w.set(`engines.lead = "claude"`)
	w.claude.on("FIRST", say("noted"), bash("ls"), say("ok"))
	w.run("FIRST")
	w.run("SECOND")
	last := w.claude.last("FIRST")
	w.has(last.Heard, "SECOND")
	w.lacks(last.Heard, "has been lost")
	if fmt.Sprint(last.Results) != "[notes.txt]" {
		t.Errorf("the project shows %q", last.Results)
	}
}

func TestPruneRemovesTheConversationsSessions(t *testing.T) {
	w := asking(t, "")
	w.set(`engines.lead = "claude"`)
	w.write(filepath.Join(w.home, "claude", "0123abcd-t1-lead", "record"), "of another journal")
	w.run("hello")
	w.run("@coder go")
	w.stop()
	for _, step := range []struct {
		dry  bool
		left int
	}{{true, 3}, {false, 1}} {
		n, err := w.start().Prune(t.Context(), 0, step.dry)
		if left, _ := filepath.Glob(filepath.Join(w.home, "claude", "*")); err != nil || n.Conversations != 1 || len(left) != step.left {
			t.Errorf("dry %v: %+v, %v, with these left: %v", step.dry, n, err, left)
		}
	}
}

func TestEndlessLineInTheRecordIsNotReadWhole(t *testing.T) {
	w := asking(t, `for last; do :; done; mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"
truncate -s 64G "$CLAUDE_CONFIG_DIR/projects/p/${last#*=}.jsonl" || exit
case $last in --resume=*) exit 1;; esac`)
	w.set(`engines.lead = "claude"`)
	w.run("first")
	w.has(w.run("second"), "over")
}
