package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

const (
	braveEndpoint = "https://api.search.brave.com/res/v1/web/search"
	maxHits       = 10
)

type searchArgs struct {
	Query string `json:"query"`
}

// An answer is the part of either service's reply that is used.
type answer struct {
	Results      []hit      `json:"results"`              // SearXNG
	Unresponsive [][]string `json:"unresponsive_engines"` // SearXNG: each engine, and why
	Web          struct {
		Results []hit `json:"results"`
	} `json:"web"` // Brave
}

type hit struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`     // SearXNG
	Description string `json:"description"` // Brave
}

// A searcher may reach any address, since the user chose it.
type searcher struct {
	cfg    *config.Config
	client *http.Client
}

func searchTool(cfg *config.Config) actors.Tool {
	s := searcher{cfg, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	if s.brave() { // a redirect would take the key along
		s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return actors.Tool{
		ToolSpec:   spec("WebSearch", "Search the web. Returns titles, URLs and snippets.", "query"),
		Repeatable: true, Outside: true, Timeout: timeout, Run: actors.Typed(s.search),
	}
}

func (s searcher) brave() bool { return s.cfg.Search.Provider == "brave" }

func (s searcher) search(ctx context.Context, env actors.Env, args searchArgs) (string, error) {
	if strings.TrimSpace(args.Query) == "" {
		return "", errors.New("query is required")
	}
	address, header, err := s.request(args.Query)
	if err != nil {
		return "", err
	}
	response, body, err := get(ctx, s.client, address, header) //nolint:bodyclose // get closes it
	if err != nil {
		return "", fmt.Errorf("search at %s: %w", address.Host, err)
	}
	if status := response.StatusCode; status != http.StatusOK {
		return "", fmt.Errorf("search at %s: %d %s%s", address.Host, status, http.StatusText(status), s.advice(status))
	}
	var found answer
	if err := json.Unmarshal(body, &found); err != nil {
		return "", fmt.Errorf("search at %s: the answer is not a list of results; the user should check [search] url", address.Host)
	}
	return found.report(env)
}

func (s searcher) keyVariable() string { return cmp.Or(s.cfg.Search.APIKeyEnv, "BRAVE_API_KEY") }

func (s searcher) request(query string) (*url.URL, http.Header, error) {
	endpoint := s.cfg.Search.URL
	if s.brave() {
		endpoint = cmp.Or(endpoint, braveEndpoint)
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Host == "" {
		return nil, nil, errors.New("search is not set up: the user must set [search] url")
	}
	values, header := address.Query(), http.Header{"Accept": {"application/json"}}
	values.Set("q", query)
	if s.brave() {
		key := strings.TrimSpace(s.cfg.Getenv(s.keyVariable()))
		if key == "" {
			return nil, nil, fmt.Errorf("search is not set up: the user must set %s", s.keyVariable())
		}
		header.Set("X-Subscription-Token", key)
		values.Set("count", strconv.Itoa(maxHits))
		values.Set("text_decorations", "false")
	} else {
		address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), "/search") + "/search"
		values.Set("format", "json")
	}
	address.RawQuery = values.Encode()
	return address, header, nil
}

// advice stands in for the body of a refusal, which could quote the key.
func (s searcher) advice(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "; try again later"
	case status/100 == 4 && s.brave():
		return "; keep the query within 400 characters and 50 words, or have the user check " + s.keyVariable()
	case status == http.StatusForbidden:
		return "; the user must add json to search.formats in SearXNG's settings.yml"
	}
	return ""
}

func (a answer) report(env actors.Env) (string, error) {
	for i, h := range a.Web.Results {
		a.Web.Results[i].Title, a.Web.Results[i].Content = html.UnescapeString(h.Title), html.UnescapeString(h.Description)
	}
	hits := slices.Concat(a.Results, a.Web.Results)
	if len(hits) == 0 && len(a.Unresponsive) > 0 {
		return "", fmt.Errorf("no results, and some engines did not answer: %s", oneLine(fmt.Sprint(a.Unresponsive)))
	}
	var entries, addresses []string
	for i, h := range hits[:min(len(hits), maxHits)] {
		entries = append(entries, fmt.Sprintf("%d. %s\n%s\n%s", i+1, oneLine(h.Title), oneLine(h.URL), oneLine(h.Content)))
		addresses = append(addresses, h.URL)
	}
	env.Found(addresses)
	return cmp.Or(strings.Join(entries, "\n\n"), "No results."), nil
}
