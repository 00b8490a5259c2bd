package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket/wsjson"

	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

// Behind a proxy every caller looks local, so being local must count for nothing.
func TestTokenIsNeededFromLoopback(t *testing.T) {
	equal(t, config.Default().Server.Listen, "127.0.0.1:7420")
	w := plan(t).serve()
	open := map[string]bool{"GET /healthz": true, "GET /{$}": true, "GET /static/{file}": true}
	for pattern := range w.g.table() {
		route := strings.NewReplacer("{id}", "a", "{name}", "a", "{$}", "", "{file}", "main.js").Replace(pattern)
		if route == "/" {
			route = "GET /anything"
		}
		for _, wrong := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
			status := 401
			if open[pattern] {
				status = 200
			}
			w.expect(status, route, "", "Authorization", wrong, "X-Forwarded-For", "127.0.0.1")
		}
	}
	w.expect(401, "GET /metrics?token="+token, "", "Authorization", "")
	w.expect(200, "GET /metrics", "", "Authorization", "bearer "+token)
}

func TestOriginIsChecked(t *testing.T) {
	w := plan(t)
	w.cfg.Server.Origins = []string{"https://team.example/"}
	w.serve()
	for from, want := range map[string]int{
		"": 101, w.g.URL(): 101, "https://team.example": 101,
		"http://127.0.0.1:1": 403, "http://127.0.0.1": 403, "http://localhost:3000": 403, "null": 403, w.g.URL() + ".example": 403,
		"http://team.example": 403, "https://team.example:8443": 403,
	} {
		if _, got := w.dial(nil, "Origin", from); got != want {
			t.Errorf("origin %q: got %d, want %d", from, got, want)
		}
	}
	_, status := w.dial(nil, "Origin", w.g.URL(), "Authorization", "")
	equal(t, status, 401)
	w.expect(403, "POST /api/session", "{}", "Origin", "http://127.0.0.1:1")
}

func (w *world) signIn(credential string) (cookie, key string) {
	w.Helper()
	got := w.expect(200, "POST /api/session", "{}", "Authorization", "Bearer "+credential, "Origin", w.g.URL())
	set := must(http.ParseSetCookie(got.header.Get("Set-Cookie")))
	if !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || strings.Contains(set.Raw+got.body, token) {
		w.Errorf("an unsafe session: %s %s", set.Raw, got.body)
	}
	return set.Name + "=" + set.Value, parse[struct{ Key string }](got.body).Key
}

// A program on another port of the host is sent the cookie, and can claim any Origin.
func TestSessionNeedsBothHalves(t *testing.T) {
	w := plan(t).serve()
	cookie, key := w.signIn(token)
	_, otherKey := w.signIn(token)
	_, cookieValue, _ := strings.Cut(cookie, "=")
	try := func(status int, cookie, key, from string) {
		t.Helper()
		w.expect(status, "POST /api/commands", `{"name": "usage"}`, "Authorization", "", "Cookie", cookie, keyHeader, key, "Origin", from)
		if _, got := w.dial([]string{"aetheel", keyProtocol + key}, "Authorization", "", "Cookie", cookie, "Origin", from); got != status && (got != 101 || status != 200) {
			t.Errorf("the socket got %d, want %d", got, status)
		}
	}
	try(200, cookie, key, w.g.URL())
	try(200, "aetheel-x=planted; "+cookie, key, w.g.URL())
	try(401, cookie, "", w.g.URL())
	try(401, cookie, cookieValue, w.g.URL())
	try(401, cookie, otherKey, w.g.URL())
	try(401, "", key, w.g.URL())
	try(403, cookie, key, "http://127.0.0.1:1")
	try(403, cookie, key, "")
	for _, half := range []string{cookieValue, key} {
		w.expect(401, "POST /api/session", "{}", "Authorization", "Bearer "+half)
	}
	old := newPass(-time.Minute)
	try(401, "aetheel-old="+w.g.keys.seal(forCookie, old), w.g.keys.seal(forKey, old), w.g.URL())

	_, link, _ := strings.Cut(w.g.Link(), "#link=")
	w.signIn(link)
	w.expect(401, "GET /metrics", "", "Authorization", "Bearer "+link)
	w.expect(401, "POST /api/session", "{}", "Authorization", "Bearer "+w.g.keys.seal(forLink, old))
}

