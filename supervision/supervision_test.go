package supervision

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/aetheel/aetheel/config"
)

// These tests run on synctest's clock, so no real time passes.

func TestRestartsBackOffAndGiveUpWithinTheWindow(t *testing.T) {
	for _, c := range []struct {
		seconds []int64
		delay   time.Duration
		restart bool
	}{
		{[]int64{0}, 100 * time.Millisecond, true},
		{[]int64{0, 1, 2}, 400 * time.Millisecond, true},
		{[]int64{0, 1, 2, 3}, 800 * time.Millisecond, false},
		{[]int64{0, 1, 2, 62}, 100 * time.Millisecond, true},
	} {
		var crashes []time.Time
		for _, s := range c.seconds {
			crashes = append(crashes, time.Unix(s, 0))
		}
		if delay, restart := (Restarts{Max: 3, Window: time.Minute}).Decide(crashes); delay != c.delay || restart != c.restart {
			t.Errorf("after crashes at %v: %v, %t", c.seconds, delay, restart)
		}
	}
	if got := backoff(time.Second, 1000); got != maxBackoff {
		t.Errorf("the backoff grows to %v", got)
	}
}

func TestClockCountsRunningTimeOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, expired := time.Now(), make(chan struct{})
		clock := NewClock(10*time.Second, 2*time.Second, func() { close(expired) })
		time.Sleep(time.Hour)
		clock.Run(true)
		time.Sleep(3 * time.Second)
		release := clock.Hold()
		time.Sleep(time.Hour)
		release()
		if <-expired; time.Since(began) != 2*time.Hour+8*time.Second || clock.Used() != 10*time.Second {
			t.Errorf("it expired after %v, having run %v", time.Since(began), clock.Used())
		}
	})
}

func TestBudgetHoldsUnderConcurrency(t *testing.T) {
	for cost, want := range map[float64]int32{10: 5, 1: 20} { // a call that costs less than it booked makes room
		synctest.Test(t, func(t *testing.T) {
			budget := NewBudget("the_key", "%.0f")
			budget.Set(55, 0)
			var calls, inFlight atomic.Int32
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() {
					settle, err := budget.Reserve(t.Context(), 10, nil)
					if err != nil {
						if _, over := errors.AsType[*OverBudgetError](err); !over || inFlight.Load() > 0 {
							t.Errorf("%v, with %d calls in flight", err, inFlight.Load())
						}
						return
					}
					calls.Add(1)
					inFlight.Add(1)
					time.Sleep(time.Second)
					inFlight.Add(-1)
					settle(cost)
				})
			}
			if all.Wait(); calls.Load() != want {
				t.Errorf("%d calls of %v were made", calls.Load(), cost)
			}
		})
	}
}

func TestCancelledReservationFreesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget("the_key", "%.0f")
		budget.Set(10, 0)
		_, _ = budget.Reserve(t.Context(), 6, nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := budget.Reserve(ctx, 6, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		if _, err := budget.Reserve(t.Context(), 4, nil); err != nil {
			t.Error(err)
		}
	})
}

func TestGuard(t *testing.T) {
	for name, c := range map[string]struct {
		failure  ModelError
		failures int
		patient  bool
		attempts int
		ok       bool
		least    time.Duration
	}{
		"a blip is retried":               {ModelError{Cause: Outage}, 2, false, 3, true, 0},
		"an outage fails the impatient":   {ModelError{Cause: Outage}, 9, false, 4, false, 0},
		"the patient probe until it ends": {ModelError{Cause: Outage}, 6, true, 7, true, 90 * time.Second},
		"stalls end even the patient":     {ModelError{Cause: Stalled}, 9, true, 3, false, 0},
		"rate limits never trip it":       {ModelError{Cause: RateLimit, RetryAfter: 7 * time.Second}, 9, false, 10, true, 63 * time.Second},
		"a very long wait is refused":     {ModelError{Cause: RateLimit, RetryAfter: time.Hour}, 1, false, 1, false, 0},
		"a spent quota is final":          {ModelError{Cause: Quota}, 1, true, 1, false, 0},
		"a bad request is final":          {ModelError{Cause: Rejected}, 1, true, 1, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, began := 0, time.Now()
				err := NewGuard(config.Breaker{Failures: 4, Open: 30}, hclog.NewNullLogger()).Do(t.Context(), Call{
					Models: []config.Model{{MaxRequests: 1}}, Patient: c.patient,
					Attempt: func(context.Context, config.Model) error {
						if attempts++; attempts <= c.failures {
							return &c.failure
						}
						return nil
					},
				})
				if attempts != c.attempts || (err == nil) != c.ok || time.Since(began) < c.least {
					t.Errorf("%d attempts in %v: %v", attempts, time.Since(began), err)
				}
			})
		})
	}
}

func TestQueueingAtAProviderIsOffTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, began := NewGuard(config.Breaker{Failures: 1, Open: 1}, hclog.NewNullLogger()), time.Now()
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() {
				clock := NewClock(2*time.Second, 0, func() { t.Error("a call ran out of time in the queue") })
				clock.Run(true)
				defer clock.Run(false)
				_ = guard.Do(t.Context(), Call{Models: []config.Model{{MaxRequests: 2}}, Clock: clock, Attempt: func(context.Context, config.Model) error {
					time.Sleep(time.Second)
					return nil
				}})
			})
		}
		if all.Wait(); time.Since(began) != 3*time.Second {
			t.Errorf("six calls, two at a time, took %v", time.Since(began))
		}
	})
}
