package claude

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/model"
)

const (
	socketName = "model.sock"
	// maxRequest is the Messages API's own limit.
	maxRequest = 32 << 20
	// bytesPerToken makes a generous guess at a call's input.
	bytesPerToken = 3
)

// A gate is the CLI's only way to a model. It counts turns, books each call against the budgets, and adds the key.
type gate struct {
	*run
	// token tells the CLI from its commands, which can reach the socket too. It is worthless once the run ends.
	token  string
	server http.Server
	active sync.WaitGroup // the listener and each connection

	counting sync.Mutex
	turns    map[string]int // by subagent; the agent's own are under ""
}

func (r *run) openGate(ctx context.Context) (*gate, error) {
	listener, err := listen(r.session.dir)
	if err != nil {
		return nil, fmt.Errorf("open the socket for model calls: %w", err)
	}
	g := &gate{run: r, token: rand.Text(), turns: map[string]int{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/messages", g.pass)
	g.server.Handler, g.server.ErrorLog = routes, log.New(io.Discard, "", 0)
	g.server.BaseContext = func(net.Listener) context.Context { return ctx }
	g.server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			g.active.Add(1)
		case http.StateClosed:
			g.active.Done()
		}
	}
	g.active.Go(func() { _ = g.server.Serve(listener) })
	return g, nil
}

// listen goes through a short link, since a socket's address holds only about 100 bytes.
func listen(dir string) (net.Listener, error) {
	short, err := os.MkdirTemp("/tmp", "aetheel")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "dir")
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, socketName)), os.Symlink(dir, link)); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(link, socketName)})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// close returns once every call has been settled.
func (g *gate) close() {
	_ = g.server.Close()
	g.active.Wait()
}

func (g *gate) pass(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Api-Key")), []byte(g.token)) != 1 {
		model.Refuse(w, http.StatusUnauthorized, errors.New("this socket is for Claude Code's own calls"), false)
		return
	}
	subagent := r.Header.Get("X-Claude-Code-Agent-Id")
	m, body, err := g.read(w, r)
	if err == nil {
		err = g.takeTurn(subagent)
	}
	if err != nil {
		model.Refuse(w, http.StatusBadRequest, err, false)
		return
	}
	settle, err := g.host.Reserve(r.Context(), m, min(len(body)/bytesPerToken, m.Window))
	if err != nil {
		if r.Context().Err() == nil {
			g.stop(limitError{err})
		}
		return
	}
	used, err := g.relay(w, r, m, body, g.discreet)
	settle(used)
	if err != nil {
		g.count(subagent, -1)
		if r.Context().Err() == nil {
			g.host.Note("", "Model", err.Error())
		}
	}
}

// read returns a request's body, and its model with the cap that it asks for.
func (g *gate) read(w http.ResponseWriter, r *http.Request) (m config.Model, body []byte, err error) {
	type tool struct{ Type string }
	var call struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Tools     []tool
		Servers   json.RawMessage `json:"mcp_servers"`
	}
	if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest)); err == nil {
		err = cmp.Or(json.Unmarshal(body, &call), checkKeys(body))
	}
	switch {
	case err != nil:
		return m, nil, err
	case call.MaxTokens <= 0:
		return m, nil, errors.New("max_tokens is required")
	case call.Servers != nil || slices.ContainsFunc(call.Tools, func(t tool) bool { return t.Type != "" && t.Type != "custom" }):
		return m, nil, errors.New("tools that run at the provider are not passed on, since no rule or budget would bind them")
	}
	m, err = g.cfg.ResolveModel(g.model.Provider + "/" + call.Model)
	m.MaxOutput = call.MaxTokens
	return m, body, err
}

// checkKeys refuses a key in another spelling, which Go would take for the model or the cap, and the provider would not.
func checkKeys(body []byte) error {
	for key := range decode[map[string]json.RawMessage](body) {
		if strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsUpper(r) }) {
			return fmt.Errorf("%.40q is not a key of a Messages request", key)
		}
	}
	return nil
}

// takeTurn refuses a reply beyond max_turns. That ends a subagent, or else the run.
func (g *gate) takeTurn(subagent string) (err error) {
	limit, before := g.setup.MaxTurns, g.earlierTurns
	if subagent != "" {
		if limit, err = g.maxTurnsOf(subagent); err != nil {
			return err
		}
		before = 0
	}
	if taken := before + g.count(subagent, 1); limit == 0 || taken <= limit {
		return nil
	}
	err = fmt.Errorf("stopped after %d turns: raise max_turns under [subagents] or in the agent's definition", limit)
	if subagent == "" {
		g.finish(limitError{err})
	}
	return err
}

func (g *gate) count(subagent string, turns int) int {
	g.counting.Lock()
	defer g.counting.Unlock()
	g.turns[subagent] += turns
	return g.turns[subagent]
}

// A limitError says that one of the user's limits has ended the run.
type limitError struct{ error }
