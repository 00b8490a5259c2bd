//go:build linux

package cluster_test

import (
	"bufio"
	"encoding/json"
	"fmt"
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

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
)

type member struct {
	Node, Address, State string
	Conversations        int
	Seen                 time.Time
}

func (w *world) status() (members []member) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(0, "cluster", "status", "--json")), &members))
	return members
}

// burst posts count new conversations at once, by way of the nodes given.
func (w *world) burst(prefix string, count int, text string, nodes ...*node) {
	var clients sync.WaitGroup
	for i := range count {
		clients.Go(func() {
			if err := nodes[i%len(nodes)].offer(patience, message{fmt.Sprint(prefix, i), "m"}, text); err != nil {
				w.Error(err)
			}
		})
	}
	clients.Wait()
}

func TestRollingUpgradeFailsNoRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.start(2)
	var balancer sync.RWMutex // a node is stopped only once it has no request open
	more, stop := w.load(func(i int, m message) {
		balancer.RLock()
		defer balancer.RUnlock()
		if err := w.pick(i).offer(patience, m, "job "+m.id); err != nil && w.Context().Err() == nil {
			t.Error(err)
		}
	})
	for _, n := range old {
		more()
		w.start(1)
		more()
		w.run(0, "cluster", "drain", n.address)
		more() // it still passes requests on
		members := w.status()
		m := members[slices.IndexFunc(members, func(m member) bool { return m.Address == n.address })]
		if health, _ := n.request(patience, "/healthz", nil); m.State != "drained" || m.Conversations != 0 || m.Seen.IsZero() || health != http.StatusServiceUnavailable {
			t.Errorf("the drained node is %+v, and its health %d", m, health)
		}
		balancer.Lock()
		w.nodes = w.nodes[1:]
		balancer.Unlock()
		n.stop()
	}
	more()
	stop()
	w.succeed()
	if members := w.status(); len(members) != 2 {
		t.Errorf("the members are %+v", members)
	}
	if said := w.run(2, "cluster", "drain", "nobody"); !strings.Contains(said, "no node is named") {
		t.Error(said)
	}
	w.nodes[0].stop()
	if said := w.run(2, "cluster", "drain", w.status()[0].Node); !strings.Contains(said, "only node") {
		t.Error(said)
	}
}

func TestBurstGoesToTheLeastLoaded(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("wait", aetheeltest.Reply{Text: "done", After: gate})
	first := w.start(1)[0]
	w.burst("early", 20, "wait", first)
	w.start(2)
	w.burst("late", 70, "wait", first)
	for _, m := range w.status() {
		if share := len(w.accepted) / 3; m.Conversations < share/2 || m.Conversations > share*3/2 {
			t.Errorf("%s has %d of %d conversations", m.Address, m.Conversations, len(w.accepted))
		}
	}
	// A terminal on the same store reaches the owner too.
	w.run(0, "cancel", "-c", "late0")
	close(gate)
	if r := w.settle()[message{"late0", "m"}]; r.Status != "cancelled" {
		t.Errorf("the cancelled request ended as %+v", r)
	}
}

// upgraded starts a node that has the kind "shout".
func (w *world) upgraded() *node {
	n := w.newNode(w.host)
	n.prepare = func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "SHOUT=1") }
	return n.launch().ready()
}

func TestNewWorkGoesToANodeThatHasItsKinds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.settings = "[subagents.types.crier]\nengine = \"shout\""
	file := filepath.Join(w.root, "text")
	w.must(os.WriteFile(file, []byte("hear ye"), 0o600))
	w.model.On("lead", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "crier", "task": file}), aetheeltest.Echo)
	nodes := []*node{w.upgraded(), w.start(1)[0]}
	w.burst("direct", 8, "@crier "+file, nodes...)
	w.burst("led", 8, "lead", nodes...)
	for m, r := range w.succeed() {
		if !strings.Contains(r.Text, "HEAR YE") {
			t.Errorf("%v was answered with %q", m, r.Text)
		}
	}
}

func TestCustomKindMovesOnlyToANodeThatHasIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.settings = "[subagents.types.crier]\nengine = \"shout\""
	file, first := filepath.Join(w.root, "text"), w.upgraded()
	wanted := func() bool { return os.Remove(file+".wanted") == nil }
	first.send("cry", "@crier "+file)
	w.until("the task", wanted)
	w.start(1)
	first.kill()
	first.evicted()
	epoch := func() int64 { return column[int64](w, `SELECT epoch FROM conversations WHERE name = 'cry'`)[0] }
	before := epoch()
	w.until("the other node to look at it", func() bool { return epoch() > before+1 })
	w.upgraded()
	w.until("the task to move", wanted)
	w.must(os.WriteFile(file, []byte("hear ye"), 0o600))
	if r := w.succeed()[message{"cry", "@crier " + file}]; r.Text != "HEAR YE" {
		t.Errorf("it ended as %+v", r)
	}
}

