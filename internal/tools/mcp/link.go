package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A link is the way to a server: a process, or an HTTP client.
type link struct {
	transport sdk.Transport
	// explain adds what the link knows about a failure.
	explain func(error) error
	// release returns once nothing is left of the link. The context that it was opened with has ended by then.
	release func()
}

func (s *server) open(ctx context.Context) (link, error) {
	if s.settings.Command != "" {
		return s.spawn(ctx)
	}
	if s.settings.TokenEnv != "" && s.token() == "" {
		return link{}, fmt.Errorf("%s is not set", s.settings.TokenEnv)
	}
	pool := &http.Transport{}
	client := &http.Client{Transport: bearer{pool, s.token()}, CheckRedirect: sameOrigin}
	return link{
		transport: &sdk.StreamableClientTransport{Endpoint: s.settings.URL, HTTPClient: client, DisableStandaloneSSE: true, MaxRetries: 2},
		explain:   func(err error) error { return err },
		release:   pool.CloseIdleConnections,
	}, nil
}

func (s *server) token() string {
	if s.settings.TokenEnv == "" {
		return ""
	}
	return strings.TrimSpace(s.cfg.Getenv(s.settings.TokenEnv))
}

type bearer struct {
	next  http.RoundTripper
	token string
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(request)
}

// sameOrigin keeps the token and the agent's text from going where the user did not send them.
func sameOrigin(next *http.Request, earlier []*http.Request) error {
	if from := earlier[0].URL; next.URL.Scheme != from.Scheme || next.URL.Host != from.Host || len(earlier) > 5 {
		return errors.New("the server redirects elsewhere; set url to its final address")
	}
	return nil
}

// redact takes out of an error what the server was given in confidence, and may have quoted.
func (s *server) redact(err error) error {
	const shortest = 6 // anything shorter, such as DEBUG=1 or /mcp, is no secret
	secrets := []string{s.token()}
	for _, name := range s.settings.Env {
		secrets = append(secrets, s.cfg.Getenv(name))
	}
	if address, err := url.Parse(s.settings.URL); err == nil {
		secrets = append(secrets, address.RawQuery, address.EscapedPath(), address.User.Username())
	}
	text := err.Error()
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return errors.New(text)
}
