package gateway

import (
	"fmt"
	"net/http"
	"slices"
)

// A handler writes a response, or returns the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

func (g *Gateway) table() map[string]handler {
	return map[string]handler{
		"GET /healthz":                          g.public(probe, g.health),
		"GET /{$}":                              g.public(visitor, page),
		"GET /static/{file}":                    g.public(visitor, page),
		"POST /hooks/{name}":                    g.receiveHook,
		"POST /api/session":                     g.signIn,
		"DELETE /api/session":                   g.private(g.signOut),
		"GET /metrics":                          g.private(g.metrics.serve),
		"GET /ws":                               g.private(g.openSocket()),
		"GET /api/commands":                     g.private(got(g, listCommands)),
		"POST /api/commands":                    g.private(posted(g, http.StatusOK, g.runCommand)),
		"GET /api/conversations":                g.private(got(g, g.listConversations), "limit"),
		"GET /api/conversations/{id}":           g.private(got(g, g.inspect)),
		"GET /api/transcripts/{id}":             g.private(got(g, g.transcript), "last"),
		"POST /api/conversations/{id}/answers":  g.private(posted(g, http.StatusOK, g.postAnswer)),
		"POST /api/conversations/{id}/resume":   g.private(posted(g, http.StatusAccepted, g.resume)),
		"POST /api/conversations/{id}/messages": g.private(posted(g, http.StatusAccepted, g.postMessage)),
		"GET /api/conversations/{id}/events":    g.private(g.streamEvents, "after"),
		"/":                                     g.private(noRoute),
	}
}

func (g *Gateway) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range g.table() {
		mux.Handle(pattern, g.metrics.count(pattern, g.serve(h)))
	}
	return http.MaxBytesHandler(mux, maxBody)
}

// policy lets the page run its own files, and talk to this server, and nothing else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types rendered"

func (g *Gateway) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !g.open.TryRLock() {
			g.fail(w, r, errDraining)
			return
		}
		defer g.open.RUnlock()
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		if err := h(w, r); err != nil {
			g.fail(w, r, err)
		}
	}
}

// admit applies the limits that every route has.
func (g *Gateway) admit(who caller, r *http.Request) error {
	if err := g.limits.take(who, r.RemoteAddr); err != nil {
		return err
	}
	if r.ContentLength > maxBody {
		return errTooLarge
	}
	if r.ContentLength != 0 && r.Method != http.MethodPost {
		return refuse(http.StatusBadRequest, "this route takes no body")
	}
	return nil
}

// turnAway charges a request to the strangers, whose floods cost the owner nothing.
func (g *Gateway) turnAway(r *http.Request, why error) error {
	if err := g.limits.take(stranger, r.RemoteAddr); err != nil {
		return err
	}
	return why
}

// public serves anybody. The owner, where they can be told from others, has a separate allowance.
func (g *Gateway) public(who caller, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who := who
		if g.keys.hasToken(r) || len(g.keys.cookiePasses(r)) > 0 {
			who += owner
		}
		if err := g.admit(who, r); err != nil {
			return err
		}
		return next(w, r)
	}
}

// private serves the owner, and takes no query but the parameters named.
func (g *Gateway) private(next handler, parameters ...string) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := g.authenticate(r); err != nil {
			return g.turnAway(r, err)
		}
		if err := g.admit(owner, r); err != nil {
			return err
		}
		for name := range r.URL.Query() {
			if !slices.Contains(parameters, name) {
				return refuse(http.StatusBadRequest, "this route has no parameter %.40q", name)
			}
		}
		return next(w, r)
	}
}

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(http.StatusNotFound, "there is no route %.10s %.100q", r.Method, r.URL.Path)
}

func (g *Gateway) health(w http.ResponseWriter, _ *http.Request) error {
	if g.draining.Load() {
		return errDraining
	}
	fmt.Fprintln(w, "ok")
	return nil
}
