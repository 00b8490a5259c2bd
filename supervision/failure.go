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
	// Rejected is the request's own fault: a bad key, an unknown model, a full context. It is not retried.
	Rejected
)

// A ModelError is a failed model call. Its message names the model. It is shown to people and journalled, so it holds no secret.
type ModelError struct {
	Cause   Cause
	Message string
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
}

func (e *ModelError) Error() string { return e.Message }

func (c Cause) String() string {
	return [...]string{"outage", "stalled", "rate limit", "quota", "rejected"}[c]
}
