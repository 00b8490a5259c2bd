// Package supervision holds the policies that keep agents from hanging or running away: restarts, deadlines,
// retries, circuit breakers and budgets. It knows nothing of actors.
package supervision

import "time"

// Restarts says how often something may crash before its failure is escalated.
type Restarts struct {
	Max    int
	Window time.Duration
}

// Decide rules on the last of the crashes, which are in order: restart after a delay, or give up.
func (r Restarts) Decide(crashes []time.Time) (delay time.Duration, restart bool) {
	recent := 0
	for _, crash := range crashes {
		if crashes[len(crashes)-1].Sub(crash) < r.Window {
			recent++
		}
	}
	return backoff(100*time.Millisecond, recent), recent <= r.Max
}

const maxBackoff = 8 * time.Second

// backoff is first for the first failure, and doubles with each further one.
func backoff(first time.Duration, failures int) time.Duration {
	return min(first<<min(max(failures-1, 0), 16), maxBackoff)
}
