// Package model calls language models over three APIs: chat completions, OpenAI's Responses and Anthropic's Messages.
//
// go-openai addresses the requests of the first two. Its encoder and stream reader are bypassed through its HTTPClient seam:
// they cannot carry signatures, they lose errors that arrive in a stream, and they cost most of a busy runtime's CPU.
package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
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

	mu      sync.Mutex
	learned map[string]lessons // by the model's name
}

// New returns a Client that finds keys and proxies only through cfg.Getenv.
func New(cfg *config.Config) *Client {
	return &Client{
		getenv: cfg.Getenv, idle: cfg.Model.IdleTimeout.Duration(), transport: newTransport(cfg.Getenv),
		learned: map[string]lessons{},
	}
}

// Open implements [actors.Models]. The caller must not change tools afterwards.
func (c *Client) Open(model config.Model, system string, tools []agent.ToolSpec) actors.Chat {
	dialect := model.Dialect()
	w := wireOf(model, dialect)
	t := &talk{client: c, model: model, prompt: c.prompts.get(w, system, tools), history: transcript{model: model.Name(), wire: w, dialect: dialect}}
	if model.NoImages {
		t.history.imagesFrom = math.MaxInt
	}
	return t
}

// lessons are what calls have shown of a model. They last until the program ends.
type lessons struct {
	refused features
	local   localModel
	// density is the tokens in a byte of request, as the server of a local model last counted them.
	density float64
}

func (c *Client) recall(model string) lessons {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.learned[model]
}

func (c *Client) learn(model string, change func(*lessons)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.learned[model]
	change(&l)
	c.learned[model] = l
}

func (c *Client) key(m config.Model) string {
	if m.KeyEnv == "" {
		return ""
	}
	return strings.TrimSpace(c.getenv(m.KeyEnv))
}

// maxListing bounds a server's list or description of its models.
const maxListing = 32 << 20

// fetch decodes the JSON at an address of the model's server. It posts body unless that is nil.
func fetch[T any](ctx context.Context, c *Client, m config.Model, address string, body []byte) (v T, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return v, err
	}
	authorize(r, m, m.Dialect(), c.key(m))
	response, err := c.transport.RoundTrip(r)
	if err != nil {
		return v, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return v, refusal(response)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxListing))
	if err == nil && json.Unmarshal(text, &v) != nil {
		err = errNotJSON
	}
	return v, err
}

var errNotJSON = errors.New("the answer is not the JSON that was expected")

// Close drops the idle connections. Calls under way end with their contexts.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// LocalModel returns the first model that the server at baseURL lists, or "" if it names none within 300 ms.
// It sends no key and uses no proxy.
func LocalModel(ctx context.Context, baseURL string) string {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	list, err := api(baseURL, doer(transport.RoundTrip)).ListModels(ctx)
	if err != nil || len(list.Models) == 0 {
		return ""
	}
	return list.Models[0].ID
}

type doer func(*http.Request) (*http.Response, error)

func (d doer) Do(r *http.Request) (*http.Response, error) { return d(r) }

func api(baseURL string, do doer) *openai.Client {
	cfg := openai.DefaultConfig("")
	cfg.BaseURL, cfg.HTTPClient = baseURL, do
	return openai.NewClientWithConfig(cfg)
}
