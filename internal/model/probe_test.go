package model

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProbeTellsProblemsApart(t *testing.T) {
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		switch key := q.Header.Get("Authorization"); {
		case q.Method != http.MethodGet:
			t.Errorf("%s %s may not be free", q.Method, q.URL)
		case key == "Bearer sk-google":
			http.Error(w, `[{"error":{"message":"API key not valid."}}]`, http.StatusBadRequest)
		case key == "Bearer sk-busy":
			http.Error(w, "busy", http.StatusServiceUnavailable)
		case key != "Bearer sk-good" && (key != "Bearer sk-public" || q.URL.Path == "/v1/key"):
			http.Error(w, "refused "+key, http.StatusUnauthorized)
		case q.URL.Path == "/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"main"},{"id":"models/gemini"}]}`)
		case q.URL.Path == "/v1/models/alias":
			fmt.Fprint(w, `{"id":"main"}`)
		default:
			http.NotFound(w, q)
		}
	})
	for _, c := range []struct{ provider, id, key, want string }{
		{"mock", "main", "sk-good", "<nil>"},
		{"mock", "alias", "sk-good", "<nil>"},
		{"gemini", "gemini", "sk-good", "<nil>"},
		{"azure", "deployment", "sk-good", "<nil>"},
		{"openrouter", "main:nitro", "sk-good", "<nil>"},
		{"mock", "mian", "sk-good", "mock/mian: the server has no such model: name one that it has: main, gemini"},
		{"mock", "main", "sk-bad", "mock/main: the key was refused (HTTP 401: refused Bearer [redacted]): export a valid one as KEY"},
		{"gemini", "gemini", "sk-google", "the key was refused"},
		{"openrouter", "main", "sk-public", "the key was refused"},
		{"mock", "main", "sk-busy", "the server gave an error (HTTP 503: busy)"},
	} {
		m := r.model
		m.Provider, m.ID, m.KeyEnv, r.env["KEY"] = c.provider, c.id, "KEY", c.key
		holds(t, fmt.Sprint(r.Probe(t.Context(), m)), c.want, "!"+c.key)
	}
	m := r.model
	holds(t, fmt.Sprint(r.Probe(t.Context(), m)), "api_key_env under [providers.mock]")

	m.BaseURL, m.KeyEnv, r.env["KEY"] = m.BaseURL+"/wrong", "KEY", "sk-good"
	equal(t, errors.Is(r.Probe(t.Context(), m), ErrUnchecked), true)

	gone := httptest.NewServer(nil)
	gone.Close()
	m.BaseURL = gone.URL
	holds(t, fmt.Sprint(r.Probe(t.Context(), m)), "cannot be reached", "base_url under [providers.mock]")
}
