package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

const messages = "POST /api/conversations/a/messages"

func TestStreamOpensBeforeItsConversationAndResumes(t *testing.T) {
	w := plan(t).serve()
	w.model.On("", script.Say("one"), script.Say("two"))
	early := w.stream("a")
	first := parse[receipt](w.expect(202, messages, "\uFEFF"+`{"text": "hi", "id": "m1"}`).body)
	equal(t, early.next("").Type, "requested")
	ended := early.next("result")
	equal(t, ended.Text, "one")

	again := parse[receipt](w.expect(202, messages, `{"text": "hi", "id": "m1"}`).body)
	equal(t, again.Repeated && again.Request == first.Request, true)
	w.say("a", "again")
	resumed := w.stream("a", "Last-Event-ID", fmt.Sprint(ended.Seq))
	equal(t, resumed.next("").Text, "again")
	equal(t, resumed.next("result").Text, "two")
	equal(t, len(w.model.All()), 2)
}

func TestBadRequestsAreRefused(t *testing.T) {
	w := plan(t).serve()
	for _, body := range []string{
		``, `{`, `[]`, `null`, `{}`, `{"text": 5}`, `{"text": null}`, `{"text": " "}`, `{"Text": "hi"}`, `{"text": "hi", "extra": 1}`,
		`{"text": "hi"} {}`, "{\"text\": \"\xff\"}", `{"text": "hi", "id": "` + strings.Repeat("x", 201) + `"}`, strings.Repeat("[", 100_000),
	} {
		has(t, w.expect(400, messages, body).body, `"error"`)
	}
	for route, body := range map[string]string{
		"POST /api/conversations/t1-1/messages": `{"text": "hi"}`, "POST /api/conversations/a%00/messages": `{"text": "hi"}`,
		"POST /api/conversations/a/answers": `{"question": "1"}`, "POST /api/conversations/a/resume": `{"now": true}`,
		"POST /api/session": `{"for": "ever"}`, "POST /api/commands": `{"line": "/usage", "name": "usage"}`,
		"GET /api/conversations?limit=0": "", "GET /api/conversations?limit=1001": "", "GET /api/conversations/a/events?after=-1": "",
		"GET /metrics?verbose": "", "GET /healthz": "a body",
	} {
		w.expect(400, route, body)
	}
	for _, route := range []string{"GET /api/conversations/a", "GET /api/transcripts/a", "GET /api/nothing", "GET /static/nothing.js", "GET /static/..%2Fpage.go"} {
		w.expect(404, route, "")
	}

	fits := `{"text": "` + strings.Repeat("x", maxBody-len(`{"text": ""}`)) + `"}`
	w.expect(413, messages, fits+" ")
	unsized := w.begin(messages, io.MultiReader(strings.NewReader(fits+" ")))
	unsized.Body.Close()
	equal(t, unsized.StatusCode, 413)
	equal(t, len(w.model.All()), 0)
	w.model.On("", script.Say("ok"))
	w.expect(202, messages, fits)
}

func TestQuestionsAreAnswered(t *testing.T) {
	w := plan(t)
	w.cfg.Tools.Approve = []string{"Write"}
	w.serve().model.On("", script.Use("Ask", script.Args{"to": "user", "message": "Which name?"}),
		script.Use("Write", script.Args{"file_path": "new.txt", "content": "made"}), script.Echo)
	events := w.stream("a")
	w.say("a", "go")
	const answers = "POST /api/conversations/a/answers"
	w.expect(200, answers, fmt.Sprintf(`{"question": %d, "text": "teal"}`, events.next("asked").Question))

	approval := events.next("asked").Question
	equal(t, parse[actors.Snapshot](w.expect(200, "GET /api/conversations/a", "").body).Questions[0].ID, approval)
	w.expect(400, answers, fmt.Sprintf(`{"question": %d, "verdict": "expired"}`, approval))
	w.expect(200, answers, fmt.Sprintf(`{"question": %d, "verdict": "once"}`, approval))
	has(t, events.next("result").Text, "teal")
	equal(t, w.read("new.txt"), "made")
	has(t, w.expect(400, answers, fmt.Sprintf(`{"question": %d, "verdict": "no"}`, approval)).body, "no longer open")
	has(t, w.expect(200, "GET /api/transcripts/a", "").body, `"name":"Write"`, "teal")
}

