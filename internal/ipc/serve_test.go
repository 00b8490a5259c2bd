//go:build unix

package ipc

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A desk is a served folder whose agent echoes each message. Time is that of synctest.
type desk struct {
	*testing.T
	folder *Folder
	finish func()
	cancel context.CancelFunc
	// release lets the questions be answered.
	release chan struct{}

	mu    sync.Mutex
	keys  map[string]bool
	heard []string
}

func atDesk(t *testing.T, test func(*desk)) {
	synctest.Test(t, func(t *testing.T) {
		d := &desk{T: t, release: make(chan struct{}), keys: map[string]bool{}}
		var err error
		d.folder, err = Create(filepath.Join(t.TempDir(), "ipc"))
		d.must(err)
		d.serve()
		defer func() { d.cancel(); d.finish() }()
		test(d)
	})
}

func (d *desk) serve() {
	ctx, cancel := context.WithCancel(d.Context())
	finish, err := d.folder.Serve(ctx, d)
	d.must(err)
	d.finish, d.cancel = sync.OnceFunc(finish), cancel
}

func (d *desk) Call(ctx context.Context, key, tool string, args json.RawMessage) (string, error) {
	var letter struct{ Message string }
	if err := json.Unmarshal(args, &letter); err != nil {
		return "", err
	}
	d.mu.Lock()
	if d.keys[key] {
		d.Errorf("the key %s came twice", key)
	}
	d.keys[key], d.heard = true, append(d.heard, letter.Message)
	d.mu.Unlock()
	switch {
	case letter.Message == "panic":
		panic("on purpose")
	case tool == "Ask" && letter.Message != "quick":
		select {
		case <-d.release:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return letter.Message, nil
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) path(name string) string { return filepath.Join(d.folder.Dir, name) }

func (d *desk) write(name, content string) {
	d.must(os.WriteFile(d.path("requests/"+name), []byte(content), 0o600))
}

func (d *desk) drop(name, kind, message string) {
	d.write(name, fmt.Sprintf(`{"type":%q,"to":"lead","message":%q}`, kind, message))
}

// calls lets the server look at the folder, and returns all that it has passed on.
func (d *desk) calls() []string {
	time.Sleep(pollEvery)
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.heard)
}

// answered expects an answer that holds want or, if that is empty, none.
func (d *desk) answered(name, want string) {
	d.Helper()
	d.calls()
	got, _ := os.ReadFile(d.path("answers/" + name))
	if !strings.Contains(string(got), want) || want == "" && len(got) > 0 {
		d.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestHalfWrittenRequestWaits(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.write("a.json", greeting[:20])
		d.write("b.json", greeting[:20])
		d.write("c.tmp", greeting)
		d.answered("a.json", "")
		d.write("a.json", greeting)
		d.answered("a.json", `{"ok":true,"result":"héllo"}`)
		time.Sleep(patience)
		d.answered("b.json", `{"ok":false,"error":"the request ends before`)
		if calls := d.calls(); len(calls) != 1 {
			d.Errorf("served %q", calls)
		}
	})
}

func TestReusedNameIsANewRequest(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.drop("q.json", "ask", "quick")
		d.answered("q.json", "quick")
		d.drop("q.json", "ask", "slow")
		d.answered("q.json", "")
		d.drop("q.json", "ask", "quick")
		d.answered("q.json", "quick")
		close(d.release)
		d.answered("q.json", "quick")
		if calls := d.calls(); !slices.Equal(calls, []string{"quick", "slow", "quick"}) {
			d.Errorf("served %q", calls)
		}
	})
}

func TestLastRequestsAreServedInOrder(t *testing.T) {
	atDesk(t, func(d *desk) {
		var want []string
		for i := range 50 {
			want = append(want, fmt.Sprint(i))
			d.drop(fmt.Sprintf("%02d.json", i), "send", want[i])
		}
		d.write("half.json", "{")
		d.finish()
		d.answered("half.json", "ends before")
		d.serve()
		if calls := d.calls(); !slices.Equal(calls, want) {
			d.Errorf("served %q", calls)
		}
	})
}

func TestRequestsAreBounded(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.drop("big.json", "send", strings.Repeat("x", maxRequest))
		d.answered("big.json", "at most 256 KiB")
		for i := range maxCalls {
			d.drop(fmt.Sprint(i, ".json"), "ask", "slow")
		}
		if n := len(d.calls()); n != maxWaiting {
			d.Errorf("%d calls at once", n)
		}
		close(d.release)
		d.finish()
		d.serve()
		d.drop("more.json", "send", "a")
		d.answered("more.json", "at most 1000 requests")
		if n := len(d.calls()); n != maxCalls {
			d.Errorf("%d calls", n)
		}
	})
}

func TestWaitsEndWithTheContext(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.drop("q.json", "ask", "slow")
		d.drop("p.json", "send", "panic")
		d.answered("p.json", "unknown")
		d.cancel()
		d.finish()
		d.answered("q.json", "canceled")
	})
}

func TestNothingLeadsOutOfTheFolder(t *testing.T) {
	atDesk(t, func(d *desk) {
		outside := d.TempDir()
		private := filepath.Join(outside, "private.json")
		d.must(os.WriteFile(private, []byte(greeting), 0o600))
		d.must(os.Symlink(private, d.path("requests/link.json")))
		d.must(syscall.Mkfifo(d.path("requests/fifo.json"), 0o600))
		d.must(os.MkdirAll(d.path("requests/folder.json/full"), 0o700))
		d.must(os.Symlink(private, d.path("answers/a.json")))
		d.drop("a.json", "send", "first")
		d.answered("link.json", "regular file")
		d.answered("fifo.json", "regular file")
		d.answered("a.json", "first")

		for _, name := range []string{"requests", "answers"} {
			d.must(os.RemoveAll(d.path(name)))
			d.must(os.Symlink(outside, d.path(name)))
		}
		d.calls()
		d.finish()
		d.serve()
		d.drop("b.json", "send", "second")
		d.answered("b.json", "second")
		entries, _ := os.ReadDir(outside)
		if content, _ := os.ReadFile(private); string(content) != greeting || len(entries) != 1 || len(d.calls()) != 2 {
			d.Errorf("outside: %q, %v; served %q", content, entries, d.calls())
		}
	})
}
