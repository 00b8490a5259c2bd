//go:build linux

package cluster_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

var built string // the folder of the program under test

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "aetheel-build-"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(built)
		os.Exit(status)
	}))
}

// build leaves the race detector out, which Proto.Actor's cluster trips whenever its members change.
var build = sync.OnceValue(func() error {
	_, err := testenv.Build(built, "./testdata/node")
	return err
})

// patience ends a test that would otherwise hang.
const patience = 90 * time.Second

// A world is a database, a volume and a scripted model. A message "job X" makes the lead delegate "work X".
type world struct {
	testing.TB
	postgres            *testenv.Postgres
	model               *aetheeltest.Server
	root, home, project string
	// settings go into each node's file, and begin inside [providers.mock].
	settings string
	// host is where the nodes reach each other, store the database and modelURL the model.
	host, store, modelURL string
	client                http.Client

	mu       sync.Mutex
	nodes    []*node
	accepted map[message]int64 // the requests' numbers
}

type message struct{ conversation, id string }

func newWorld(t testing.TB, hosts ...string) *world {
	w := &world{TB: t, postgres: testenv.NewPostgres(t, hosts...), model: aetheeltest.NewServer(), accepted: map[message]int64{}}
	t.Cleanup(w.model.Close)
	w.must(build())
	root, err := filepath.EvalSymlinks(t.TempDir())
	w.must(err)
	w.root, w.home, w.project = root, filepath.Join(root, "home"), filepath.Join(root, "project")
	w.host, w.modelURL = append(hosts, "127.0.0.1")[0], w.model.URL
	w.store = w.url(w.host)
	w.client.Transport = &http.Transport{DisableKeepAlives: true}
	w.must(os.Mkdir(w.project, 0o700))
	w.model.On("job ", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
		if name, asked := strings.CutPrefix(r.Last, "job "); asked {
			return aetheeltest.Delegate("work " + name)
		}
		return aetheeltest.Say("SAW " + r.Last)
	}))
	w.model.On("work ", aetheeltest.Reply{Text: "worked", Delay: 50 * time.Millisecond})

	w.run(0, "usage") // makes the tables
	w.postgres.SQL(`CREATE TABLE audit (conversation BIGINT, seq BIGINT, epoch BIGINT, writer TEXT);
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO audit SELECT id, NEW.seq, epoch, current_setting('application_name') FROM conversations WHERE id = NEW.conversation;
			RETURN NEW; END $$;
		CREATE TRIGGER audit AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION audit()`)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	for began := time.Now(); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Since(began) > patience {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await waits until the script for match has had n requests.
func (w *world) await(match string, n int) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	w.must(w.model.Await(ctx, match, n))
}

func (w *world) url(host string) string {
	return fmt.Sprintf("postgres://postgres@%s:%d/postgres?sslmode=disable", host, w.postgres.Port)
}

// column returns a query's one column.
func column[T any](w *world, query string, args ...any) []T {
	w.Helper()
	conn, err := pgx.Connect(w.Context(), w.url("127.0.0.1"))
	w.must(err)
	defer conn.Close(w.Context())
	rows, _ := conn.Query(w.Context(), query, args...)
	all, err := pgx.CollectRows(rows, pgx.RowTo[T])
	w.must(err)
	return all
}

