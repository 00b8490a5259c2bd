package model

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/aetheel/aetheel/config"
)

// newTransport is used with no http.Client around it, so no redirect is ever followed.
func newTransport(getenv func(string) string) *http.Transport {
	proxyFor := (&httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}).ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		DialContext:         dial,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		// Without pings, every retry of a stalled call would go down the same dead connection.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DisableCompression:  true,
		MaxIdleConnsPerHost: math.MaxInt, // max_requests bounds them
		IdleConnTimeout:     90 * time.Second,
		WriteBufferSize:     512, // only headers pass through it
	}
}

const connectTimeout = 30 * time.Second

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	// The idle timeout finds dead peers, so TCP keep-alives would only cost system calls.
	c, err := (&net.Dialer{Timeout: connectTimeout, KeepAlive: -1}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &gatherConn{Conn: c}, nil
}

// A gatherConn hands the parts of a [body] straight to the kernel. net/http would copy them through a new buffer,
// with a system call for each 32 KB. Under TLS it is an ordinary connection.
type gatherConn struct {
	net.Conn
	// expecting says that a request with a [body] has this connection, and head holds its headers until that comes.
	expecting atomic.Bool
	head      []byte
}

func (c *gatherConn) Write(p []byte) (int, error) {
	if c.expecting.Swap(false) && bytes.HasSuffix(p, []byte("\r\n\r\n")) {
		c.head = bytes.Clone(p)
		return len(p), nil
	}
	if _, err := c.flush(nil); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// flush sends any headers together with parts, and counts the bytes of parts alone.
func (c *gatherConn) flush(parts net.Buffers) (int64, error) {
	head := c.head
	if c.head = nil; head != nil {
		parts = slices.Insert(parts, 0, head)
	}
	n, err := parts.WriteTo(c.Conn)
	return max(n-int64(len(head)), 0), err
}

func (c *gatherConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok { // to Content-Length, which is the whole body
		if b, ok := limited.R.(*body); ok {
			parts := b.Buffers
			b.Buffers = nil
			return c.flush(parts)
		}
	}
	return io.Copy(struct{ io.Writer }{c}, r)
}

// A body is a request in parts, whose bytes are shared and never change.
type body struct{ net.Buffers }

func (*body) Close() error { return nil }

// authorize gives r the model's key or, failing that, its URL's credentials.
func authorize(r *http.Request, m config.Model, d *config.Dialect, key string) {
	native := m.API == config.MessagesAPI
	if native {
		r.Header.Set("Anthropic-Version", anthropicVersion)
	}
	if key == "" {
		if user := r.URL.User; user != nil {
			password, _ := user.Password()
			r.SetBasicAuth(user.Username(), password)
		}
		return
	}
	if native { // other servers of this API differ in which of the two headers they read
		r.Header.Set("X-Api-Key", key)
	}
	if !native || !d.NoBearer {
		r.Header.Set("Authorization", "Bearer "+key)
	}
	if d.KeyHeader != "" {
		r.Header.Set(d.KeyHeader, key)
	}
}

// send posts r with parts as its body. A kept connection may have been closed from the other end, as llama.cpp does
// after every stream. That says nothing of the model, so a request that gets no response on one is sent once more.
func send(transport *http.Transport, r *http.Request, parts [][]byte) (*http.Response, error) {
	var reused bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GotConn: func(c httptrace.GotConnInfo) {
			reused = c.Reused
			if plain, ok := c.Conn.(*gatherConn); ok && r.ContentLength > 0 {
				plain.expecting.Store(true)
			}
		},
	})
	r.ContentLength = int64(size(parts))
	r.GetBody = func() (io.ReadCloser, error) { return &body{append(make(net.Buffers, 0, len(parts)+1), parts...)}, nil }
	for first := true; ; first = false {
		try := r.WithContext(ctx)
		try.Body, _ = r.GetBody()
		response, err := transport.RoundTrip(try)
		if err == nil || !reused || !first {
			return response, err
		}
	}
}

func size(parts [][]byte) (n int) {
	for _, p := range parts {
		n += len(p)
	}
	return n
}
