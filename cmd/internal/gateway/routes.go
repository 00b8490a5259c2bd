package gateway

import (
	"fmt"
	"net/http"
	"slices"
)

// A handler writes a response, or returns the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

func (g *Gateway) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"GET /healthz":                          g.public(probe, g.health),
		"POST /api/conversations/{id}/messages": g.private(posted(g, http.StatusAccepted, g.postMessage)),
		"GET /api/conversations/{id}/events":    g.private(g.streamEvents, "after"),
		"/":                                     g.private(noRoute),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			if err := h(w, r); err != nil {
				g.fail(w, r, err)
			}
		})
	}
	return mux
}

// admit applies the limits that every route has.
func (g *Gateway) admit(who caller, r *http.Request) error {
	if err := g.limits.take(who, r.RemoteAddr); err != nil {
		return err
	}
	if r.ContentLength > maxBody {
		return errTooLarge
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

// public serves anybody.
func (g *Gateway) public(who caller, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who := who
		if g.keys.hasToken(r) {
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
