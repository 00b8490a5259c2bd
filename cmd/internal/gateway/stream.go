package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aetheel/aetheel/supervision"
)

// heartbeat is how often a quiet stream is written to, so that proxies keep it and a dead client is noticed.
const heartbeat = 20 * time.Second

// streamEvents reads the journal at the client's pace, so one that stalls holds up only itself.
func (g *Gateway) streamEvents(w http.ResponseWriter, r *http.Request) error {
	after, err := number("Last-Event-ID or after", cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")), 0)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return nil
	}
	g.metrics.streams.Inc()
	defer g.metrics.streams.Dec()
	ctx, end := g.untilClose(r.Context())
	var beating sync.WaitGroup
	defer beating.Wait()
	defer end()

	var writing sync.Mutex
	control := http.NewResponseController(w)
	write := func(text string) {
		writing.Lock()
		defer writing.Unlock()
		_ = control.SetWriteDeadline(time.Now().Add(g.stall))
		if _, err := fmt.Fprint(w, text); err != nil || control.Flush() != nil {
			end()
		}
		_ = control.SetWriteDeadline(time.Time{})
	}
	write(": open\n\n")
	beating.Go(func() {
		for supervision.Sleep(ctx, heartbeat) {
			write(": alive\n\n")
		}
	})
	for e, err := range g.server.Events(ctx, r.PathValue("id"), after) {
		var data []byte
		if err == nil {
			data, err = json.Marshal(e)
		}
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			g.log.Warn("event stream ended", "error", err)
			break
		}
		write(fmt.Sprintf("id: %d\ndata: %s\n\n", e.Seq, data))
	}
	return nil
}
