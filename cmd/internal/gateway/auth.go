package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// keys checks credentials. It keeps no state, so every node with the token gives the same answers.
type keys struct{ token, source string }

// same compares in a time that depends on neither the contents nor the length of the secret.
func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (k keys) hasToken(r *http.Request) bool { return same(bearer(r), k.token) }

// authenticate pays no heed to where a request comes from: behind a proxy, all come from loopback.
func (g *Gateway) authenticate(r *http.Request) error {
	switch {
	case g.keys.hasToken(r):
	case g.keys.session(r) == "":
		return errNoToken
	case r.Header.Get("Origin") == "" && (r.Method != http.MethodGet || r.Header.Get("Upgrade") != ""):
		return refuse(http.StatusForbidden, "a browser's request must have an Origin")
	}
	return g.checkOrigin(r)
}

var errNoToken = &refusal{Message: "send the server's token, as: Authorization: Bearer TOKEN", status: http.StatusUnauthorized}

// checkOrigin refuses the pages of other sites, and of other ports on this host. Programs send no Origin.
func (g *Gateway) checkOrigin(r *http.Request) error {
	from := r.Header.Get("Origin")
	if u, err := url.Parse(from); from == "" || err == nil && u.Host != "" && strings.EqualFold(u.Host, r.Host) {
		return nil
	}
	if slices.ContainsFunc(g.cfg.Server.Origins, func(listed string) bool { return strings.EqualFold(strings.TrimSuffix(listed, "/"), from) }) {
		return nil
	}
	return refuse(http.StatusForbidden, "the origin %.100q is not listed in server.origins", from)
}
