package web

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
)

const (
	query = "a&format=x #b \"é\"\r\n"
	key   = "secret-key"
)

func searchAt(t *testing.T, settings config.Search, handler http.HandlerFunc) (string, error) {
	cfg := config.Default()
	cfg.Getenv = func(name string) string { return map[string]string{"BRAVE_API_KEY": key}[name] }
	cfg.Search = settings
	cfg.Search.URL = serve(t, handler).URL + settings.URL
	return call(t.Context(), Tools(cfg)[1], "query", query)
}

func TestSearchIsOfferedOnlyWhenSetUp(t *testing.T) {
	if tools := Tools(config.Default()); len(tools) != 1 || tools[0].Name != "WebFetch" {
		t.Errorf("got %v", tools)
	}
}

func TestSearXNG(t *testing.T) {
	for _, path := range []string{"/sx", "/sx/", "/sx/search"} {
		got, err := searchAt(t, config.Search{URL: path}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/sx/search" || r.FormValue("q") != query || r.FormValue("format") != "json" || r.Header.Get("X-Subscription-Token") != "" {
				t.Errorf("asked %s with %v", r.URL, r.Header)
			}
			_, _ = io.WriteString(w, `{"results":[{"title":"T","url":"https://a.example","content":"one\ntwo"}],"unresponsive_engines":[["x","timeout"]]}`)
		})
		if err != nil || got != "1. T\nhttps://a.example\none two" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestBrave(t *testing.T) {
	got, err := searchAt(t, config.Search{Provider: "brave"}, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("q") != query || r.Header.Get("X-Subscription-Token") != key {
			t.Errorf("asked %s with %v", r.URL, r.Header)
		}
		_, _ = io.WriteString(w, `{"web":{"results":[{"title":"T","url":"https://a.example","description":"it&#x27;s"}]}}`)
	})
	if err != nil || got != "1. T\nhttps://a.example\nit's" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSearchErrorsSayWhatToDo(t *testing.T) {
	refuse := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad "+key, status) }
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the key followed a redirect") })
	brave := config.Search{Provider: "brave"}
	for want, c := range map[string]struct {
		settings config.Search
		handler  http.HandlerFunc
	}{
		"search.formats":      {config.Search{}, refuse(403)},
		"[search] url":        {config.Search{}, content("text/html", "<p>")},
		"CAPTCHA":             {config.Search{}, content("application/json", `{"results":[],"unresponsive_engines":[["x","CAPTCHA"]]}`)},
		"check BRAVE_API_KEY": {brave, refuse(422)},
		"later":               {brave, refuse(429)},
		"302":                 {brave, http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP},
		"set OTHER_KEY":       {config.Search{Provider: "brave", APIKeyEnv: "OTHER_KEY"}, refuse(500)},
	} {
		if _, err := searchAt(t, c.settings, c.handler); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
