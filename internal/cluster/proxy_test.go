//go:build linux

package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence/postgres"
)

// A fate is what a proxy does with some bytes.
type fate int

const (
	carry fate = iota
	swallow
	hangUp
)

// proxy puts itself between the database and what is started from now on. rule sees all that either end sends. drop
// closes the connections that are open.
func (w *world) proxy(rule func(data []byte) fate) (drop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	target := fmt.Sprint("127.0.0.1:", w.postgres.Port)
	w.store = strings.Replace(w.store, target, listener.Addr().String(), 1)
	var running sync.WaitGroup
	var open sync.Map
	pump := func(to, from net.Conn) {
		open.Store(from, true)
		defer open.Delete(from)
		defer to.Close()
		defer context.AfterFunc(w.Context(), func() { from.Close() })()
		for data := make([]byte, 64<<10); ; {
			n, err := from.Read(data)
			if fate := rule(data[:n]); err != nil || fate == hangUp {
				return
			} else if fate == carry {
				_, _ = to.Write(data[:n]) // the other direction notices a failure
			}
		}
	}
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if database, err := net.Dial("tcp", target); err != nil {
				client.Close()
			} else {
				running.Go(func() { pump(database, client) })
				running.Go(func() { pump(client, database) })
			}
		}
	})
	w.Cleanup(func() { listener.Close(); running.Wait() })
	return func() {
		for end := range open.Range {
			end.(net.Conn).Close()
		}
	}
}

// The first message loses the answer to its first commit, the second to its second, and so on until one has too few.
func TestLostAnswerToACommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.settings = "[providers.mock.models.main]\ninput_usd = 0.01\noutput_usd = 0.01"
	var left atomic.Int32
	w.proxy(func(data []byte) fate {
		if bytes.Contains(data, []byte("C\x00\x00\x00\x0bCOMMIT\x00")) && left.Add(-1) == 0 {
			return hangUp
		}
		return carry
	})
	nodes := w.start(2)
	for nth := int32(1); left.Load() <= 0; nth++ {
		left.Store(nth)
		nodes[nth%2].send(fmt.Sprint("c", nth), fmt.Sprint("job ", nth))
		w.idle()
	}
	results := w.succeed()
	for m, r := range results {
		if strings.Count(r.Text, "worked") != 1 {
			t.Errorf("%v was answered with %q", m, r.Text)
		}
	}
	// No call was in flight at any of these commits, so none is made or paid for twice.
	asked, paid := len(w.model.All()), column[int](w, `SELECT sum(calls)::int FROM usage`)[0]
	if holds := column[string](w, `SELECT id FROM holds`); len(results) < 6 || asked != 3*len(results) || paid != asked || len(holds) > 0 {
		t.Errorf("%d messages made %d calls, paid for %d and left %d holds", len(results), asked, paid, len(holds))
	}
}

func TestLockIsWonThoughItsAnswerIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	drop := w.proxy(func(data []byte) fate {
		if bytes.Contains(data, []byte{0x04, 0xd2, 0x16, 0x2e}) { // a request to cancel, which comes too late for a commit
			return hangUp
		}
		return carry
	})
	// The first try commits only once the second waits for it.
	w.postgres.SQL(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END $$;
		CREATE TRIGGER stall AFTER INSERT ON locks FOR EACH ROW EXECUTE FUNCTION stall()`)
	store, err := postgres.Open(t.Context(), w.store, "")
	w.must(err)
	defer store.Close()
	var taking sync.WaitGroup
	defer taking.Wait()
	taking.Go(func() {
		if lock, err := store.TryLock("x"); lock == nil {
			t.Errorf("the process holds a lock that it does not know of: %v", err)
		}
	})
	w.until("the first try", func() bool {
		return len(column[int](w, `SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'`)) > 0
	})
	drop()
}

func TestStoppingNodeDoesNotWaitForTheDatabase(t *testing.T) {
	t.Parallel()
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("wait", aetheeltest.Reply{Text: "done", After: gate})
	var outage atomic.Int32
	w.proxy(func([]byte) fate { return fate(outage.Load()) })
	for i, kind := range []fate{swallow, hangUp} {
		n := w.newNode(w.host)
		n.server = "drain_seconds = 1"
		n.launch().ready().send(fmt.Sprint("c", i), "wait")
		outage.Store(int32(kind))
		_ = n.offer(100*time.Millisecond, message{"late", "m"}, "wait") // so that a write is waiting

		// A single wait for the database takes 20 seconds.
		overdue := time.AfterFunc(15*time.Second, func() { _ = n.cmd.Process.Kill() })
		n.stop()
		overdue.Stop()
		outage.Store(int32(carry))
	}
	close(gate)
	w.start(1)
	w.succeed()
}
