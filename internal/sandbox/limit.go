package sandbox

import (
	"context"
	"fmt"
	"time"
)

// A LimitError says that a command was stopped for using too much of something.
type LimitError struct {
	// Setting is the limit's key in [sandbox].
	Setting string
	Limit   int
	// Unit is what the limit counts.
	Unit string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the command went over its limit of %d %s and was stopped; the user can raise [sandbox] %s", e.Limit, e.Unit, e.Setting)
}

// The time between two looks at a running command lies between these.
const (
	pollPause    = 50 * time.Millisecond
	maxPollPause = time.Second
)

// poll repeats check in the background, less often if it is slow, and calls stop with its first error.
// end waits for the polling to finish, and returns that error.
func poll(stop context.CancelCauseFunc, check func() error) (end func() error) {
	ended, result := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(result)
		for pause := pollPause; ; {
			select {
			case <-ended:
				return
			case <-time.After(pause):
			}
			began := time.Now()
			if err := check(); err != nil {
				stop(err)
				result <- err
				return
			}
			pause = min(max(pollPause, 9*time.Since(began)), maxPollPause)
		}
	}()
	return func() error {
		close(ended)
		return <-result
	}
}
