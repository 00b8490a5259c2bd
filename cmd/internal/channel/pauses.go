package channel

import (
	"sync"
	"time"
)

// Pauses remembers what a service has refused, so that it is not asked again for a while.
type Pauses struct{ until sync.Map }

// Add pauses a key for [Penalty], or for atLeast if that is longer.
func (p *Pauses) Add(key string, atLeast time.Duration) {
	p.until.Store(key, time.Now().Add(max(Penalty, atLeast)))
}

// Has reports whether a key is paused.
func (p *Pauses) Has(key string) bool {
	until, ok := p.until.Load(key)
	return ok && time.Now().Before(until.(time.Time))
}
