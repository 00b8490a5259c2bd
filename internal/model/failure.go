package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

const (
	maxErrorBody = 64 << 10
	maxMessage   = 1000 // runes
)

// A sign is text in an error's body that says more than its status does. The first that matches counts.
type sign struct {
	status int // 0 for any
	text   string
	cause  supervision.Cause
}

var signs = []sign{
	{0, "insufficient_quota", supervision.Quota},
	{0, "credit_balance_exhausted", supervision.Quota},
	{0, "billing_error", supervision.Quota},
	{0, "enforced_spend_limit_reached", supervision.Quota},
	{0, "exceeded_current_quota_error", supervision.Quota},
	{400, "credit balance is too low", supervision.Quota},
	{0, "api usage limits", supervision.Quota},
	{429, "perday", supervision.Quota},              // Gemini says "quota" of every limit; only its quotaId tells
	{413, "rate_limit_exceeded", supervision.Quota}, // one request is over Groq's limit for a minute
	{429, "overloaded", supervision.Outage},
	{0, "tool_use_failed", supervision.Outage}, // the model wrote a bad call, and may not next time
	{http.StatusOK, "rate_limit", supervision.RateLimit},
	{http.StatusOK, "slow_down", supervision.RateLimit},
	{http.StatusOK, "invalid_request_error", supervision.Rejected},
	{http.StatusOK, "invalid_prompt", supervision.Rejected},
}

func fail(cause supervision.Cause, message string) *supervision.ModelError {
	return &supervision.ModelError{Cause: cause, Message: message}
}

// classify reads a provider's error. A status of 0 means that it came inside a successful response.
func classify(status int, header http.Header, body []byte) *supervision.ModelError {
	c := parseComplaint(body)
	e := &supervision.ModelError{Message: c.message, RetryAfter: max(retryAfter(header), c.wait)}
	switch {
	case status == 0 && c.code >= 400 && c.code < 600:
		status = c.code
	case status == 0:
		status = http.StatusOK
	case status < 400:
		return fail(supervision.Rejected, fmt.Sprintf("HTTP %d: redirects are not followed, so correct base_url", status))
	default:
		e.Message = fmt.Sprintf("HTTP %d: %s", status, cmp.Or(c.message, http.StatusText(status)))
	}
	text := strings.ToLower(string(body))
	known := slices.IndexFunc(signs, func(s sign) bool {
		return (s.status == 0 || s.status == status) && strings.Contains(text, s.text)
	})
	switch {
	case status != http.StatusTooManyRequests && overflows(text):
		e.Cause = supervision.Overflow
		e.Window, e.Input = overflowFigures(strings.ToLower(c.message) + " " + text)
	case known >= 0:
		e.Cause = signs[known].cause
	case status == http.StatusRequestEntityTooLarge:
		e.Cause = supervision.Overflow
	case status == http.StatusTooManyRequests, status == http.StatusPaymentRequired && e.RetryAfter > 0:
		e.Cause = supervision.RateLimit
	case status == http.StatusPaymentRequired:
		e.Cause = supervision.Quota
	case status >= 400 && status < 500 && status != http.StatusRequestTimeout:
		e.Cause = supervision.Rejected
	default:
		e.Cause = supervision.Outage
	}
	return e
}

type complaint struct {
	message string
	code    int
	wait    time.Duration
}

// parseComplaint finds the error in an object, under its "error" key, in an array of those, or in a string.
// Any other body is its own message.
func parseComplaint(body []byte) complaint {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var wrapper struct{ Error json.RawMessage }
	if json.Unmarshal(body, &wrapper) == nil && present(wrapper.Error) {
		body = wrapper.Error
	}
	var fields struct {
		Message, Detail string
		Code            int
		Metadata        struct{ Raw string }
		Details         []struct{ RetryDelay string }
	}
	// A field of another type than expected stays empty, and the rest are still read.
	_ = json.Unmarshal(body, &fields)
	_ = json.Unmarshal(body, &fields.Message)
	c := complaint{message: cmp.Or(fields.Message, fields.Detail, strings.TrimSpace(string(body))), code: fields.Code}
	if fields.Metadata.Raw != "" {
		c.message += ": " + fields.Metadata.Raw
	}
	for _, d := range fields.Details {
		wait, _ := time.ParseDuration(d.RetryDelay)
		c.wait = max(c.wait, wait)
	}
	return c
}

func retryAfter(h http.Header) time.Duration {
	if wait, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return wait
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	wait, _ := time.ParseDuration(h.Get("Retry-After") + "s")
	return wait
}

// asFailure sorts an error that may not have come from the provider.
func asFailure(err error) *supervision.ModelError {
	if _, unparsed := errors.AsType[*url.Error](err); unparsed { // its text would quote the URL's credentials
		return fail(supervision.Rejected, "base_url is not a valid URL")
	}
	if failure, ok := errors.AsType[*supervision.ModelError](err); ok {
		return failure
	}
	return fail(supervision.Outage, err.Error())
}

// refusal reads the error in a response whose status is not 200.
func refusal(r *http.Response) *supervision.ModelError {
	text, _ := io.ReadAll(io.LimitReader(r.Body, maxErrorBody)) // the status says enough without it
	return classify(r.StatusCode, r.Header, text)
}

// hasStatus reports whether e came with one of these HTTP statuses.
func hasStatus(e *supervision.ModelError, statuses ...int) bool {
	return slices.ContainsFunc(statuses, func(status int) bool { return strings.HasPrefix(e.Message, fmt.Sprintf("HTTP %d:", status)) })
}

// mentions reports whether text has any of these phrases, which are in lower case.
func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// publish makes e fit to be shown and stored: one bounded line that names the model and holds no secret.
func publish(e *supervision.ModelError, m config.Model, key string) error {
	for _, secret := range secrets(m.BaseURL, key) {
		if secret != "" {
			e.Message = strings.ReplaceAll(e.Message, secret, "[redacted]")
		}
	}
	words := strings.FieldsFunc(e.Message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	e.Message = fmt.Sprintf("%s: %.*s", m.Name(), maxMessage, strings.Join(words, " "))
	return e
}

// secrets lists the key and the URL's credentials, in the forms in which a server might repeat them.
func secrets(baseURL, key string) []string {
	found := []string{key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`)}
	if u, err := url.Parse(baseURL); err == nil && u.User != nil {
		name := u.User.Username()
		password, _ := u.User.Password()
		found = append(found, base64.StdEncoding.EncodeToString([]byte(name+":"+password)), u.User.String(), cmp.Or(password, name))
	}
	return found
}
