// Package aetheeltest is a scripted model for testing agents: an OpenAI-compatible server on loopback.
//
//	model, cfg := aetheeltest.New(t, os.DirFS("testdata/project"))
//	model.On("Plan the trip", aetheeltest.Delegate("Find a train"), aetheeltest.Echo)
//	model.On("Find a train", aetheeltest.Say("The 9:15."))
//	rt, err := aetheel.Start(t.Context(), cfg)
//
// [Server.On] picks a script by an agent's task, and [Server.As] by its instructions. A [Reply] can also be slow, cut
// off or an error. Like a real provider, the server refuses a history whose tool calls and results do not pair.
package aetheeltest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/config"
)

// A Server answers from scripts and records what it was asked. It is safe for concurrent use.
type Server struct {
	// URL is the provider's base URL. It ends in /v1.
	URL string

	http    http.Server
	running sync.WaitGroup // the listener and each connection

	mu         sync.Mutex
	scripts    map[string][]Step
	roles      map[string]bool // the scripts that go by the system prompt
	taken      map[string][]Request
	all        []Request
	faults     []string
	arrived    chan struct{} // closed and replaced at each request
	live, peak int
}

// NewServer starts a server with no scripts. It panics if it cannot listen on loopback.
func NewServer() *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic("aetheeltest: " + err.Error())
	}
	s := &Server{
		URL:     "http://" + listener.Addr().String() + "/v1",
		scripts: map[string][]Step{}, roles: map[string]bool{}, taken: map[string][]Request{}, arrived: make(chan struct{}),
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", s.complete)
	s.http.Handler = routes
	s.http.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.running.Add(1)
		case http.StateClosed:
			s.running.Done()
		}
	}
	s.running.Go(func() { _ = s.http.Serve(listener) })
	return s
}

// Close cuts off the replies that are held or under way, and returns once the server's goroutines are done.
func (s *Server) Close() {
	_ = s.http.Close()
	s.running.Wait()
}

// Config is the default settings with this server as provider "mock", and "mock/main" as the default model.
func (s *Server) Config(home, project string) *config.Config {
	cfg := config.Default()
	cfg.Home, cfg.Project = home, project
	cfg.Model.Default = "mock/main"
	cfg.Providers = map[string]config.Provider{"mock": {BaseURL: s.URL}}
	return cfg
}

// TOML is the model and provider of [Server.Config] as aetheel.toml. It ends inside [providers.mock].
func (s *Server) TOML() string {
	return fmt.Sprintf("[model]\ndefault = \"mock/main\"\n\n[providers.mock]\nbase_url = %q\n", s.URL)
}

// On sets or replaces the script for requests whose first user message contains match. The longest match wins, so ""
// takes the rest. The number of assistant messages in a request picks the step, and the last step repeats.
func (s *Server) On(match string, steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[match], s.roles[match] = slices.Clone(steps), false
}

// As is On for requests whose system prompt begins with match, or has a paragraph that does, as an agent's
// instructions make one. It tells apart the members of a team, who all get the same task.
func (s *Server) As(match string, steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[match], s.roles[match] = slices.Clone(steps), true
}

// Requests returns those that the script for match took, in order of arrival.
func (s *Server) Requests(match string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.taken[match])
}

// All returns every request, in order of arrival.
func (s *Server) All() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

// Await returns once the script for match has had n requests. They may not have been answered yet.
func (s *Server) Await(ctx context.Context, match string, n int) error {
	for {
		s.mu.Lock()
		had, arrived := len(s.taken[match]), s.arrived
		s.mu.Unlock()
		if had >= n {
			return nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return fmt.Errorf("script %q had %d of %d requests: %w", match, had, n, context.Cause(ctx))
		}
	}
}

// Peak is the most calls that were open at once.
func (s *Server) Peak() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}

// Faults describes each request that got a 400 outside the script: it had no script, or its history did not pair
// every tool call with exactly one result right after it.
func (s *Server) Faults() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.faults)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has gone
	}
	request, fault := parseRequest(body)
	step, number := s.admit(request, fault)
	// The call stops counting before its end is sent, so that Peak never counts a client's next call beside it.
	leave := sync.OnceFunc(s.leave)
	defer leave()
	end := step.reply(request).begin(r.Context(), w, request, number)
	leave()
	_, _ = io.WriteString(w, end)
}

// admit records a request, and returns its step and its number among all requests.
func (s *Server) admit(r Request, fault error) (Step, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live++
	s.peak = max(s.peak, s.live)
	s.all = append(s.all, r)
	close(s.arrived)
	s.arrived = make(chan struct{})

	match, steps := s.script(r)
	if len(steps) > 0 {
		s.taken[match] = append(s.taken[match], r)
	} else if fault == nil {
		fault = errors.New("no script matches")
	}
	if fault != nil {
		message := fmt.Sprintf("request %.80q, step %d: %v", r.Task, r.Step, fault)
		s.faults = append(s.faults, message)
		return Fail(http.StatusBadRequest, message), len(s.all)
	}
	return steps[min(r.Step, len(steps)-1)], len(s.all)
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live--
}

// script finds the longest match for a request; of two as long, the first in the alphabet.
func (s *Server) script(r Request) (best string, steps []Step) {
	for match := range s.scripts {
		matches := strings.Contains(r.Task, match)
		if s.roles[match] {
			matches = strings.Contains("\n\n"+r.System, "\n\n"+match)
		}
		if matches && (len(match) > len(best) || len(match) == len(best) && match < best) {
			best = match
		}
	}
	return best, s.scripts[best]
}