func TestFloodsDoNotLockTheOwnerOut(t *testing.T) {
	w := plan(t)
	w.cfg.Server.RequestsPerMinute = 4
	w.cfg.Webhooks = map[string]config.Webhook{"ci": {SecretEnv: "HOOK_SECRET"}}
	w.serve().model.On("", script.Say("ok"))
	flood := func(route string, pairs ...string) {
		t.Helper()
		for i := range 20 {
			response := w.begin(route, nil, append(pairs, "X-Forwarded-For", fmt.Sprint("192.0.2.", i))...)
			if response.Body.Close(); response.StatusCode == 429 {
				equal(t, response.Header.Get("Retry-After"), "15")
				return
			}
		}
		t.Errorf("%s has no limit", route)
	}
	for _, route := range []string{"GET /metrics", "POST /api/session", "POST /hooks/ci", "GET /", "GET /healthz"} {
		flood(route, "Authorization", "Bearer wrong")
	}
	cookie, _ := w.signIn(token)
	w.expect(200, "GET /", "", "Authorization", "", "Cookie", cookie)
	w.expect(200, "GET /healthz", "")
	w.expect(202, "POST /hooks/ci", "{}", "Authorization", "Bearer "+secret)
	conn, _ := w.dial(nil)

	flood("POST /hooks/ci", "Authorization", "Bearer "+secret)
	flood("GET /metrics")
	for range 2 {
		w.check(wsjson.Write(w.ctx, conn, wish{Type: "watch", Conversation: "a"}))
	}
	equal(t, w.frame(conn, ofType("error")).Status, 429)
}

func TestLimitsAreBounded(t *testing.T) {
	l := newLimits(1)
	equal(t, l.take(stranger, "[2001:db8::1]:1"), nil)
	for i := range 5 * maxClients {
		equal(t, l.take(stranger, fmt.Sprintf("10.0.%d.%d:1", i/256, i%256)), nil)
		if l.take(stranger, fmt.Sprintf("[2001:db8::%x]:2", i)) == nil {
			t.Fatal("a busy network was forgotten, or counted address by address")
		}
	}
	equal(t, len(l.recent)+len(l.older) <= 2*maxClients, true)
}

func TestNodesThatStartTogetherShareOneToken(t *testing.T) {
	w := plan(t)
	clear(w.env)
	w.check(w.cfg.Prepare())
	w.check(os.MkdirAll(w.cfg.Home, 0o700))
	tokens := make([]string, 16)
	var nodes sync.WaitGroup
	for i := range tokens {
		nodes.Go(func() { tokens[i], _, _ = w.cfg.Token() })
	}
	nodes.Wait()
	w.serve()
	for _, made := range tokens {
		w.expect(200, "GET /api/commands", "", "Authorization", "Bearer "+made)
	}
	equal(t, must(os.Stat(w.g.TokenSource())).Mode().Perm(), 0o600)
	equal(t, len(must(filepath.Glob(w.g.TokenSource()+"*"))), 1)

	w.check(os.WriteFile(w.g.TokenSource(), []byte("\uFEFF"+token+"\r\n"), 0o600))
	saved, _, err := w.cfg.Token()
	w.check(err)
	equal(t, saved, token)
}

func TestBadSetupsAreExplained(t *testing.T) {
	hook := func(w *world, h config.Webhook) {
		h.SecretEnv = "HOOK_SECRET"
		w.cfg.Webhooks = map[string]config.Webhook{"ci": h}
	}
	for want, spoil := range map[string]func(*world){
		"AETHEEL_TOKEN is short": func(w *world) { w.env["AETHEEL_TOKEN"] = "hunter2" },
		"with no spaces":         func(w *world) { w.env["AETHEEL_TOKEN"] = "hunter2 hunter2 hunter2" },
		"server.listen":          func(w *world) { w.cfg.Server.Listen = strings.TrimSuffix(w.model.URL[len("http://"):], "/v1") },
		"set HOOK_SECRET":        func(w *world) { hook(w, config.Webhook{}); delete(w.env, "HOOK_SECRET") },
		"HOOK_SECRET is short":   func(w *world) { hook(w, config.Webhook{}); w.env["HOOK_SECRET"] = "hunter2" },
		`no group "ops"`:         func(w *world) { hook(w, config.Webhook{Group: "ops"}) },
		"absent.json":            func(w *world) { hook(w, config.Webhook{Schema: filepath.Join(w.cfg.Project, "absent.json")}) },
		"broken.json":            func(w *world) { hook(w, config.Webhook{Schema: w.write("broken.json", `{"type": `)}) },
		"old.json":               func(w *world) { hook(w, config.Webhook{Schema: w.write("old.json", `{"$schema": "urn:draft-00"}`)}) },
		`"requires" is no keyword`: func(w *world) {
			hook(w, config.Webhook{Schema: w.write("typo.json", `{"x-note": 1, "items": {"requires": ["id"]}}`)})
		},
		"goes in a URL": func(w *world) { w.cfg.Webhooks = map[string]config.Webhook{"a/b": {SecretEnv: "HOOK_SECRET"}} },
	} {
		t.Run(want, func(t *testing.T) {
			w := plan(t)
			spoil(w)
			misuse, ok := errors.AsType[*actors.UsageError](w.open())
			if !ok {
				t.Fatal("the setup was not refused as bad usage")
			}
			has(t, misuse.Error(), want)
			equal(t, strings.Contains(misuse.Error(), "hunter2"), false)
		})
	}
}
