package gateway

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A browser's session has two halves, and needs both. Scripts cannot read the cookie, but a browser sends it to every
// port of the host, where another program could take it. The key is kept in storage that only this port's page can read.

const (
	sessionLife = 30 * 24 * time.Hour
	linkLife    = 10 * time.Minute

	cookiePrefix = "aetheel-"
	keyHeader    = "X-Aetheel-Key"
	// keyProtocol carries the key to a WebSocket, whose other headers a page cannot set.
	keyProtocol = "key."
)

// A purpose keeps one kind of credential from passing for another.
type purpose string

const (
	forCookie purpose = "cookie"
	forKey    purpose = "key"
	forLink   purpose = "link"
)

// A pass is "<expiry>-<nonce>".
type pass string

func newPass(life time.Duration) pass {
	return pass(fmt.Sprintf("%d-%.16s", time.Now().Add(life).Unix(), rand.Text()))
}

func (k keys) seal(why purpose, p pass) string {
	mac := hmac.New(sha256.New, []byte(k.token))
	fmt.Fprintf(mac, "%s:%s", why, p)
	return string(p) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// unseal returns nothing for what is forged or has expired.
func (k keys) unseal(why purpose, sealed string) pass {
	p, _, _ := strings.Cut(sealed, ".")
	until, _, _ := strings.Cut(p, "-")
	if expiry, err := strconv.ParseInt(until, 10, 64); err != nil || time.Now().Unix() > expiry || !same(sealed, k.seal(why, pass(p))) {
		return ""
	}
	return pass(p)
}

func (k keys) cookiePasses(r *http.Request) (valid []pass) {
	for _, cookie := range r.Cookies() {
		if p := k.unseal(forCookie, cookie.Value); p != "" {
			valid = append(valid, p)
		}
	}
	return valid
}

// session returns the pass of which a request has both halves.
func (k keys) session(r *http.Request) pass {
	_, offered, _ := strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), keyProtocol)
	if p := k.unseal(forKey, cmp.Or(r.Header.Get(keyHeader), offered)); p != "" && slices.Contains(k.cookiePasses(r), p) {
		return p
	}
	return ""
}

// cookie is named for its pass, so that servers on other ports do not replace it.
func (k keys) cookie(r *http.Request, p pass, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: cookiePrefix + string(p), Value: k.seal(forCookie, p), Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	}
}

// signIn trades the token, or what [Gateway.Link] holds, for a session.
func (g *Gateway) signIn(w http.ResponseWriter, r *http.Request) error {
	if !g.keys.hasToken(r) && g.keys.unseal(forLink, bearer(r)) == "" {
		return g.turnAway(r, errNoToken)
	}
	if err := g.checkOrigin(r); err != nil {
		return g.turnAway(r, err)
	}
	if err := g.admit(owner, r); err != nil {
		return err
	}
	type session struct {
		Key string `json:"key"`
	}
	return posted(g, http.StatusOK, func(*http.Request, struct{}) (session, error) {
		p := newPass(sessionLife)
		http.SetCookie(w, g.keys.cookie(r, p, sessionLife))
		return session{g.keys.seal(forKey, p)}, nil
	})(w, r)
}

func (g *Gateway) signOut(w http.ResponseWriter, r *http.Request) error {
	if p := g.keys.session(r); p != "" {
		http.SetCookie(w, g.keys.cookie(r, p, -time.Second))
	}
	return reply(g, w, http.StatusOK, struct{}{})
}
