//go:build linux

package cluster_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
)

// BenchmarkFailover loses one of three nodes that hold 30 conversations, and times how long it takes until the model has
// been asked again for all of that node's.
func BenchmarkFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b)
			w.postgres.SQL(`DROP TRIGGER audit ON events`)
			nodes := w.start(3)
			var worst time.Duration
			for round := 0; b.Loop(); round++ {
				b.StopTimer()
				gate, text := make(chan struct{}), fmt.Sprintf("hold %d.", round)
				w.model.On(text, aetheeltest.Reply{Text: "done", After: gate})
				w.burst(fmt.Sprint(round, "-"), 30, text, nodes...)
				w.await(text, 30)
				victim := nodes[round%len(nodes)]
				lost := column[string](w, `SELECT locks.name FROM nodes JOIN locks USING (lease) WHERE address = $1 AND locks.name ~ '^[0-9]+$'`, victim.address)
				b.StartTimer()
				began := time.Now()
				victim.signal(signal)
				w.await(text, 30+len(lost))
				worst = max(worst, time.Since(began))
				b.StopTimer()
				close(gate)
				w.succeed()
				_ = victim.cmd.Process.Kill()
				<-victim.ended
				victim.launch().ready()
				b.StartTimer()
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/failover")
			b.ReportMetric(worst.Seconds(), "s/worst")
		})
	}
}

// BenchmarkNodes posts 240 conversations of one model call each. A call takes 200 ms and a node makes four at once, so
// each node can finish 20 a second at most.
func BenchmarkNodes(b *testing.B) {
	const conversations = 240
	for count := 1; count <= 3; count++ {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			w := newWorld(b)
			w.postgres.SQL(`DROP TRIGGER audit ON events`)
			w.settings = "max_requests = 4"
			w.model.On("hello", aetheeltest.Reply{Text: "done", Delay: 200 * time.Millisecond})
			nodes := w.start(count)
			for round := 1; b.Loop(); round++ {
				w.burst(fmt.Sprint(round, "-"), conversations, "hello", nodes...)
				w.await("hello", round*conversations)
				w.idle()
			}
			w.succeed()
			b.ReportMetric(float64(b.N*conversations)/b.Elapsed().Seconds(), "conversations/s")
			busiest := column[float64](w, `SELECT count(*)::float8 FROM events WHERE type = 'result' GROUP BY node ORDER BY 1 DESC`)[0]
			b.ReportMetric(100*busiest/float64(b.N*conversations), "%/busiest-node")
		})
	}
}
