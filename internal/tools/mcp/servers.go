// Package mcp offers the tools of Model Context Protocol servers to agents.
package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

// Servers are the servers in [mcp.*]. They are safe for concurrent use.
type Servers struct {
	all []*server
}

// New starts nothing: servers are first contacted by [Servers.Tools].
func New(cfg *config.Config, log hclog.Logger) *Servers {
	s := &Servers{}
	for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
		s.all = append(s.all, newServer(cfg, name, log))
	}
	return s
}

// Tools is an [actors.ToolSource]. It waits for a server's first start only: one that failed is tried again in the
// background, and its tools are listed once it is up.
func (s *Servers) Tools(ctx context.Context) []actors.Tool {
	for _, server := range s.all {
		if tools, _ := server.status(); tools == nil {
			_, _ = server.connection() // a failure is logged, and kept for Problems
		}
	}
	var all []actors.Tool
	for _, server := range s.all {
		select {
		case <-server.tried:
		case <-ctx.Done():
		}
		tools, _ := server.status()
		all = append(all, tools...)
	}
	return all
}

// Problems says why each server that has been tried is unavailable now.
func (s *Servers) Problems() []error {
	var problems []error
	for _, server := range s.all {
		if _, err := server.status(); err != nil {
			problems = append(problems, fmt.Errorf("MCP server %s: %w", server.name, err))
		}
	}
	return problems
}

// Close fails the calls in progress, and returns once every server's processes have ended.
func (s *Servers) Close() {
	for _, server := range s.all {
		server.shut()
	}
	for _, server := range s.all {
		server.running.Wait()
	}
}
