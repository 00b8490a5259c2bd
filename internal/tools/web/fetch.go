package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"

	"golang.org/x/net/html/charset"

	"github.com/aetheel/aetheel/actors"
)

var errNotPublic = errors.New("WebFetch reaches public addresses only")

type fetchArgs struct {
	URL string `json:"url"`
}

// fetchTool asks allowed about each connection just before it is made, which covers redirects and whatever a name
// resolves to. It uses no proxy, which would connect unchecked.
func fetchTool(allowed func(netip.AddrPort) bool) actors.Tool {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !allowed(to) {
			return errNotPublic
		}
		return nil
	}}
	client := &http.Client{Transport: &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true, DisableKeepAlives: true, TLSHandshakeTimeout: timeout,
	}}
	return actors.Tool{
		ToolSpec:   spec("WebFetch", "Fetch a public http(s) URL. A web page comes back as Markdown.", "url"),
		Repeatable: true, Outside: true, Timeout: timeout,
		Run: actors.Typed(func(ctx context.Context, _ actors.Env, args fetchArgs) (string, error) {
			return fetch(ctx, client, args.URL)
		}),
	}
}

func fetch(ctx context.Context, client *http.Client, target string) (string, error) {
	address, err := url.Parse(strings.TrimSpace(target))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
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
