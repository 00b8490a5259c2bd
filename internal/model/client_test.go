package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// lingering sends a body, then only keep-alive comments until the client leaves.
func lingering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, q *http.Request) {
		_, _ = io.Copy(io.Discard, q.Body)
		fmt.Fprint(w, body)
		for tick := time.Tick(time.Millisecond); http.NewResponseController(w).Flush() == nil; <-tick {
			fmt.Fprint(w, ": busy\n\n")
		}
	}
}

func TestSilenceIsAStall(t *testing.T) {
	hanging, _ := scripted(t, aetheeltest.Hang)
	for _, r := range []*rig{hanging, serving(t, lingering("")), serving(t, lingering(sse(part(`"content":"half"`))))} {
		r.idle = 50 * time.Millisecond
		r.fails(t, supervision.Stalled, "idle_timeout_seconds")
	}
}

func TestBodyThatNeverEndsStillGivesItsReply(t *testing.T) {
	r := serving(t, lingering(whole(part(`"content":"hi"`))))
	r.idle = time.Hour
	equal(t, r.ask(t, hello...).Message.Text, "hi")
}

func TestCancellingReturnsTheCause(t *testing.T) {
	r, why := serving(t, lingering(sse(part(`"content":"half"`)))), errors.New("the user left")
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := r.open().Ask(ctx, hello, func(string) { cancel(why) })
	equal(t, err, why)
}

func TestDroppedConnectionIsAnOutageUnlessItWasKept(t *testing.T) {
	var requests atomic.Int32
	r := serving(t, func(w http.ResponseWriter, _ *http.Request) {
		if n := requests.Add(1); n != 2 && n != 4 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, whole())
	})
	r.fails(t, supervision.Outage, "mock/main: ")
	equal(t, requests.Load(), 1)
	r.ask(t, hello...)
	r.ask(t, hello...)
	equal(t, requests.Load(), 4)
	r.fails(t, supervision.Outage, "mock/main: ")
	equal(t, requests.Load(), 6)
}

func TestConnectionIsReused(t *testing.T) {
	r, _ := scripted(t, aetheeltest.Say("ok"))
	var reused []bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(c httptrace.GotConnInfo) { reused = append(reused, c.Reused) },
	})
	for range 3 {
		_, err := r.open().Ask(ctx, hello, nil)
		equal(t, err, nil)
	}
	equal(t, reused, []bool{false, true, true})
}

func TestChatsAtOnceKeepApart(t *testing.T) {
	r, _ := scripted(t, aetheeltest.Func(func(q aetheeltest.Request) aetheeltest.Reply {
		return aetheeltest.Reply{Text: q.Task, ChunkSize: 2}
	}))
	var all sync.WaitGroup
	for i := range 50 {
		all.Go(func() {
			task := fmt.Sprint("task ", i)
			if reply, err := r.open().Ask(t.Context(), []agent.Message{user(task)}, nil); err != nil || reply.Message.Text != task {
				t.Errorf("%s got %q, %v", task, reply.Message.Text, err)
			}
		})
	}
	all.Wait()
}

func TestLargeBodyArrivesOverEveryProtocol(t *testing.T) {
	history := []agent.Message{user(strings.Repeat("x", 1<<20))}
	for range 1000 { // more parts than one system call takes
		history = append(history, agent.Message{Role: agent.Assistant, Text: "yes"}, user("and?"))
	}
	for _, want := range []string{"http HTTP/1.1", "https HTTP/1.1", "https HTTP/2.0"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
			body, _ := io.ReadAll(q.Body)
			fmt.Fprint(w, whole(part(`"content":`+quote(fmt.Sprintln(q.Proto, isObject(string(body)), strings.Count(string(body), "and?"))))))
		}))
		t.Cleanup(server.Close)
		r := newRig(t, "")
		scheme, proto, _ := strings.Cut(want, " ")
		if server.EnableHTTP2 = proto == "HTTP/2.0"; scheme == "https" {
			server.StartTLS()
			r.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		} else {
			server.Start()
		}
		r.model.BaseURL = server.URL
		equal(t, r.ask(t, history...).Message.Text, proto+" true 1000\n")
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	_, elsewhere := scripted(t, aetheeltest.Say("ok"))
	r, _ := scripted(t, aetheeltest.Reply{Status: 307, Header: http.Header{"Location": {elsewhere.URL + "/chat/completions"}}})
	r.fails(t, supervision.Rejected, "base_url")
	equal(t, len(elsewhere.All()), 0)
}

func TestProxyComesFromTheConfiguration(t *testing.T) {
	_, proxy := scripted(t, aetheeltest.Say("by proxy"))
	cfg := config.Default()
	cfg.Getenv = func(name string) string {
		return map[string]string{"http_proxy": strings.TrimSuffix(proxy.URL, "/v1")}[name]
	}
	r := &rig{Client: New(cfg), model: config.Model{BaseURL: "http://model.invalid/v1"}}
	defer r.Close()
	equal(t, r.ask(t, hello...).Message.Text, "by proxy")
}

func TestLocalModel(t *testing.T) {
	for body, want := range map[string]string{`{"data":[{"id":"first"},{"id":"second"}]}`: "first", `{"data":null}`: "", "<html>": ""} {
		r := serving(t, func(w http.ResponseWriter, q *http.Request) {
			if q.URL.Path == "/v1/models" {
				fmt.Fprint(w, body)
			}
		})
		equal(t, LocalModel(t.Context(), r.model.BaseURL), want)
	}
	silent := serving(t, func(_ http.ResponseWriter, q *http.Request) { <-q.Context().Done() })
	equal(t, LocalModel(t.Context(), silent.model.BaseURL), "")
}
