package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token  = "test-token-0123456789"
	secret = "test-secret-0123456789"
)

// A world is a server with a scripted model, and a client for it.
type world struct {
	testing.TB
	ctx    context.Context
	model  *script.Server
	cfg    *config.Config
	env    map[string]string
	rt     *aetheel.Runtime
	g      *Gateway
	client *http.Client
}

// plan makes a world whose settings can still be changed.
func plan(t testing.TB) *world {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	root := must(filepath.EvalSymlinks(t.TempDir()))
	w := &world{TB: t, ctx: ctx, model: script.NewServer(), client: &http.Client{Transport: &http.Transport{}}}
	w.env = map[string]string{"AETHEEL_TOKEN": token, "HOOK_SECRET": secret}
	w.cfg = w.model.Config(filepath.Join(root, "home"), filepath.Join(root, "storefront"))
	w.cfg.Server.Listen, w.cfg.Getenv = "127.0.0.1:0", func(name string) string { return w.env[name] }
	w.write("README.md", "A project.\n")
	t.Cleanup(func() {
		cancel()
		w.client.CloseIdleConnections()
		w.model.Close()
		for _, fault := range w.model.Faults() {
			t.Error("the model saw a fault:", fault)
		}
	})
	return w
}

// start fixes the settings.
func (w *world) start() {
	w.rt = must(aetheel.Start(w.ctx, w.cfg))
	w.Cleanup(func() { w.check(w.rt.Close()) })
}

func (w *world) open() (err error) {
	if w.rt == nil {
		w.start()
	}
	if w.g, err = Open(w.ctx, w.rt); err == nil {
		w.Cleanup(w.g.Close)
	}
	return err
}

func (w *world) serve() *world {
	w.Helper()
	if w.g == nil {
		w.check(w.open())
	}
	w.g.Start(w.rt.Serve(nil))
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in: %.2000s", part, text)
		}
	}
}

func (w *world) write(name, text string) string {
	path := filepath.Join(w.cfg.Project, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// read returns nothing for a missing file.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.cfg.Project, name))
	return string(data)
}

// headers makes those of a request from names and values. It has the token unless they replace it.
func headers(pairs ...string) http.Header {
	header := http.Header{"Authorization": {"Bearer " + token}}
	for i := 0; i < len(pairs); i += 2 {
		if header.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			header.Del(pairs[i])
		}
	}
	return header
}

// begin sends a request, such as "GET /metrics", and returns once the response's head has come.
func (w *world) begin(route string, body io.Reader, pairs ...string) *http.Response {
	w.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(w.ctx, method, w.g.URL()+path, body))
	request.Header = headers(pairs...)
	response, err := w.client.Do(request)
	w.check(err)
	return response
}

type answered struct {
	body   string
	header http.Header
}

// expect makes a request, which must get the status.
func (w *world) expect(status int, route, body string, pairs ...string) answered {
	w.Helper()
	response := w.begin(route, strings.NewReader(body), pairs...)
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		w.Fatalf("%s %.80s %q: got %d, want %d: %.300s", route, body, pairs, response.StatusCode, status, text)
	}
	return answered{text, response.Header}
}

func parse[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Errorf("%w in %q", err, text))
	}
	return value
}

func (w *world) say(conversation, text string) receipt {
	w.Helper()
	return parse[receipt](w.expect(202, "POST /api/conversations/"+conversation+"/messages", string(must(json.Marshal(message{Text: text})))).body)
}

func (w *world) result(r receipt) actors.Result {
	w.Helper()
	result, err := w.rt.Wait(w.ctx, actors.Ticket{Conversation: r.Conversation, Request: r.Request, After: r.After}, nil)
	w.check(err)
	return result
}

func (w *world) command(status int, in invocation) string {
	w.Helper()
	return w.expect(status, "POST /api/commands", string(must(json.Marshal(in)))).body
}

// An event is what the tests read of one.
type event struct {
	Type, Text, Task string
	Seq, Question    int64
}

type stream struct {
	*world
	lines *bufio.Scanner
}

func (w *world) stream(conversation string, pairs ...string) stream {
	w.Helper()
	response := w.begin("GET /api/conversations/"+conversation+"/events", nil, pairs...)
	w.Cleanup(func() { response.Body.Close() })
	equal(w, response.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, 4*maxBody)
	return stream{w, lines}
}

// next returns the next event of a type or, if that is empty, of any.
func (s stream) next(kind string) event {
	s.Helper()
	for s.lines.Scan() {
		if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok {
			if e := parse[event](data); kind == "" || e.Type == kind {
				return e
			}
		}
	}
	s.Fatalf("the stream ended with no %s: %v", kind, s.lines.Err())
	return event{}
}

// dial opens the WebSocket, or returns the status that refused it.
func (w *world) dial(protocols []string, pairs ...string) (*websocket.Conn, int) {
	w.Helper()
	options := &websocket.DialOptions{HTTPClient: w.client, HTTPHeader: headers(pairs...), Subprotocols: protocols}
	conn, response, err := websocket.Dial(w.ctx, w.g.URL()+"/ws", options) //nolint:bodyclose // Dial closes it
	if response == nil {
		panic(err)
	}
	if conn != nil {
		conn.SetReadLimit(-1)
		w.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

// A received frame is what the tests read of one.
type received struct {
	Type, HTML, ID string
	Status         int
	Event          event
	Snapshot       actors.Snapshot
	Receipt        receipt
}

func (w *world) frame(conn *websocket.Conn, wanted func(received) bool) received {
	w.Helper()
	for {
		var f received
		if w.check(wsjson.Read(w.ctx, conn, &f)); wanted(f) {
			return f
		}
	}
}

func ofType(kind string) func(received) bool { return func(f received) bool { return f.Type == kind } }

func delegate(agent, task string, more ...string) script.Call {
	args := script.Args{"agent": agent, "task": task}
	for i := 0; i < len(more); i += 2 {
		args[more[i]] = more[i+1]
	}
	return script.Call{Name: "Delegate", Args: args}
}

// keeps scripts a request whose task writes a file, in a fork that is kept. The message "experiment" starts it.
func (w *world) keeps(name, content string) {
	w.model.On("experiment", script.Reply{Calls: []script.Call{delegate("coding", "try it", "fork", "full_copy")}}, script.Say("It is kept."))
	w.model.On("try it", script.Use("Write", script.Args{"file_path": name, "content": content}), script.Say("Tried."))
	w.cfg.Subagents.Types = map[string]config.Type{"coding": {ForkStrategy: config.FullCopy}}
}
