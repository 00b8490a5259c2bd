package supervision

import (
	"math"
	"sync"
	"time"
)

// A Clock is a deadline that counts running time only. A nil Clock never runs out.
type Clock struct {
	mu      sync.Mutex
	limit   time.Duration
	used    time.Duration
	since   time.Time // zero while stopped
	holds   int
	running bool
	timer   *time.Timer
	expire  func()
}

// NewClock returns a stopped clock that has run for used already. It calls expire on a goroutine of its own.
func NewClock(limit, used time.Duration, expire func()) *Clock {
	return &Clock{limit: limit, used: used, expire: expire}
}

// Run starts or stops the clock.
func (c *Clock) Run(running bool) { c.change(func() { c.running = running }) }

// Hold keeps the clock still, whatever Run says, until release is called.
func (c *Clock) Hold() (release func()) {
	c.change(func() { c.holds++ })
	return func() { c.change(func() { c.holds-- }) }
}

// Extend adds to the limit, and starts a clock that has run out again.
func (c *Clock) Extend(more time.Duration) {
	c.change(func() {
		c.limit += more
		if !c.since.IsZero() {
			c.timer.Reset(min(c.beat(), c.limit-c.used))
		}
	})
}

// Used is the time that the clock has run.
func (c *Clock) Used() (used time.Duration) {
	c.change(func() {
		c.charge()
		used = c.used
	})
	return used
}

// Left is the time until it runs out.
func (c *Clock) Left() time.Duration {
	if c == nil {
		return math.MaxInt64
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.charge()
	return c.limit - c.used
}

func (c *Clock) change(edit func()) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	switch ticking := c.running && c.holds == 0; {
	case ticking && c.since.IsZero():
		c.since, c.timer = time.Now(), time.AfterFunc(min(c.beat(), c.limit-c.used), c.tick)
	case !ticking && !c.since.IsZero():
		c.charge()
		c.timer.Stop()
		c.since = time.Time{}
	}
}

// The clock is charged in beats, and never more than two at once, so that time in which the whole process was
// suspended hardly counts.
func (c *Clock) beat() time.Duration { return max(c.limit/32, time.Millisecond) }

func (c *Clock) charge() {
	if now := time.Now(); !c.since.IsZero() {
		c.used, c.since = c.used+min(now.Sub(c.since), 2*c.beat()), now
	}
}

func (c *Clock) tick() {
	var expired bool
	c.change(func() {
		c.charge()
		if ticking := !c.since.IsZero(); ticking && c.used < c.limit {
			c.timer.Reset(min(c.beat(), c.limit-c.used))
		} else {
			expired = ticking
		}
	})
	if expired {
		c.expire()
	}
}
