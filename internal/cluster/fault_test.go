//go:build linux

package cluster_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

func write(name, text string) aetheeltest.Reply {
	return aetheeltest.Use("Write", aetheeltest.Args{"file_path": name, "content": text})
}

// edit scripts a lead that writes a file and then has a subagent take these steps, so that two forks are open.
func (w *world) edit(steps ...aetheeltest.Step) {
	w.model.On("edit", write("lead.txt", "lead"), aetheeltest.Use("Delegate", aetheeltest.Args{"task": "change", "fork": "copy_on_write"}), aetheeltest.Echo)
	w.model.On("change", steps...)
}

// reached waits until the subagent has asked for a step that many times.
func (w *world) reached(step, times int) {
	w.Helper()
	w.until(fmt.Sprint("step ", step), func() bool {
		count := 0
		for _, r := range w.model.Requests("change") {
			if r.Step == step {
				count++
			}
		}
		return count >= times
	})
}

func (w *world) expectFiles(want map[string]string) {
	w.Helper()
	if got := w.files(); !maps.Equal(got, want) {
		w.Errorf("the project holds %v, not %v", got, want)
	}
}

func TestKilledNodeWithOpenForks(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	second := write("second.txt", "second")
	second.After = gate
	w.edit(write("first.txt", "first"), second, aetheeltest.Say("changed"))
	w.start(3)[0].send("edit", "edit")
	more, stop := w.load(w.insist)
	w.reached(1, 1)
	more()
	w.owner("edit").kill()
	w.reached(1, 2)
	w.expectFiles(nil)
	close(gate)
	more()
	stop()
	w.succeed()
	w.expectFiles(map[string]string{"lead.txt": "lead", "first.txt": "first", "second.txt": "second"})
}

func TestPausedNodeWithARunningCommand(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bwrap")
	w, gate, signals := newWorld(t), make(chan struct{}), t.TempDir()
	signalled := func(name string) func() bool {
		return func() bool { _, err := os.Stat(filepath.Join(signals, name)); return err == nil }
	}
	w.settings = fmt.Sprintf("[sandbox]\nkind = \"bubblewrap\"\nmounts = [%q]", signals+":rw")
	script := fmt.Sprintf(`printf early > early.txt; touch %[1]s/began; until [ -e %[1]s/go ]; do sleep 0.05; done
		printf late > late.txt; printf late > first.txt; touch %[1]s/ended`, signals)
	again := aetheeltest.Use("Bash", aetheeltest.Args{"command": "cat first.txt > copy.txt"})
	again.After = gate
	w.edit(write("first.txt", "first"), aetheeltest.Use("Bash", aetheeltest.Args{"command": script}), again, aetheeltest.Say("changed"))
	w.start(3)[0].send("edit", "edit")
	more, stop := w.load(w.insist)
	w.until("the command", signalled("began"))
	more()

	paused := w.owner("edit")
	paused.signal(syscall.SIGSTOP)
	w.reached(2, 1)
	w.must(os.WriteFile(filepath.Join(signals, "go"), nil, 0o600))
	w.until("the paused node's command to end", signalled("ended"))
	paused.signal(syscall.SIGCONT)
	paused.ready()
	close(gate)
	more()
	stop()
	w.succeed()
	w.expectFiles(map[string]string{"lead.txt": "lead", "first.txt": "first", "early.txt": "early", "copy.txt": "first"})
	if heard := w.model.Requests("change"); !strings.Contains(heard[len(heard)-1].Results[1], "unknown") {
		t.Errorf("of the cut-off command, the model was told %q", heard[len(heard)-1].Results[1])
	}
}

// An island is a network namespace, joined to this one by a cable.
type island struct {
	testing.TB
	ip, name string
	// near and far are the addresses at the cable's ends.
	near, far string
}

func newIsland(t *testing.T) *island {
	pid := os.Getpid()
	subnet := fmt.Sprintf("198.18.%d.", pid/64%256) // set aside for tests of networks
	i := &island{TB: t, ip: testenv.Need(t, "ip"), name: fmt.Sprint("aeth", pid), near: fmt.Sprint(subnet, pid%64*4+1), far: fmt.Sprint(subnet, pid%64*4+2)}
	if out, err := exec.Command(i.ip, "netns", "add", i.name).CombinedOutput(); err != nil {
		t.Skipf("only root can make a network namespace: %s", out)
	}
	t.Cleanup(func() { i.do("netns delete %[1]s") })
	i.do("link add %[1]s type veth peer name cable netns %[1]s")
	t.Cleanup(func() { i.do("link delete %[1]s") })
	i.do("address add %[2]s/30 dev %[1]s", "link set %[1]s up", "-n %[1]s address add %[3]s/30 dev cable", "-n %[1]s link set lo up", "-n %[1]s link set cable up")
	return i
}

func (i *island) do(commands ...string) {
	i.Helper()
	for _, command := range commands {
		command = fmt.Sprintf(command, i.name, i.near, i.far)
		if out, err := exec.Command(i.ip, strings.Fields(command)...).CombinedOutput(); err != nil {
			i.Fatalf("ip %s: %v: %s", command, err, out)
		}
	}
}

