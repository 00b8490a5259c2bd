package model

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

func TestFailuresAreSorted(t *testing.T) {
	const outage, limit, quota, rejected = supervision.Outage, supervision.RateLimit, supervision.Quota, supervision.Rejected
	typed := func(kind string) string { return `{"error":{"message":"why","type":"` + kind + `"}}` }
	half := part(`"content":"half"`)
	for _, c := range []struct {
		name    string
		status  int
		body    string
		cause   supervision.Cause
		message string
	}{
		{"bad key", 401, typed("x"), rejected, "mock/main: HTTP 401: why"},
		{"overloaded", 529, typed("overloaded_error"), outage, ": why"},
		{"timeout", 408, " ", outage, "Request Timeout"},
		{"HTML", 502, "<h1>Bad\n\x1bgateway</h1>", outage, "<h1>Bad gateway</h1>"},
		{"string", 404, `{"error":"why"}`, rejected, ": why"},
		{"flat", 400, `{"object":"error","message":"why","code":"3051"}`, rejected, ": why"},
		{"upstream", 400, `{"error":{"message":"failed","metadata":{"raw":"why"}}}`, rejected, "failed: why"},
		{"rate limit", 429, typed("rate_limit_exceeded"), limit, ": why"},
		{"spent quota", 429, typed("insufficient_quota"), quota, ": why"},
		{"no balance", 402, typed("x"), quota, ": why"},
		{"own cap", 400, `{"error":{"message":"You have reached your specified API usage limits."}}`, quota, "limits"},
		{"minute's quota", 429, `[{"error":{"message":"quota","details":[{"violations":[{"quotaId":"PerMinute"}]}]}}]`, limit, ": quota"},
		{"day's quota", 429, `[{"error":{"message":"quota","details":[{"violations":[{"quotaId":"PerDay"}]}]}}]`, quota, ": quota"},
		{"busy as 429", 429, typed("engine_overloaded_error"), outage, ": why"},
		{"over a minute's limit", 413, typed("rate_limit_exceeded"), quota, ": why"},
		{"slow down", 429, typed("slow_down"), limit, ": why"},
		{"Moonshot's rate limit", 429, typed("rate_limit_reached_error"), limit, ": why"},
		{"no credit", 429, typed("credit_balance_exhausted"), quota, ": why"},
		{"billing", 402, typed("billing_error"), quota, ": why"},
		{"spend limit", 429, typed("enforced_spend_limit_reached"), quota, ": why"},
		{"Moonshot's quota", 429, typed("exceeded_current_quota_error"), quota, ": why"},
		{"server overloaded", 503, typed("server_is_overloaded"), outage, ": why"},
		{"server busy", 503, `{"error":"server busy"}`, outage, ": server busy"},
		{"moderation", 403, typed("x"), rejected, ": why"},
		{"filtered prompt", 400, `{"error":{"message":"why","code":"content_filter"}}`, rejected, ": why"},
		{"malformed call", 400, typed("tool_use_failed"), outage, ": why"},

		{"cut", 200, sse(half), outage, "cut off"},
		{"DONE without finish", 200, sse(half, "[DONE]"), outage, "cut off"},
		{"cut in a line", 200, sse(half) + `data: {"choi`, outage, "unreadable"},
		{"error after a comment", 200, ": wait\n\ndata: " + typed("server_error"), outage, "mock/main: why"},
		{"error with a code", 200, sse(half, `{"choices":[],"error":{"code":429,"message":"why"}}`), limit, ": why"},
		{"error in the choice", 200, sse(`{"choices":[{"error":{"code":402,"message":"why"}}]}`), quota, ": why"},
		{"error event", 200, "event: error\n" + sse(`{"message":"why"}`), outage, ": why"},
		{"error as a string", 200, sse(`{"error":"why"}`), outage, ": why"},
		{"error under x_groq", 200, sse(`{"x_groq":{"error":"why"}}`), outage, ": why"},
		{"error as plain JSON", 200, typed("invalid_request_error"), rejected, ": why"},
		{"web page", 200, "<html>Sign in</html>", outage, "Sign in"},
		{"finish in error", 200, sse(half, finish("error")), outage, "broke off"},
		{"filtered", 200, sse(half, finish("content_filter")), rejected, "content filter"},
		{"nameless call", 200, whole(callPart(`"id":"a",`, "", "{}")), outage, "no name"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, server := taped(t, "", "")
			for _, r.model.API = range apis {
				if c.status != http.StatusOK || r.model.API == config.ChatAPI {
					server.play(func(string) (int, string) { return c.status, c.body })
					r.fails(t, c.cause, c.message)
					equal(t, len(server.all()), 1)
				}
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for want, reply := range map[time.Duration]aetheeltest.Reply{
		2 * time.Second:        {Status: 429, Header: http.Header{"Retry-After": {"2"}}},
		3 * time.Second:        {Status: 402, Header: http.Header{"Retry-After": {"3"}}},
		250 * time.Millisecond: {Status: 429, Header: http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}},
		26 * time.Second:       {Status: 429, Raw: `[{"error":{"details":[{},{"retryDelay":"26s"}]}}]`},
		0:                      {Status: 429, Header: http.Header{"Retry-After": {"Mon, 01 Jan 2001 00:00:00 GMT"}}},
	} {
		r, _ := scripted(t, reply)
		equal(t, r.fails(t, supervision.RateLimit, "").RetryAfter, want)
	}
	inAnHour := http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}
	equal(t, retryAfter(inAnHour).Round(time.Hour), time.Hour)
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	r := serving(t, func(w http.ResponseWriter, q *http.Request) {
		_, password, _ := q.BasicAuth()
		http.Error(w, fmt.Sprintf("refused %s %s.%s", q.Header.Get("Authorization"), password, strings.Repeat("x", 5000)), http.StatusUnauthorized)
	})
	r.model.KeyEnv, r.env["KEY"] = "KEY", "sk-secret\n"
	if e := r.fails(t, supervision.Rejected, "refused Bearer [redacted] ."); len(e.Message) > 2*maxMessage {
		t.Errorf("the message has %d bytes", len(e.Message))
	}
	r.model.KeyEnv, r.model.BaseURL = "", strings.Replace(r.model.BaseURL, "//", "//me:p%40ss@", 1)
	r.fails(t, supervision.Rejected, "refused Basic [redacted] [redacted].")
	r.model.BaseURL = "http://me:secret@127.0.0.1:port/v1"
	equal(t, r.fails(t, supervision.Rejected, "").Message, "mock/main: base_url is not a valid URL")
}
