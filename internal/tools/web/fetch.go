package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config/hosts"
)

const maxRedirects = 10

type fetchArgs struct {
	URL string `json:"url"`
}

// address is nil unless the URL is a whole http or https one.
func (a fetchArgs) address() *url.URL {
	address, err := url.Parse(strings.TrimSpace(a.URL))
	if err != nil {
		return nil
	}
	if _, err := hosts.OfURL(address); err != nil {
		return nil
	}
	return address
}

// A dialer connects as [hosts.List.Dial] does.
type dialer func(listed hosts.List, ctx context.Context, network, address string) (net.Conn, error)

// fetchTool uses no proxy, which would connect to private addresses unchecked.
func fetchTool(dial dialer) actors.Tool {
	return actors.Tool{
		ToolSpec:   spec("WebFetch", "Fetch a public http(s) URL. A web page comes back as Markdown.", "url"),
		Repeatable: true, Outside: true, Timeout: timeout,
		Address: func(raw json.RawMessage) *url.URL {
			var args fetchArgs
			if json.Unmarshal(raw, &args) != nil {
				return nil
			}
			return args.address()
		},
		Run: actors.Typed(func(ctx context.Context, env actors.Env, args fetchArgs) (string, error) {
			transport := &http.Transport{
				DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
					return dial(env.Sandbox.Hosts, ctx, network, address)
				},
				ForceAttemptHTTP2: true, DisableKeepAlives: true, TLSHandshakeTimeout: timeout,
			}
			client := &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
				return checkRedirect(env, next.URL, earlier)
			}}
			return fetch(ctx, client, args.address())
		}),
	}
}

// checkRedirect lets a fetch go on to another host only if a call for that address would run unasked. Otherwise the
// model is told to make that call, which the rules and the user then decide on like any other.
func checkRedirect(env actors.Env, next *url.URL, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	to, err := hosts.OfURL(next)
	if err != nil {
		return errors.New("it redirects to something other than a web address")
	}
	from, _ := hosts.OfURL(earlier[len(earlier)-1].URL) // it has been fetched
	args, _ := json.Marshal(fetchArgs{next.String()})   // a string always encodes
	if to.Name == from.Name || env.Allowed(args) {
		return nil
	}
	return fmt.Errorf("it redirects to %s, which [sandbox] hosts and the rules do not let pass unasked. To ask, call WebFetch with %s", to.Name, next)
}

func fetch(ctx context.Context, client *http.Client, address *url.URL) (string, error) {
	if address == nil {
		return "", errors.New("url must be a full address that begins with http:// or https://")
	}
	header := http.Header{"Accept": {"text/markdown, text/html;q=0.9, */*;q=0.8"}}
	response, body, err := get(ctx, client, address, header) //nolint:bodyclose // get closes it
	if err != nil {
		return "", fmt.Errorf("fetch from %s: %w", address.Host, err)
	}
	text, err := readable(ctx, response, body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return "", fmt.Errorf("%s answered %s: %s", response.Request.URL.Host, response.Status, clip(text, 500))
	case err != nil:
		return "", fmt.Errorf("read the page: %w", err)
	case len(text) > maxResult || len(body) > maxDownload:
		return clip(text, maxResult) + cutNotice, nil
	case strings.TrimSpace(text) == "":
		return "[The page has no text. It may need JavaScript, which WebFetch does not run.]", nil
	}
	return text, nil
}

// readable turns a page into Markdown, leaves other text as it is, and names anything else.
func readable(ctx context.Context, response *http.Response, body []byte) (string, error) {
	if len(body) == 0 {
		return "", nil
	}
	kind, parameters, _ := mime.ParseMediaType(cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(body)))
	page, label := kind == "text/html" || kind == "application/xhtml+xml", parameters["charset"]
	if !page {
		if !strings.HasPrefix(http.DetectContentType(body), "text/") {
			return fmt.Sprintf("[A binary file (%s), which WebFetch cannot show.]", kind), nil
		}
		label = cmp.Or(label, "utf-8") // only a page can name its own
	}
	decoded, err := charset.NewReader(bytes.NewReader(body), "text/plain; charset="+label)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(decoded)
	text := strings.TrimPrefix(string(content), "\uFEFF")
	if err != nil || !page {
		return text, err
	}
	return markdown(ctx, text, response.Request.URL)
}
