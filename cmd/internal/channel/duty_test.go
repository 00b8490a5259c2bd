package channel

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestMessagesInAnOutageDoNotLengthenTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // on a simulated clock
		const ms = time.Millisecond
		began, hope := time.Now(), make(chan struct{}, 1)
		for _, at := range []time.Duration{100 * ms, 200 * ms, 300 * ms, 600 * ms} {
			time.AfterFunc(at, func() { wake(hope) })
		}
		var tries []time.Duration
		var reports int
		insist(t.Context(), hope, func() error {
			if tries = append(tries, time.Since(began)); time.Since(began) < 2*time.Second {
				return errors.New("an outage")
			}
			return nil
		}, func(error) { reports++ })
		if want := []time.Duration{0, 100 * ms, 200 * ms, 300 * ms, 500 * ms, 600 * ms, 1500 * ms, 3500 * ms}; !slices.Equal(tries, want) || reports != 1 {
			t.Errorf("%d reports, and tries at %v, want %v", reports, tries, want)
		}
	})
}
