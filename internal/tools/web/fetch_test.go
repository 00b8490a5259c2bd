package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/config/hosts"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func call(ctx context.Context, tool actors.Tool, key, value string, listed ...string) (string, error) {
	args, _ := json.Marshal(map[string]string{key: value})
	return tool.Run(ctx, actors.Env{Sandbox: config.Sandbox{Hosts: listed}, Found: func([]string) {}}, args)
}

// fetchFrom fetches from a new server, which alone is listed.
func fetchFrom(ctx context.Context, t *testing.T, handler http.HandlerFunc) (string, error) {
	server := serve(t, handler)
	text, err := call(ctx, fetchTool(hosts.List.Dial), "url", server.URL+"/docs/page", server.Listener.Addr().String())
	return strings.ReplaceAll(text, server.URL, "SITE"), err
}

func content(kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		_, _ = io.WriteString(w, body)
	}
}

func TestFetch(t *testing.T) {
	late := `{"a":"` + strings.Repeat("x", 2000) + `é <b>"}`
	const from = "URL: SITE/docs/page\n\n"
	for name, c := range map[string]struct{ kind, body, want string }{
		"page": {"text/html", `<title>A &amp; B</title><nav>menu</nav><p>banner</p><main><h1>Head</h1><script>x()</script>
			<p>See <a href="next?a=1">this</a>.<img src="data:image/png;base64,AAAA"></p><pre><code>a &lt; b</code></pre>
			<table><tr><th>k</th><th>v</th></tr><tr><td>1</td><td>2</td></tr></table></main><footer>legal</footer>`,
			"Title: A & B\n" + from + "# Head\n\nSee [this](SITE/docs/next?a=1).\n\n```\na < b\n```\n\n| k | v |\n|---|---|\n| 1 | 2 |"},
		"base":              {"text/html", `<base href="/v2/"><a href="x">x</a>`, from + "[x](SITE/v2/x)"},
		"charset in header": {"text/html; charset=Shift_JIS", "<p>\x93\xfa\x96\x7b", from + "日本"},
		"charset in page":   {"text/html", "<meta charset=koi8-r><p>\xc4\xc1", from + "да"},
		"BOM":               {"text/html", "\uFEFF<p>é", from + "é"},
		"JSON":              {"application/json", late, late},
		"text":              {"text/plain; charset=iso-8859-1", "caf\xe9 *a*\n", "café *a*\n"},
		"untyped text":      {"application/octet-stream", "key = 1\n", "key = 1\n"},
		"binary":            {"application/pdf", "%PDF-1.7\n", "[A binary file (application/pdf), which WebFetch cannot show.]"},
		"script only":       {"text/html", "<script>x()</script>", "[The page has no text. It may need JavaScript, which WebFetch does not run.]"},
	} {
		if got, err := fetchFrom(t.Context(), t, content(c.kind, c.body)); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v\nwant %q", name, got, err, c.want)
		}
	}
}

func TestFetchReportsStatus(t *testing.T) {
	_, err := fetchFrom(t.Context(), t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "moved on", http.StatusGone) })
	if err == nil || !strings.Contains(err.Error(), "410 Gone: moved on") {
		t.Error(err)
	}
}

func TestFetchCutsAnEndlessCompressedBody(t *testing.T) {
	got, err := fetchFrom(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		for packed := gzip.NewWriter(w); r.Context().Err() == nil; {
			_, _ = io.WriteString(packed, strings.Repeat("世", 1<<16))
			_ = packed.Flush()
		}
	})
	if want := strings.Repeat("世", maxResult/3) + cutNotice; err != nil || got != want {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestMarkdownIsBoundedForOddPages(t *testing.T) {
	for name, page := range map[string]string{
		"quotes": strings.Repeat("<blockquote>", 400) + strings.Repeat("x<br>", 5000),
		"lists":  strings.Repeat("<ul><li>", 200) + strings.Repeat("x<br>", 5000),
		"spans":  "<table><tr><td colspan=99999999 rowspan=99999999>x",
		"ragged": "<table><tr>" + strings.Repeat("<td>x", 3000) + strings.Repeat("<tr><td>x", 3000),
		"links":  `<base href="/` + strings.Repeat("x", 1e5) + `/">` + strings.Repeat("<a href=a>x</a>", 5000),
		"long":   strings.Repeat("<p>Some <b>text</b> of an ordinary kind.</p>", 50_000),
	} {
		t.Run(name, func(t *testing.T) {
			text, err := markdown(t.Context(), page, &url.URL{})
			if err != nil || !strings.Contains(text, "x") || len(text) > 4*maxResult {
				t.Errorf("got %d bytes, %v", len(text), err)
			}
		})
	}
}

func TestFetchChecksEveryConnection(t *testing.T) {
	private := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the private server was reached") })
	tool := Tools(config.Default())[0]
	_, directly := call(t.Context(), tool, "url", private.URL)
	_, byName := call(t.Context(), tool, "url", strings.Replace(private.URL, "127.0.0.1", "localhost", 1))
	_, byRedirect := fetchFrom(t.Context(), t, http.RedirectHandler(private.URL, http.StatusFound).ServeHTTP)
	for how, err := range map[string]error{"directly": directly, "by name": byName, "by a redirect": byRedirect} {
		if _, refused := errors.AsType[hosts.PrivateError](err); !refused {
			t.Errorf("%s: %v", how, err)
		}
	}
	for _, address := range []string{"", "file:///notes.txt", "http://", "page.html"} {
		if _, err := call(t.Context(), tool, "url", address); err == nil || !strings.Contains(err.Error(), "https://") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestFetchEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := fetchFrom(ctx, t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
