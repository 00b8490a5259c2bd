// Package web provides the tools that fetch pages and search the web.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/config/hosts"
)

const (
	maxDownload = 5 << 20 // after decompression
	maxResult   = 200 << 10
	timeout     = 45 * time.Second
	cutNotice   = "\n[Cut: the rest is too long to fetch.]"
)

// Tools returns WebFetch, and WebSearch if a search service is set up.
func Tools(cfg *config.Config) []actors.Tool {
	tools := []actors.Tool{fetchTool(hosts.List.Dial)}
	if cfg.Search.Provider != "" || cfg.Search.URL != "" {
		tools = append(tools, searchTool(cfg))
	}
	return tools
}

// spec describes a tool whose one argument is a string.
func spec(name, description, argument string) agent.ToolSpec {
	schema := `{"type":"object","properties":{"` + argument + `":{"type":"string"}},"required":["` + argument + `"]}`
	return agent.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)}
}

// get returns a response, with its body apart. A body that is too long is cut one byte past maxDownload.
// Errors leave out the address, which may hold a secret.
func get(ctx context.Context, client *http.Client, address *url.URL, header http.Header) (*http.Response, []byte, error) {
	header.Set("User-Agent", "Mozilla/5.0 (compatible; Aetheel)")
	request := &http.Request{Method: http.MethodGet, URL: address, Header: header}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return nil, nil, withoutAddress(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	return response, body, err
}

func withoutAddress(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// clip returns valid text of at most limit bytes.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