func TestCommandTableIsServed(t *testing.T) {
	w := plan(t).serve()
	w.model.On("", script.Say("reviewed"))
	equal(t, len(parse[[]commandInfo](w.expect(200, "GET /api/commands", "").body)), len(command.Table()))
	started := parse[outcome](w.command(200, invocation{Line: `/delegate code_review look at "this"`, Conversation: "a"})).Started
	equal(t, w.result(*started).Text, "reviewed")
	equal(t, w.model.All()[0].Task, `look at "this"`)
	has(t, string(parse[outcome](w.command(200, invocation{Name: "usage", Flags: map[string]string{"by": "agent"}})).Report), `"key":"code_review"`)

	w.command(404, invocation{Line: "an ordinary sentence"})
	w.command(404, invocation{Name: "usage please"})
	w.command(400, invocation{Name: "usage", Flags: map[string]string{"per": "day"}})
	w.command(400, invocation{Name: "fork diff"})
	has(t, w.command(422, invocation{Line: "/team create poet"}), "give its flags")
}

func TestMergeIsApprovedForItsReason(t *testing.T) {
	w := plan(t)
	w.keeps(".aetheel/agents/poet.md", "You rhyme.\n")
	merge := invocation{Name: "fork merge", Args: w.serve().result(w.say("a", "experiment")).UnmergedForks, Conversation: "a", Approve: "anything"}
	asked := parse[refusal](w.command(409, merge)).Question
	equal(t, w.read(".aetheel/agents/poet.md"), "")
	merge.Approve = asked.Reason
	w.command(200, merge)
	equal(t, w.read(".aetheel/agents/poet.md"), "You rhyme.\n")
}

func TestCommandsRunInTheirConversationsView(t *testing.T) {
	w := plan(t)
	w.keeps("list.txt", "milk\n")
	w.serve()
	view := must(must(group.Add(w.ctx, w.rt, "family", "telegram:7", "")).Runtime(w.rt))
	forks := must(view.Run(w.ctx, actors.Prompt{Conversation: "theirs", Text: "experiment"})).UnmergedForks

	w.command(422, invocation{Name: "fork diff", Args: forks})
	has(t, w.command(200, invocation{Name: "fork diff", Args: forks, Conversation: "theirs"}), "+milk")
	w.command(200, invocation{Name: "fork merge", Args: forks, Conversation: "theirs"})
	equal(t, string(must(os.ReadFile(filepath.Join(w.cfg.GroupDir("family"), "list.txt")))), "milk\n")
	equal(t, w.read("list.txt"), "")
	has(t, w.command(200, invocation{Line: "/group list", Conversation: "theirs"}), "family") // the owner is still the owner
}

