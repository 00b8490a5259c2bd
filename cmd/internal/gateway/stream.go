package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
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
	out := &outlet{ResponseWriter: w, control: http.NewResponseController(w), stall: g.stall, end: end, unsent: make(chan struct{}, 1)}
	var flushing sync.WaitGroup
	defer out.allow() // for the stream's ending
	defer flushing.Wait()
	defer end()
	out.printf(": open\n\n")
	flushing.Go(func() { out.flush(ctx) })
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
		out.printf("id: %d\ndata: %s\n\n", e.Seq, data)
	}
	return nil
}

// An outlet sends what is written at once, but together with all that comes meanwhile. It ends a stream that stalls.
type outlet struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
	end     func()
	unsent  chan struct{}
	writing sync.Mutex
}

func (o *outlet) allow() { _ = o.control.SetWriteDeadline(time.Now().Add(o.stall)) }

func (o *outlet) try(write func() error) {
	o.writing.Lock()
	defer o.writing.Unlock()
	if o.allow(); write() != nil {
		o.end()
	}
}

func (o *outlet) printf(format string, args ...any) {
	o.try(func() error { _, err := fmt.Fprintf(o, format, args...); return err })
	wake(o.unsent)
}

func (o *outlet) flush(ctx context.Context) {
	for {
		select {
		case <-o.unsent:
			o.try(o.control.Flush)
		case <-time.After(heartbeat):
			o.printf(": alive\n\n")
		case <-ctx.Done():
			return
		}
	}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