func TestPartition(t *testing.T) {
	t.Parallel()
	island := newIsland(t)
	w, gate := newWorld(t, island.near), make(chan struct{})
	model, _ := url.Parse(strings.TrimSuffix(w.model.URL, "/v1"))
	listener, err := net.Listen("tcp", island.near+":0")
	w.must(err)
	bridge := &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(model) }, Transport: w.client.Transport,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {},
	}}
	go func() { _ = bridge.Serve(listener) }()
	t.Cleanup(func() { bridge.Close() })
	w.modelURL, w.settings = "http://"+listener.Addr().String()+"/v1", "[providers.mock.models.main]\ninput_usd = 0.01\noutput_usd = 0.01"
	w.edit(write("first.txt", "first"), aetheeltest.Reply{Text: "changed", After: gate})

	far := w.newNode(island.far)
	far.prepare = func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = island.ip, append([]string{"ip", "netns", "exec", island.name}, cmd.Args...)
	}
	far.launch().ready().send("edit", "edit")
	w.reached(1, 1)
	w.start(2)
	more, stop := w.load(w.insist)
	more()

	island.do("-n %[1]s link set cable down")
	w.reached(1, 2)
	w.until("the node to stop by itself", func() bool {
		log, _ := os.ReadFile(far.log())
		return strings.Contains(string(log), "service stopped") || strings.Contains(string(log), "conversation stopped")
	})
	close(gate)
	more()
	island.do("-n %[1]s link set cable up")
	far.ready()
	stop()
	for _, n := range w.nodes[1:] { // so that the node must show that it works again
		n.stop()
	}
	far.send("last", "job last")
	w.succeed()
	w.expectFiles(map[string]string{"lead.txt": "lead", "first.txt": "first"})
}

func TestDatabaseRestart(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	w.edit(write("first.txt", "first"), aetheeltest.Reply{Text: "changed", After: gate})
	w.start(3)[0].send("edit", "edit")
	w.reached(1, 1)
	more, stop := w.load(func(i int, m message) { // no request may fail, though each is made only once
		if err := w.pick(i).offer(patience, m, "job "+m.id); err != nil && w.Context().Err() == nil {
			t.Error(err)
		}
	})
	more()
	w.postgres.Stop()
	w.postgres.Start()
	more()

	leases := column[string](w, `SELECT id FROM leases`)
	w.postgres.Stop()
	time.Sleep(3 * time.Second) // an outage as long as a lease
	w.postgres.Start()
	w.reached(1, 2)
	w.until("every lease to be given up", func() bool { return len(column[string](w, `SELECT id FROM leases WHERE id = ANY ($1)`, leases)) == 0 })
	more()
	close(gate)
	stop()
	w.succeed()
	w.expectFiles(map[string]string{"lead.txt": "lead", "first.txt": "first"})
}

// TestSoak takes its seed from AETHEEL_SEED, if that is set.
func TestSoak(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("AETHEEL_SEED"), 10, 64)
	t.Log("seed", seed)
	w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
	nodes := w.start(3)
	// One subagent in twenty changes a file.
	w.model.On("job ", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
		return aetheeltest.Use("Delegate", aetheeltest.Args{"task": "work " + strings.TrimPrefix(r.Task, "job "), "fork": "copy_on_write"})
	}), aetheeltest.Echo)
	w.model.On("work ", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
		if i, _ := strconv.Atoi(strings.Fields(r.Task)[1]); i%20 == 0 {
			return write(strconv.Itoa(i), "written")
		}
		return aetheeltest.Reply{Text: "worked", Delay: 200 * time.Millisecond}
	}), aetheeltest.Reply{Text: "worked", Delay: 200 * time.Millisecond})
	faults := []func(*node){
		func(n *node) { n.kill(); n.launch().ready() },
		func(n *node) { n.kill(); n.evicted(); n.launch().ready() },
		func(n *node) { n.signal(syscall.SIGSTOP); n.evicted(); n.signal(syscall.SIGCONT); n.ready() },
		func(n *node) {
			n.signal(syscall.SIGSTOP)
			time.Sleep(time.Duration(random.IntN(3500)) * time.Millisecond)
			n.signal(syscall.SIGCONT)
		},
		func(n *node) { n.stop(); n.launch().ready() },
		func(*node) { w.postgres.Stop(); w.postgres.Start() },
	}
	const rounds, each = 10, 100
	order := append(random.Perm(len(faults)), random.Perm(len(faults))...)
	for round := range rounds {
		var clients sync.WaitGroup
		t.Cleanup(clients.Wait)
		asked := len(w.model.Requests("job "))
		for client := range 10 {
			clients.Go(func() {
				for i := round*each + client; i < (round+1)*each; i += 10 {
					w.insist(i, message{fmt.Sprint("c", i), fmt.Sprint(i)})
				}
			})
		}
		w.await("job ", asked+1+random.IntN(each/2))
		faults[order[round]](nodes[random.IntN(len(nodes))])
		clients.Wait()
	}
	results := w.succeed()
	for m, r := range results {
		if strings.Count(r.Text, "worked") != 1 {
			t.Errorf("%v was answered with %q", m, r.Text)
		}
	}
	if len(results) != rounds*each {
		t.Errorf("there are %d results", len(results))
	}
	for name, text := range w.files() {
		if i, err := strconv.Atoi(name); err != nil || i%20 != 0 || text != "written" {
			t.Errorf("the project has %q in %s", text, name)
		}
	}
	for i := 0; i < rounds*each; i += 20 { // a write that was cut off is reported, and not made again
		cut := false
		for _, r := range w.model.Requests("work ") {
			cut = cut || strings.Fields(r.Task)[1] == strconv.Itoa(i) && strings.Contains(r.Last, "unknown")
		}
		if _, err := os.Stat(filepath.Join(w.project, strconv.Itoa(i))); err != nil && !cut {
			t.Error(err)
		}
	}
}
