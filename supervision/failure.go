package supervision

import "time"

// Cause sorts a failed model call by who can act on it.
type Cause int

const (
	// Outage is the provider's fault: a network error, a 5xx, a cut stream. It is retried, and counts towards the breaker.
	Outage Cause = iota
	// Stalled is an Outage in which the stream stayed silent for the idle limit.
	Stalled
	// RateLimit is waited out.
	RateLimit
	// Quota is a spent balance. Waiting cannot help, but another model may.
	Quota
	// Rejected is the request's own fault: a bad key, an unknown model. It is not retried.
	Rejected
	// Overflow means that the request does not fit the model's window. It is made again once it is smaller.
	Overflow
)

// A ModelError is a failed model call. Its message names the model. It is shown to people and journalled, so it holds no secret.
type ModelError struct {
	Cause   Cause
	Message string
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	// Window and Input are an Overflow's figures in tokens, as far as the provider gave them.
	Window, Input int
}

func (e *ModelError) Error() string { return e.Message }

func (c Cause) String() string {
	return [...]string{"outage", "stalled", "rate limit", "quota", "rejected", "overflow"}[c]
}
