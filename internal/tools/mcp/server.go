package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

const (
	startTimeout = 30 * time.Second
	maxBackoff   = time.Minute
)

var errClosed = errors.New("Aetheel is shutting down") //nolint:staticcheck // a proper name

// A server has at most one connection, and makes the next when it is needed.
type server struct {
	name     string
	cfg      *config.Config
	settings config.MCPServer
	log      hclog.Logger
	now      func() time.Time
	patience time.Duration // for one start

	ctx       context.Context // ends at shutdown
	cancel    context.CancelCauseFunc
	running   sync.WaitGroup
	tried     chan struct{} // closed once the first start is over
	markTried func()

	mu       sync.Mutex
	current  *connection
	tools    []actors.Tool // as last listed; nil until then
	problem  error
	failures int // since a call was last answered
	retryAt  time.Time
}

// A connection is one life of a server.
type connection struct {
	ctx     context.Context // ends with the connection, and its cause says why
	end     context.CancelCauseFunc
	ready   chan struct{} // closed once session is set
	session *sdk.ClientSession
}

func newServer(cfg *config.Config, name string, log hclog.Logger) *server {
	s := &server{name: name, cfg: cfg, settings: cfg.MCP[name], log: log, now: time.Now, patience: startTimeout, tried: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.markTried = sync.OnceFunc(func() { close(s.tried) })
	return s
}

func (s *server) status() ([]actors.Tool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools, s.problem
}

func (s *server) shut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel(errClosed)
	s.markTried()
}

// connection returns the present connection or begins one, without waiting.
func (s *server) connection() (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	if s.current == nil {
		if wait := s.retryAt.Sub(s.now()); wait > 0 {
			return nil, fmt.Errorf("%w; it can be tried again in %s", s.problem, wait.Truncate(time.Second)+time.Second)
		}
		c := &connection{ready: make(chan struct{})}
		c.ctx, c.end = context.WithCancelCause(s.ctx)
		s.current = c
		s.running.Go(func() { s.live(c) })
	}
	return s.current, nil
}

// live runs a connection from its start until nothing is left of it.
func (s *server) live(c *connection) {
	late := time.AfterFunc(s.patience, func() { s.drop(c, fmt.Errorf("did not start within %s", s.patience)) })
	defer late.Stop()
	link, err := s.open(c.ctx)
	if err != nil {
		s.drop(c, err)
		return
	}
	defer link.release()
	client := sdk.NewClient(&sdk.Implementation{Name: "aetheel", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	session, err := client.Connect(c.ctx, link.transport, nil)
	if err != nil {
		s.drop(c, link.explain(err))
		return
	}
	defer session.Close()
	tools, err := s.list(c.ctx, session)
	if err != nil {
		s.drop(c, link.explain(err))
		return
	}
	late.Stop()
	s.mu.Lock()
	if s.current == c {
		s.tools, s.problem = tools, nil
	}
	s.mu.Unlock()
	c.session = session
	close(c.ready)
	s.markTried()
	s.running.Go(func() { s.drop(c, link.explain(cmp.Or(session.Wait(), errors.New("connection closed")))) })
	<-c.ctx.Done()
}

// drop ends a connection. The first failure may be followed by a start at once, and later ones after a growing wait.
func (s *server) drop(c *connection, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	s.current, s.problem = nil, s.redact(why)
	if s.failures > 0 || s.tools == nil {
		s.retryAt = s.now().Add(min(time.Second<<min(s.failures, 10), maxBackoff))
	}
	s.failures++
	s.log.Warn("MCP server is unavailable", "server", s.name, "error", s.problem)
	c.end(s.problem)
	s.markTried()
}