func (w *world) command(settings string, args ...string) *exec.Cmd {
	file, err := os.CreateTemp(w.root, "*.toml")
	w.must(err)
	_, err = fmt.Fprintf(file, "[model]\ndefault = \"mock/main\"\n[subagents]\nreflect_every = 0\narchive_every = 0\n[store]\nurl = %q\n"+
		"[providers.mock]\nbase_url = %q\n%s\n%s", w.store, w.modelURL, w.settings, settings)
	w.must(errors.Join(err, file.Close()))
	cmd := exec.Command(filepath.Join(built, "node"), append([]string{"--config", file.Name()}, args...)...)
	cmd.Dir, cmd.Env = w.project, []string{"AETHEEL_HOME=" + w.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// run returns what a command prints, which must end with that status.
func (w *world) run(status int, args ...string) string {
	w.Helper()
	return w.finish(status, w.command("", args...))
}

func (w *world) finish(status int, cmd *exec.Cmd) string {
	w.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	w.must(cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		w.Fatalf("%v ended with %v: %s", cmd.Args[3:], err, &out)
	}
	return out.String()
}

// A node is a process that serves.
type node struct {
	w *world
	// web and address are where it takes requests, and orders.
	web, address string
	// server goes into its [server] section.
	server string
	// prepare, unless nil, changes how it is started.
	prepare func(*exec.Cmd)

	cmd   *exec.Cmd
	ended chan struct{}
}

func (w *world) newNode(host string) *node {
	return &node{w: w, web: fmt.Sprint(host, ":", testenv.FreePort(w)), address: fmt.Sprint(host, ":", testenv.FreePort(w))}
}

// start starts nodes together.
func (w *world) start(count int) (nodes []*node) {
	w.Helper()
	for range count {
		nodes = append(nodes, w.newNode(w.host).launch())
	}
	for _, n := range nodes {
		n.ready()
	}
	return nodes
}

func (n *node) command() *exec.Cmd {
	cmd := n.w.command(fmt.Sprintf("[server]\nlisten = %q\nrequests_per_minute = 1000000\n%s\n[cluster]\nlisten = %q\n[log]\nfile = %q\n",
		n.web, n.server, n.address, n.log()), "serve")
	if n.prepare != nil {
		n.prepare(cmd)
	}
	return cmd
}

func (n *node) log() string { return filepath.Join(n.w.root, n.address+".log") }

func (n *node) launch() *node {
	log, err := os.OpenFile(n.log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	n.w.must(err)
	defer log.Close()
	cmd, ended, first := n.command(), make(chan struct{}), n.cmd == nil
	cmd.Stderr = log
	n.w.must(cmd.Start())
	n.cmd, n.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	n.w.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
		if text, _ := os.ReadFile(n.log()); first && bytes.Contains(text, []byte("\ngoroutine ")) {
			n.w.Errorf("%s crashed:\n%s", n.address, text)
		} else if first && n.w.Failed() {
			n.w.Logf("%s logged:\n%s", n.address, text[max(0, len(text)-4000):])
		}
	})
	return n
}

// ready waits until the node serves, and then lets messages go to it.
func (n *node) ready() *node {
	n.w.Helper()
	n.w.until(n.address+" to serve", func() bool {
		select {
		case <-n.ended:
			n.w.Fatalf("%s has ended", n.address)
		default:
		}
		status, _ := n.request(time.Second, "/healthz", nil)
		return status == http.StatusOK && n.state() == "serving"
	})
	n.w.mu.Lock()
	defer n.w.mu.Unlock()
	if !slices.Contains(n.w.nodes, n) {
		n.w.nodes = append(n.w.nodes, n)
	}
	return n
}

// state is empty if the node is not a member.
func (n *node) state() string {
	return strings.Join(column[string](n.w, `SELECT state FROM nodes JOIN leases ON lease = id WHERE address = $1 ORDER BY renewed DESC LIMIT 1`, n.address), "")
}

func (n *node) signal(signal syscall.Signal) { n.w.must(n.cmd.Process.Signal(signal)) }

func (n *node) kill() {
	n.signal(syscall.SIGKILL)
	<-n.ended
}

func (n *node) evicted() {
	n.w.until(n.address+" to lose its lease", func() bool { return n.state() == "" })
}

// stop ends the node as an operator would.
func (n *node) stop() {
	n.signal(syscall.SIGTERM)
	if <-n.ended; !n.cmd.ProcessState.Success() {
		n.w.Errorf("%s ended with %v", n.address, n.cmd.ProcessState)
	}
}

// request posts a body, or gets if it is nil. Every node takes the token that one of them made.
func (n *node) request(limit time.Duration, path string, body map[string]string) (status int, reply []byte) {
	ctx, cancel := context.WithTimeout(n.w.Context(), limit)
	defer cancel()
	method, data := http.MethodGet, []byte{}
	if body != nil {
		method = http.MethodPost
		data, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+n.web+path, bytes.NewReader(data))
	token, _ := os.ReadFile(filepath.Join(n.w.home, "token"))
	request.Header = http.Header{"Authorization": {"Bearer " + strings.TrimSpace(string(token))}, "Content-Type": {"application/json"}}
	response, err := n.w.client.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// offer posts a message once, and notes it if it is accepted.
func (n *node) offer(limit time.Duration, m message, text string) error {
	status, reply := n.request(limit, "/api/conversations/"+m.conversation+"/messages", map[string]string{"id": m.id, "text": text})
	var receipt struct{ Request int64 }
	if err := json.Unmarshal(reply, &receipt); err != nil || status != http.StatusAccepted {
		return fmt.Errorf("%s answered %v with %d: %s", n.address, m, status, reply)
	}
	n.w.mu.Lock()
	defer n.w.mu.Unlock()
	n.w.accepted[m] = receipt.Request
	return nil
}

func (n *node) send(conversation, text string) {
	n.w.Helper()
	n.w.must(n.offer(patience, message{conversation, text}, text))
}

// pick returns the node that a load balancer would choose at its ith turn.
func (w *world) pick(i int) *node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.nodes[i%len(w.nodes)]
}

// insist posts a message to one node after another until it is accepted.
func (w *world) insist(i int, m message) {
	for began := time.Now(); w.Context().Err() == nil; i++ {
		err := w.pick(i).offer(2*time.Second, m, "job "+m.id)
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			w.Error(err)
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// load keeps a few clients posting, several to each conversation, until stop is called. more waits for further messages.
func (w *world) load(post func(i int, m message)) (more, stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				post(client+i, message{fmt.Sprint("c", i/2), fmt.Sprint(client, "-", i)})
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	stop = func() { cancel(); clients.Wait() }
	w.Cleanup(stop)
	count := func() int { w.mu.Lock(); defer w.mu.Unlock(); return len(w.accepted) }
	return func() {
		w.Helper()
		before := count()
		w.until("more messages", func() bool { return count() >= before+20 })
	}, stop
}

// holder waits for some node to hold a lock, and returns it.
func (w *world) holder(lock string) (holder *node) {
	w.Helper()
	w.until("a holder of "+lock, func() bool {
		held := column[string](w, `SELECT address FROM nodes JOIN locks USING (lease) WHERE locks.name = $1`, lock)
		for _, n := range w.nodes {
			if slices.Contains(held, n.address) {
				holder = n
			}
		}
		return holder != nil
	})
	return holder
}

func (w *world) owner(conversation string) *node {
	w.Helper()
	return w.holder(column[string](w, `SELECT id::text FROM conversations WHERE name = $1`, conversation)[0])
}

type result struct{ Text, Status, Error string }

// idle waits until no work is open, for as long as there is less and less.
func (w *world) idle() {
	w.Helper()
	for due := math.MaxInt; due > 0; {
		before := due
		w.until("work to end", func() bool {
			due = column[int](w, `SELECT count(*)::int FROM conversations WHERE due = 1`)[0]
			return due < before
		})
	}
}

// settle waits until no work is open, and checks that each accepted message has had exactly one result, and that each
// journal has had one writer at a time.
func (w *world) settle() map[message]result {
	w.Helper()
	w.idle()
	type event struct {
		Conversation, Type string
		Request            int64
		Payload            struct {
			ID string
			result
		}
	}
	begun, ended := map[message][]int64{}, map[message][]result{}
	for _, e := range column[event](w, `SELECT json_build_object('conversation', name, 'type', type, 'request', request, 'payload', convert_from(payload, 'UTF8')::json)
		FROM events JOIN conversations ON id = conversation WHERE type IN ('requested', 'result')`) {
		if m := (message{e.Conversation, e.Payload.ID}); e.Type == "requested" {
			begun[m] = append(begun[m], e.Request)
		} else {
			m.id = fmt.Sprint(e.Request)
			ended[m] = append(ended[m], e.Payload.result)
		}
	}
	results := map[message]result{}
	for m, request := range w.accepted {
		if got := ended[message{m.conversation, fmt.Sprint(request)}]; !slices.Equal(begun[m], []int64{request}) || len(got) != 1 {
			w.Errorf("%v was accepted as request %d, began as %v and had the results %v", m, request, begun[m], got)
		} else {
			results[m] = got[0]
		}
	}
	for fault, query := range map[string]string{
		"two writers in one epoch": `SELECT conversation FROM audit GROUP BY conversation, epoch HAVING count(DISTINCT writer) > 1`,
		"a gap":                    `SELECT id FROM conversations JOIN events ON conversation = id GROUP BY id HAVING count(*) <> head OR max(seq) <> head`,
		"a task that did not end just once": `SELECT conversation FROM events GROUP BY conversation, actor
			HAVING count(*) FILTER (WHERE type = 'task_started') <> count(*) FILTER (WHERE type = 'task_ended')`,
	} {
		if found := column[int64](w, query); len(found) > 0 {
			w.Errorf("the journals %v have %s", found, fault)
		}
	}
	for _, fault := range w.model.Faults() {
		w.Error("the model saw a fault:", fault)
	}
	return results
}

// succeed is settle, where nothing may have failed.
func (w *world) succeed() map[message]result {
	w.Helper()
	results := w.settle()
	for m, r := range results {
		if r.Status != "done" {
			w.Errorf("%v ended as %s: %s", m, r.Status, cmp.Or(r.Error, r.Text))
		}
	}
	for _, ending := range column[string](w, `SELECT ending::text FROM (SELECT convert_from(payload, 'UTF8')::json AS ending FROM events WHERE type = 'task_ended' OFFSET 0) AS e
		WHERE ending->>'status' <> 'done'`) {
		w.Errorf("a task ended as %s", ending)
	}
	return results
}

// files returns the project's.
func (w *world) files() map[string]string {
	entries, err := os.ReadDir(w.project)
	w.must(err)
	files := map[string]string{}
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(w.project, entry.Name()))
		files[entry.Name()] = string(text)
	}
	return files
}
