package channel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"
)

// patience ends a test that would otherwise hang.
const patience = 2 * time.Minute

// The people, by id.
const (
	admin    = "11"
	member   = "22"
	stranger = "33"
)

// A note is what a person writes. Chats with an id below 500 are private.
type note struct {
	chat, thread, from, text string
	mention                  bool
	quoted, forwarded        string
	file                     []byte
}

func private(chat string) bool { return len(chat) == 3 && chat < "500" }

// A shown is a message of Aetheel's that the service has taken.
type shown struct {
	id, chat, thread string
	// speaker is the name of the bot or webhook, and empty for the main bot.
	speaker, text string
	styled        bool
	buttons       map[string]string // by label
}

// A fake is a chat service, as its users see it.
type fake interface {
	write(note)
	// repeat delivers the last note again.
	repeat()
	// press returns what only the person who pressed is told.
	press(who string, on shown, label string) string
	common() *board
}

// A board is what the fakes share: what has been posted, the rate limit, and ways to go wrong.
type board struct {
	*testing.T
	name, url string
	done      chan struct{}

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
	posts   []shown
	typing  map[string]int
	answers map[string]string // to presses, by id
	files   map[string][]byte
	serial  int
	// refuse, unless nil, returns the status to refuse a post with, or 0.
	refuse  func(shown) int
	refused int
	// Posts to the stuck chat or thread get no answer while it is that.
	stuck   string
	hanging bool
	// burst, unless 0, is how many posts a chat takes before it imposes a second's wait.
	burst, limited int
	recent         map[string]int
	blocked        map[string]time.Time
}

func newBoard(t *testing.T, name string, routes http.Handler) *board {
	b := &board{
		T: t, name: name, done: make(chan struct{}), changed: make(chan struct{}), typing: map[string]int{}, answers: map[string]string{},
		files: map[string][]byte{}, recent: map[string]int{}, blocked: map[string]time.Time{},
	}
	server := httptest.NewServer(routes)
	t.Cleanup(func() { close(b.done); server.Close() })
	b.url = server.URL
	return b
}

func (b *board) common() *board { return b }

func (b *board) do(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
	close(b.changed)
	b.changed = make(chan struct{})
}

// wait returns once ready, which runs under the lock, or false if stop closes first.
func (b *board) wait(stop <-chan struct{}, ready func() bool) bool {
	for {
		b.mu.Lock()
		ok, changed := ready(), b.changed
		b.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-stop:
			return false
		case <-b.done:
			return false
		}
	}
}

func (b *board) until(what string, ready func() bool) {
	b.Helper()
	stop := make(chan struct{})
	defer time.AfterFunc(patience, func() { close(stop) }).Stop()
	if !b.wait(stop, ready) {
		b.Fatalf("still waiting for %s; the chats have:\n%.6000s", what, b.text(""))
	}
}

// take returns the status of a post.
func (b *board) take(p shown) (status int) {
	stuck := func() bool { return b.stuck != "" && (p.chat == b.stuck || p.thread == b.stuck) }
	b.do(func() { b.hanging = b.hanging || stuck() })
	b.wait(nil, func() bool { return !stuck() })
	b.do(func() {
		switch {
		case time.Now().Before(b.blocked[p.chat]):
			b.Errorf("a post to %s came before the wait was over", p.chat)
			status = http.StatusTooManyRequests
		case b.burst > 0 && b.recent[p.chat] == b.burst:
			b.recent[p.chat], b.blocked[p.chat], b.limited, status = 0, time.Now().Add(time.Second), b.limited+1, http.StatusTooManyRequests
		case b.refuse != nil && b.refuse(p) != 0:
			b.refused, status = b.refused+1, b.refuse(p)
		default:
			b.serial++
			b.recent[p.chat]++
			p.id, status = fmt.Sprint(b.serial), http.StatusOK
			b.posts = append(b.posts, p)
		}
	})
	return status
}

// await returns the first post in a chat that holds a text.
func (b *board) await(chat, text string) (found shown) {
	b.Helper()
	b.until(fmt.Sprintf("%q in %s", text, chat), func() bool {
		i := slices.IndexFunc(b.posts, func(p shown) bool { return p.chat == chat && strings.Contains(p.text, text) })
		if i >= 0 {
			found = b.posts[i]
		}
		return i >= 0
	})
	return found
}

func (b *board) answerTo(press string) (text string) {
	b.Helper()
	b.until("the answer to a press", func() (ok bool) { text, ok = b.answers[press]; return ok })
	return text
}

// in returns a chat's posts or, for "", all.
func (b *board) in(chat string) []shown {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.posts), func(p shown) bool { return chat != "" && p.chat != chat })
}

func (b *board) text(chat string) string {
	var texts []string
	for _, p := range b.in(chat) {
		texts = append(texts, p.text)
	}
	return strings.Join(texts, "\n")
}

func units(text string) int { return len(utf16.Encode([]rune(text))) }