func TestScheduleMovesWithItsNode(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("", aetheeltest.Reply{Text: "tock", After: gate})
	w.start(2)
	w.run(0, "cron", "add", "@every 24h", "tick")
	store, err := postgres.Open(t.Context(), w.url("127.0.0.1"), "")
	w.must(err)
	defer store.Close()
	schedules := persistence.ShelfOf[map[string]json.RawMessage](store, "schedules")
	fallDue := func(when string) {
		jobs, err := schedules.All(t.Context())
		w.must(err)
		for id, job := range jobs {
			job["next"] = fmt.Appendf(nil, "%q", when)
			w.must(schedules.Put(id, job))
		}
	}
	movedOn := func() bool {
		return column[bool](w, `SELECT (record::jsonb->>'next')::timestamptz > now() FROM shelves WHERE shelf = 'schedules'`)[0]
	}
	fallDue("2020-01-01T00:00:00Z")
	w.await("", 1)
	w.holder("service-scheduler").kill()
	close(gate)
	w.until("the run that was cut short", movedOn)
	fallDue("2020-01-02T00:00:00Z")
	w.until("the next run", movedOn)
	w.succeed()
	if results := column[int64](w, `SELECT count(*) FROM events WHERE type = 'result' GROUP BY conversation`); !slices.Equal(results, []int64{1, 1}) {
		t.Errorf("the runs have %v results", results)
	}
}

func TestDailyBudgetHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.settings = "[providers.mock.models.main]\nmax_output_tokens = 1000\ninput_usd = 0\noutput_usd = 1000\n[budget]\ndaily_usd = 5.5"
	w.model.On("spend", aetheeltest.Reply{Text: "a dollar", Usage: aetheeltest.Usage{Input: 1, Output: 1000}, Delay: 200 * time.Millisecond})
	w.burst("c", 30, "spend", w.start(3)...)
	done := 0
	for m, r := range w.settle() {
		if r.Status == "done" {
			done++
		} else if !strings.Contains(r.Error, "budget.daily_usd") {
			t.Errorf("%v ended as %+v", m, r)
		}
	}
	if spent := column[float64](w, `SELECT sum(usd) FROM usage`)[0]; done != 5 || spent > 5.5 {
		t.Errorf("%d calls were made, for $%v", done, spent)
	}
}

func TestNodeSaysWhatIsWrongWithItsSetup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	expect := func(cmd *exec.Cmd, want string) {
		t.Helper()
		if said := w.finish(2, cmd); !strings.Contains(said, want) {
			t.Errorf("it said %q, and not %q", said, want)
		}
	}
	at := func(home string) *exec.Cmd {
		cmd := w.newNode(w.host).command()
		cmd.Env[0] = "AETHEEL_HOME=" + home
		return cmd
	}
	expect(w.command("", "cluster", "status"), "there is no cluster")
	first := w.start(1)[0]
	expect(at(filepath.Join(w.root, "empty")), "is not the volume that this cluster's nodes share")

	copied := filepath.Join(w.root, "copy")
	w.must(os.CopyFS(filepath.Join(copied, ".nodes"), os.DirFS(filepath.Join(w.home, ".nodes"))))
	w.must(os.CopyFS(filepath.Join(copied, "workspace"), os.DirFS(filepath.Join(w.home, "workspace"))))
	expect(at(copied), "has its home at "+w.home)

	taken := w.newNode(w.host)
	taken.address = first.address
	expect(taken.command(), "change cluster.listen")

	// This is how a copy of the workspace, made before the first node started, looks at the same path.
	w.must(os.Remove(filepath.Join(w.home, "workspace", ".nodes", w.status()[0].Node)))
	expect(at(w.home), "must share one volume, not copies")

	local := at(filepath.Join(w.root, "local"))
	w.must(os.WriteFile(local.Args[2], []byte(w.model.TOML()+"[cluster]\n"), 0o600))
	expect(local, "set store.url")
	if members := w.status(); len(members) != 1 {
		t.Errorf("the members are %+v", members)
	}
}

func TestImportedStoreGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	local := w.command("", "run", "-c", "old", "job before")
	w.must(os.WriteFile(local.Args[2], []byte(w.model.TOML()), 0o600))
	w.finish(0, local)
	if said := w.run(0, "cluster", "import"); !strings.Contains(said, "Copied 1 conversations") {
		t.Error(said)
	}
	if said := w.run(2, "cluster", "import"); !strings.Contains(said, "not empty") {
		t.Error(said)
	}
	w.start(1)[0].send("old", "job after")
	w.succeed()
	if asked := w.model.Requests("job "); !strings.Contains(asked[len(asked)-1].Heard, "job before") {
		t.Error("the conversation has lost its history")
	}
}

func TestLocalClusterScript(t *testing.T) {
	t.Parallel()
	w := newWorld(t) // for its model and its program
	settings := filepath.Join(w.root, "settings.toml")
	w.must(os.WriteFile(settings, []byte(w.model.TOML()), 0o600))
	var ports []string
	for range 3 {
		ports = append(ports, fmt.Sprint(testenv.FreePort(t)))
	}
	script := exec.Command("../../examples/cluster/local.sh")
	script.Env = []string{"PATH=" + os.Getenv("PATH"), "AETHEEL=" + filepath.Join(built, "node"), "SETTINGS=" + settings, "PORTS=" + strings.Join(ports, " ")}
	out, err := script.StdoutPipe()
	w.must(err)
	script.Stderr = t.Output()
	w.must(script.Start())
	stop := func() { _ = script.Process.Signal(syscall.SIGTERM) }
	defer time.AfterFunc(patience, stop).Stop()
	var folder string
	serving := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		serving += strings.Count(lines.Text(), " serving ")
		if home, found := strings.CutPrefix(strings.TrimSpace(lines.Text()), "export AETHEEL_HOME="); found {
			folder = filepath.Dir(home)
			stop()
		}
	}
	_ = script.Wait()
	if _, err := os.Stat(folder); serving != 3 || folder == "" || err == nil {
		t.Errorf("%d nodes served, and it left %q", serving, folder)
	}
}
