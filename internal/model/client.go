// Package model calls language models over the OpenAI-compatible chat API.
//
// go-openai addresses and signs each request. Its encoder and stream reader are bypassed through its HTTPClient seam:
// they cannot carry signatures, they lose errors that arrive in a stream, and they cost most of a busy runtime's CPU.
package model

import (
	"context"
	"net/http"
	"sync"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A Client reaches every provider over one pool of connections. It is safe for concurrent use.
type Client struct {
	getenv    func(string) string
	idle      time.Duration
	transport *http.Transport
	prompts   promptCache
	toolless  sync.Map // names of the models whose server refused tools
}

// New returns a Client that finds keys and proxies only through cfg.Getenv.
func New(cfg *config.Config) *Client {
	return &Client{getenv: cfg.Getenv, idle: cfg.Model.IdleTimeout.Duration(), transport: newTransport(cfg.Getenv)}
}

// Open implements [actors.Models]. The caller must not change tools afterwards.
func (c *Client) Open(model config.Model, system string, tools []agent.ToolSpec) actors.Chat {
	return &chat{
		client: c, model: model, prompt: c.prompts.get(system, tools),
		history: transcript{model: model.Name(), dialect: dialectOf(model)},
	}
}

// Close drops the idle connections. Calls under way end with their contexts.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// LocalModel returns the first model that the server at baseURL lists, or "" if it names none within 300 ms.
// It sends no key and uses no proxy.
func LocalModel(ctx context.Context, baseURL string) string {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	list, err := api(baseURL, "", doer(transport.RoundTrip)).ListModels(ctx)
	if err != nil || len(list.Models) == 0 {
		return ""
	}
	return list.Models[0].ID
}

type doer func(*http.Request) (*http.Response, error)

func (d doer) Do(r *http.Request) (*http.Response, error) { return d(r) }

func api(baseURL, key string, do doer) *openai.Client {
	cfg := openai.DefaultConfig(key)
	cfg.BaseURL, cfg.HTTPClient = baseURL, do
	return openai.NewClientWithConfig(cfg)
}
