package model

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

func TestConnectionsOfCallsAtOnceAreAllKept(t *testing.T) {
	const calls = 20
	var arrived atomic.Int32
	full := []chan struct{}{make(chan struct{}), make(chan struct{})}
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		_, _ = io.Copy(io.Discard, q.Body)
		n := arrived.Add(1) - 1
		if n%calls == calls-1 {
			close(full[n/calls])
		}
		<-full[n/calls]
		fmt.Fprint(w, whole(part(`"content":"hi"`)))
	})
	for wave := range full {
		var reused atomic.Int32
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
			if c.Reused {
				reused.Add(1)
			}
		}})
		var all sync.WaitGroup
		for range calls {
			all.Go(func() {
				if _, err := r.open().Ask(ctx, hello, nil); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		equal(t, int(reused.Load()), wave*calls)
	}
}

// A connection can be used again only if its body was read to the end.
func TestBodyThatEndsJustAfterItsLastEventIsReadToTheEnd(t *testing.T) {
	for _, api := range apis {
		synctest.Test(t, func(t *testing.T) {
			body, server := io.Pipe()
			var ended atomic.Bool
			go func() {
				fmt.Fprint(server, says(api, "hi"))
				time.Sleep(5 * time.Millisecond)
				ended.Store(true)
				_ = server.Close()
			}()
			s := newStream(wireOf(config.Model{API: api}, &config.Dialect{}), time.Minute, func() {}, nil)
			defer s.watchdog.Stop()
			equal(t, s.read(body), nil)
			equal(t, ended.Load(), true)
		})
	}
}

func TestAbortedStreamIsAnOutage(t *testing.T) {
	for _, api := range apis {
		start, text, _ := saying(api, "half")
		r := serving(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, start+text)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		r.model.API = api
		r.fails(t, supervision.Outage, "mock/main: ")
	}
}