func TestSocketStreamsAndChecksItsMessages(t *testing.T) {
	w := plan(t).serve()
	release := make(chan struct{})
	w.model.On("job", script.Delegate("part"), script.Say("**All** done."))
	w.model.On("part", script.Reply{Text: "ok", After: release})
	conn, _ := w.dial(nil)
	for _, bad := range []string{`{`, `{"type": "watch"}`, `{"type": "shout", "conversation": "a"}`, `{"type": "watch", "conversation": "a", "after": -1}`,
		`{"type": "send", "conversation": "a"}`, `{"type": "send", "conversation": "a", "text": "job", "extra": 1}`} {
		w.check(conn.Write(w.ctx, websocket.MessageText, []byte(bad)))
		equal(t, w.frame(conn, ofType("error")).Status, 400)
	}
	w.check(wsjson.Write(w.ctx, conn, wish{Type: "send", Conversation: "a", Text: "job", ID: "m1"}))
	equal(t, w.frame(conn, ofType("accepted")).ID, "m1")
	w.check(wsjson.Write(w.ctx, conn, wish{Type: "watch", Conversation: "a"}))
	w.frame(conn, func(f received) bool {
		return len(f.Snapshot.Tasks) == 1 && f.Snapshot.Tasks[0].State == actors.Running
	})
	close(release)
	var said string
	var idle bool
	w.frame(conn, func(f received) bool { // events and snapshots keep no order between them
		if idle = idle || f.Snapshot.Conversation.State == actors.Idle; f.Event.Type == "reply" {
			said = f.HTML
		}
		return idle && said != ""
	})
	has(t, said, "<strong>All</strong>")

	_ = conn.Write(w.ctx, websocket.MessageText, make([]byte, maxBody+1)) // the server may hang up first
	for {
		if _, _, err := conn.Read(w.ctx); err != nil {
			w.check(w.ctx.Err())
			break
		}
	}
}

func TestStalledWatchersHoldUpNobodyAndAreDropped(t *testing.T) {
	w := plan(t)
	w.cfg.Budget.RequestTokens = 0
	w.check(w.open())
	w.g.stall = 3 * time.Second
	dropped := make(chan string, 2)
	routes := w.g.http.Handler
	w.g.http.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if routes.ServeHTTP(rw, r); r.Method == http.MethodGet {
			dropped <- r.URL.Path
		}
	})
	w.g.listener = narrow{w.g.listener}
	w.serve().model.On("", script.Say(strings.Repeat("word ", 200_000)))
	w.stream("a")
	conn, _ := w.dial(nil)
	w.check(wsjson.Write(w.ctx, conn, wish{Type: "watch", Conversation: "a"}))

	equal(t, len(w.result(w.say("a", "talk")).Text) > 900_000, true)
	for range 2 {
		select {
		case <-dropped:
		case <-w.ctx.Done():
			t.Fatal("a stalled watcher was kept")
		}
	}
}

// A narrow listener's connections fill up soon.
type narrow struct{ net.Listener }

func (l narrow) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetWriteBuffer(4096)
	}
	return conn, err
}

func TestDrain(t *testing.T) {
	w := plan(t).serve()
	w.model.On("", script.Say("ok"))
	events := w.stream("a")
	conn, _ := w.dial(nil)
	w.expect(200, "GET /healthz", "", "Authorization", "")
	w.g.Drain()
	w.expect(503, "GET /healthz", "", "Authorization", "")
	equal(t, w.expect(503, messages, `{"text": "hi"}`).header.Get("Retry-After"), "5")
	w.command(503, invocation{Line: "/delegate general hi"})
	w.command(200, invocation{Line: "/team status"})

	w.g.Close()
	for events.lines.Scan() {
	}
	w.check(events.lines.Err())
	if _, _, err := conn.Read(w.ctx); err == nil || w.ctx.Err() != nil {
		t.Errorf("the socket stayed open: %v", err)
	}
	equal(t, len(w.model.All()), 0)
}

func TestMetrics(t *testing.T) {
	w := plan(t).serve()
	w.model.On("job", script.Delegate("part"), script.Say("done"))
	w.model.On("part", script.Say("ok"))
	events := w.stream("private-name")
	w.say("private-name", "job")
	events.next("result")
	w.check(w.rt.Idle(w.ctx, "private-name"))
	text := w.expect(200, "GET /metrics", "").body
	has(t, text, `aetheel_http_requests_total{code="202",route="POST /api/conversations/{id}/messages"} 1`, "aetheel_streams 1\n",
		`aetheel_tasks_total{status="done"} 1`, `aetheel_results_total{status="done"} 1`, `aetheel_model_calls_total{model="mock/main"} 3`,
		"aetheel_message_store_seconds_count 1\n", "aetheel_conversations 0\n", "go_goroutines")
	equal(t, strings.Contains(text, "private-name"), false)
}
