// Package gateway is a server's HTTP side: the API, the web page, webhooks and metrics.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

// origin marks the conversations that begin here.
const origin = "http"

// A Gateway serves one runtime.
type Gateway struct {
	// rt is the view in which new conversations work.
	rt     *aetheel.Runtime
	cfg    *config.Config
	log    hclog.Logger
	server *actors.Server

	keys    keys
	limits  *limits
	hooks   map[string]hook
	metrics *metrics
	// stall is how long a client may take to accept one write.
	stall time.Duration

	listener net.Listener
	http     *http.Server
	draining atomic.Bool
	// streams ends when the gateway closes.
	streams    context.Context
	endStreams context.CancelFunc
	accepting  sync.WaitGroup
	// open is read-locked by each request, and locked for good once the gateway has closed.
	open    sync.RWMutex
	closing sync.Once
}

// Open checks the settings and takes the port, so that a bad setup is found before any work resumes.
func Open(ctx context.Context, rt *aetheel.Runtime) (*Gateway, error) {
	cfg := rt.Config()
	g := &Gateway{rt: rt, cfg: cfg, log: rt.Logger().Named("http"), limits: newLimits(cfg.Server.RequestsPerMinute), stall: 15 * time.Second}
	if err := g.prepare(ctx); err != nil {
		return nil, &actors.UsageError{Err: err}
	}
	g.metrics = newMetrics(rt.Store())
	g.streams, g.endStreams = context.WithCancel(context.WithoutCancel(ctx))
	g.http = &http.Server{
		Handler:           g.routes(),
		ErrorLog:          g.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	return g, nil
}

func (g *Gateway) prepare(ctx context.Context) (err error) {
	if g.keys.token, g.keys.source, err = g.cfg.Token(); err != nil {
		return err
	}
	if g.hooks, err = loadHooks(ctx, g.rt); err != nil {
		return err
	}
	if g.cfg.CheckProject() != nil {
		if g.rt, err = g.rt.In("", config.MainGroup); err != nil {
			return err
		}
	}
	if g.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", g.cfg.Server.Listen); err != nil {
		return fmt.Errorf("%w: stop what has that address, or change server.listen", err)
	}
	return nil
}

// Start begins to answer requests.
func (g *Gateway) Start(server *actors.Server) {
	g.server = server
	g.metrics.watch(server)
	g.accepting.Go(func() {
		if err := g.http.Serve(g.listener); !errors.Is(err, http.ErrServerClosed) {
			g.log.Error("stopped listening", "error", err)
		}
	})
}

// URL is the page's address on this machine.
func (g *Gateway) URL() string {
	addr := *g.listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

// Link is an address that signs a browser in, for the next few minutes. Browsers do not send the part that does so.
func (g *Gateway) Link() string { return g.URL() + "/#link=" + g.keys.seal(forLink, newPass(linkLife)) }

// Exposed reports whether other machines can connect.
func (g *Gateway) Exposed() bool { return !g.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// TokenSource names the variable or the file that holds the token.
func (g *Gateway) TokenSource() string { return g.keys.source }

// Project is the folder in which new conversations work.
func (g *Gateway) Project() string { return g.rt.Config().Project }

// Drain makes the health check fail. Outside a cluster it also turns new work away.
func (g *Gateway) Drain() { g.draining.Store(true) }

// Close ends the streams, gives other requests a moment to finish, and frees the port.
func (g *Gateway) Close() {
	g.closing.Do(func() {
		g.endStreams()
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = g.http.Shutdown(grace)
		_ = g.http.Close()
		_ = g.listener.Close() // in case it never started
		g.accepting.Wait()
		g.open.Lock()
	})
}

// admitting returns an error if work that is accepted now would have no server to run it.
func (g *Gateway) admitting() error {
	if g.draining.Load() && g.cfg.Cluster.Listen == "" {
		return errDraining
	}
	return nil
}

// untilClose returns a context for a stream, which would otherwise outlast the server.
func (g *Gateway) untilClose(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(g.streams, cancel)
	return ctx, func() { stop(); cancel() }
}
