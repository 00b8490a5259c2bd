//go:build unix

package gateway

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket/wsjson"

	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// stock starts the server, and makes a conversation called "long" and many short ones from copies of real requests. It
// returns the number of the long one's last result.
func (w *world) stock(events, conversations, agents int) (last int64) {
	for i := range agents {
		w.write(fmt.Sprintf(".aetheel/agents/agent%d.md", i), "---\ndescription: Knows one subject well\n---\nYou help.\n")
	}
	w.cfg.Subagents.ReflectEvery, w.cfg.Subagents.ArchiveEvery = 0, 0
	w.serve().model.On("", script.Say(strings.Repeat("A **sentence** of the `reply`. ", 10)))
	var turn receipt
	for _, name := range []string{"short", "long", "long"} {
		turn = w.say(name, "What is left to do?")
		w.result(turn)
		w.check(w.rt.Idle(w.ctx, name))
	}
	db := must(sql.Open("sqlite", filepath.Join(w.cfg.Home, "aetheel.db")))
	defer db.Close()
	length := must(w.rt.Store().Find(w.ctx, "long")).Head - turn.After
	must(db.Exec(fmt.Sprintf(`
		WITH RECURSIVE copies (n) AS (SELECT %[1]d UNION ALL SELECT n + %[1]d FROM copies WHERE n < %[2]d)
		INSERT INTO events SELECT 2, seq + n, actor, iif(request = 0, 0, request + n), type, version, time, node, 0, 0, 0, payload
			FROM copies CROSS JOIN events WHERE conversation = 2 AND seq > %[3]d;
		UPDATE conversations SET (head, settled) = (SELECT max(seq), max(seq) FROM events WHERE conversation = 2) WHERE id = 2;
		WITH RECURSIVE copies (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM copies WHERE n < %[4]d)
		INSERT INTO conversations (id, name, project, origin, title, epoch, head, settled, updated)
			SELECT n, 'copy-' || n, project, origin, title, epoch, head, settled, updated - n FROM copies, conversations WHERE id = 1;
		INSERT INTO events SELECT id, seq, actor, request, type, version, time, node, 0, 0, 0, payload
			FROM conversations CROSS JOIN events WHERE conversation = 1 AND id > 2`, length, events, turn.After, conversations)))
	w.check(persistence.Reseal(w.ctx, db))
	return must(w.rt.Store().Last(w.ctx, 2, "result", int64(2*events)))
}

func TestPageOpensALongConversationAtItsEnd(t *testing.T) {
	w := plan(t)
	w.stock(2400, 3, 0)
	w.result(w.say("long", "the latest"))
	steps := parse[[]step](w.expect(200, "GET /api/transcripts/long", "").body)
	all := fmt.Sprint(len(steps) / 2)
	equal(t, parse[[]step](w.expect(200, "GET /api/transcripts/long?last=2", "").body)[0].Text, steps[len(steps)-2].Text)

	b := w.visit()
	b.click(`.conversation[href$="/long"]`, "")
	b.sees(".prompt", "the latest")
	b.until(`document.querySelectorAll(".prompt").length < ` + all)
	b.click("#log button", "Show earlier messages")
	b.until(`document.querySelectorAll(".prompt").length === ` + all)
	b.loses("#log button")

	b.click(".task .about", "lead")
	b.sees("dialog .told", "the latest")
	equal(t, b.eval(`document.querySelectorAll("dialog .told").length`), "250")
	b.click("dialog button", "Show earlier steps")
	b.until(`document.querySelectorAll("dialog .told").length === ` + all)
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkRoutes times each route on a small store and on a big one. The client and the model share the process, and
// so count in its CPU time. A route that starts work is timed until that has ended.
func BenchmarkRoutes(b *testing.B) {
	for _, size := range []struct {
		name                          string
		events, conversations, agents int
	}{{"small", 100, 10, 5}, {"big", 100_000, 10_000, 500}} {
		b.Run(size.name, func(b *testing.B) {
			w := plan(b)
			w.ctx = b.Context() // with no deadline
			w.cfg.Server.RequestsPerMinute = 1_000_000
			w.cfg.Webhooks = map[string]config.Webhook{"ci": {SecretEnv: "HOOK_SECRET"}}
			last := w.stock(size.events, size.conversations, size.agents)
			measure := func(name string, f func(*world)) {
				b.Run(strings.ReplaceAll(name, "/", "."), func(b *testing.B) {
					client := new(*w)
					client.TB = b
					f(client) // a first use may fill a cache, or compact a history
					b.ReportAllocs()
					began := cpuTime()
					for b.Loop() {
						f(client)
					}
					b.ReportMetric((cpuTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
				})
			}
			simple := func(status int, route, body string) {
				measure(route, func(w *world) { w.expect(status, route, body) })
			}
			for _, path := range []string{
				"", "healthz", "static/main.js", "metrics", "api/commands", "api/conversations", "api/conversations/long", "api/transcripts/long",
				"api/transcripts/long?last=500",
			} {
				simple(200, "GET /"+path, "")
			}
			simple(200, "POST /api/session", "{}")
			simple(200, "DELETE /api/session", "")
			simple(400, "POST /api/conversations/long/answers", `{"question": 1, "verdict": "no"}`) // none is open
			simple(202, "POST /api/conversations/long/resume", "{}")                                // nothing has stopped
			for _, line := range []string{"team list", "team status", "conversations", "tasks", "usage", "fork list"} {
				measure("POST /api/commands "+line, func(w *world) { w.command(200, invocation{Line: "/" + line, Conversation: "long"}) })
			}
			measure("GET /api/conversations/long/events", func(w *world) {
				events := w.stream("long")
				for end := fmt.Sprint("id: ", last); events.lines.Text() != end; {
					if !events.lines.Scan() {
						w.Fatal("the stream has ended:", events.lines.Err())
					}
				}
			})
			for _, latest := range []uint32{0, 2000} {
				measure(fmt.Sprint("GET /ws last=", latest), func(w *world) {
					conn, _ := w.dial(nil)
					w.check(wsjson.Write(w.ctx, conn, wish{Type: "watch", Conversation: "long", Last: latest}))
					var drawn, told bool
					w.frame(conn, func(f received) bool {
						drawn, told = drawn || f.Type == "snapshot", told || f.Event.Seq == last
						return drawn && told
					})
				})
			}
			measure(ci, func(w *world) {
				w.result(parse[receipt](w.expect(202, ci, "{}", "Authorization", "Bearer "+secret).body))
			})
			for _, name := range []string{"short", "long"} {
				measure("POST /api/conversations/"+name+"/messages", func(w *world) {
					w.result(w.say(name, "And now?"))
					w.check(w.rt.Idle(w.ctx, name))
				})
			}
		})
	}
}
