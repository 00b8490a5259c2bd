package gateway

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

// BenchmarkAcknowledge keeps 1,000 conversations active, each with a subagent's call in flight and a watcher. One
// watcher has stopped reading. Messages go to them in turn at a steady rate, and the lead answers each. A message's
// time runs from when it was due, so a slow answer does not hide the next. The clients and the model share the process.
func BenchmarkAcknowledge(b *testing.B) {
	const conversations = 1000
	for _, perSecond := range []int{50, 200} {
		b.Run(fmt.Sprint("rate=", perSecond), func(b *testing.B) {
			w := plan(b)
			w.cfg.Server.RequestsPerMinute, w.cfg.Subagents.ReflectEvery = 1_000_000, 0
			mock := w.cfg.Providers["mock"]
			mock.MaxRequests, mock.Models = 2*conversations, map[string]config.ModelSettings{"main": {ContextWindow: 2_000_000}}
			w.cfg.Providers["mock"] = mock
			w.client.Transport.(*http.Transport).MaxIdleConnsPerHost = conversations
			w.check(w.open())
			w.g.stall, w.g.listener = time.Hour, narrow{w.g.listener}
			background := func(task string) script.Reply {
				return script.Use("Delegate", script.Args{"task": task, "background": true})
			}
			w.serve().model.On("begin", background("toil"), script.Say("Noted."))
			w.model.On("stall", background("toil"+strings.Repeat(" more", 200_000)), script.Say("Noted."))
			w.model.On("toil", script.Hang)

			w.stream("c0")
			w.say("c0", "stall")
			for i := 1; i < conversations; i++ {
				events := w.stream(fmt.Sprint("c", i))
				w.say(fmt.Sprint("c", i), "begin")
				events.next("reply")
				go func() {
					for events.lines.Scan() {
					}
				}()
			}
			w.check(w.model.Await(w.ctx, "toil", conversations))

			var mu sync.Mutex
			var times []time.Duration
			var sending sync.WaitGroup
			for i, began := 0, time.Now(); b.Loop(); i++ {
				due := began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))
				time.Sleep(time.Until(due))
				sending.Go(func() {
					response := w.begin(fmt.Sprintf("POST /api/conversations/c%d/messages", i%conversations), strings.NewReader(`{"text": "And this."}`))
					took := time.Since(due)
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
					equal(b, response.StatusCode, http.StatusAccepted)
					mu.Lock()
					defer mu.Unlock()
					times = append(times, took)
				})
			}
			sending.Wait()
			equal(b, w.g.server.Load(), conversations)
			has(b, w.expect(200, "GET /metrics", "").body, fmt.Sprintf("aetheel_streams %d\n", conversations))
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")
		})
	}
}
