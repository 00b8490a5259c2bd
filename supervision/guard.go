package supervision

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/sony/gobreaker/v2"

	"github.com/aetheel/aetheel/config"
)

const (
	firstRetry = 250 * time.Millisecond
	// maxStalls ends a call whose stream keeps going silent.
	maxStalls = 3
	// maxRateWait bounds the time that a caller with no deadline of its own waits for rate limits.
	maxRateWait = 5 * time.Minute
	// maxAttempt ends a stream that neither finishes nor goes silent.
	maxAttempt = 30 * time.Minute
)

// A Guard stands before every model call. It keeps one breaker per model and one queue per provider.
type Guard struct {
	settings config.Breaker
	log      hclog.Logger

	mu       sync.Mutex
	breakers map[string]*gobreaker.TwoStepCircuitBreaker[struct{}]
	gates    map[string]chan struct{}
	// hearsay marks the models whose last failure was a patient caller's, and may have been its request's fault.
	hearsay map[string]bool
}

// NewGuard returns a Guard whose breakers are all closed.
func NewGuard(settings config.Breaker, log hclog.Logger) *Guard {
	return &Guard{
		settings: settings, log: log,
		breakers: map[string]*gobreaker.TwoStepCircuitBreaker[struct{}]{}, gates: map[string]chan struct{}{},
		hearsay: map[string]bool{},
	}
}

// A Call is one step of an agent, which may take several attempts.
type Call struct {
	// Models are the first choice and its fallbacks.
	Models []config.Model
	// Patient callers have a deadline of their own, and wait for a breaker to close. Others fail at once.
	Patient bool
	// Clock is held while the call waits its turn at the provider.
	Clock *Clock
	// Attempt makes one try. Only a *ModelError is retried.
	Attempt func(context.Context, config.Model) error
	// Retrying, unless nil, is told why the call is waiting.
	Retrying func(error)
}

// Do makes attempts until one succeeds, or until no more can help.
func (g *Guard) Do(ctx context.Context, call Call) error {
	r := retry{Call: call, guard: g}
	for ctx.Err() == nil {
		wait, err := r.round(ctx)
		if wait == 0 {
			return err
		}
		if call.Retrying != nil {
			call.Retrying(err)
		}
		Sleep(ctx, wait+rand.N(min(wait/4, time.Second)+1))
	}
	return context.Cause(ctx)
}

// retry remembers how one call has fared.
type retry struct {
	Call
	guard            *Guard
	last             error
	failures, stalls int // of the present model
	rateLimits       int
	passed           int // models that have been put last
	rateWait         time.Duration
}

// round tries the first model whose breaker lets it. It returns how long to wait for another round, or zero.
func (r *retry) round(ctx context.Context) (time.Duration, error) {
	patient := r.Patient
	if !patient && r.last == nil {
		r.guard.doubt(r.Models)
	}
	for i := 0; i < len(r.Models); i++ {
		model := r.Models[i]
		err := r.guard.attempt(ctx, model, r.Call)
		if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
			patient = patient || errors.Is(err, gobreaker.ErrTooManyRequests) // a probe is about to settle it
			continue
		}
		failure, ok := errors.AsType[*ModelError](err)
		if !ok || ctx.Err() != nil {
			return 0, err
		}
		r.last = err
		r.guard.blame(model, r.Patient)
		if failure.Cause == Rejected || failure.Cause == Overflow {
			return 0, r.last
		}
		if wait, again := r.after(failure); !again {
			r.Models, r.failures, r.stalls = slices.Delete(slices.Clone(r.Models), i, i+1), 0, 0
			i--
		} else if r.passesOver(failure, wait) {
			r.Models = slices.Concat(r.Models[:i], r.Models[i+1:], []config.Model{model})
			r.passed++
			i--
		} else if r.guard.breaker(model).State() != gobreaker.StateOpen {
			return wait, r.last
		}
	}
	if len(r.Models) == 0 && r.rateWait > maxRateWait && !r.Patient {
		return 0, fmt.Errorf("%w; the lead waits %v at most for a rate limit", r.last, maxRateWait)
	}
	if len(r.Models) == 0 {
		return 0, r.last
	}
	err := fmt.Errorf("the circuit breaker of %s is open for up to %v (supervision.breaker.open_seconds)", r.Models[0].Name(), r.guard.settings.Open.Duration())
	if r.last != nil {
		err = fmt.Errorf("%w; %w", r.last, err)
	}
	if patient {
		return backoff(firstRetry, r.failures), err // so a call that has not failed is the likelier to probe
	}
	return 0, err
}

// passesOver reports whether the fallbacks should be tried first, as a rate limit would take over half the time left.
func (r *retry) passesOver(failure *ModelError, wait time.Duration) bool {
	return failure.Cause == RateLimit && r.passed < len(r.Models)-1 && wait > r.Clock.Left()/2
}

// after says whether the same model is worth another try, and when.
func (r *retry) after(failure *ModelError) (wait time.Duration, again bool) {
	switch failure.Cause {
	case Quota:
		return 0, false
	case RateLimit:
		r.rateLimits++
		wait = max(failure.RetryAfter, backoff(firstRetry, r.rateLimits))
		r.rateWait += wait
		return wait, r.Patient || r.rateWait <= maxRateWait
	case Stalled:
		r.stalls++
	}
	r.failures++
	wait = max(min(failure.RetryAfter, maxRateWait), backoff(firstRetry, r.failures))
	return wait, r.stalls < maxStalls && (r.Patient || r.failures < r.guard.settings.Failures)
}

var errAbandoned = errors.New("the attempt did not return")

func (g *Guard) attempt(ctx context.Context, model config.Model, call Call) (err error) {
	gate := g.gate(model)
	if err := enter(ctx, gate, call.Clock); err != nil {
		return err
	}
	defer func() { <-gate }()
	done, err := g.breaker(model).Allow()
	if err != nil {
		return err
	}
	err = errAbandoned
	defer func() { done(err) }() // a probe that is never reported would keep the breaker half open for good
	ctx, cancel := context.WithTimeoutCause(ctx, maxAttempt, &ModelError{Cause: Stalled, Message: model.Name() + ": the reply took over 30 minutes"})
	defer cancel()
	return call.Attempt(ctx, model)
}

func enter(ctx context.Context, gate chan struct{}, clock *Clock) error {
	select {
	case gate <- struct{}{}:
		return nil
	default:
	}
	defer clock.Hold()()
	select {
	case gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (g *Guard) blame(model config.Model, patient bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hearsay[model.Name()] = patient
}

// doubt gives an impatient caller that has nowhere else to go a fresh breaker, if only others' calls opened it. One
// subagent whose request always fails must not keep the lead from answering.
func (g *Guard) doubt(models []config.Model) {
	if slices.ContainsFunc(models, func(m config.Model) bool { return g.breaker(m).State() != gobreaker.StateOpen }) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, model := range models {
		if g.hearsay[model.Name()] {
			delete(g.breakers, model.Name())
			return
		}
	}
}

func (g *Guard) gate(model config.Model) chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gates[model.Provider] == nil {
		g.gates[model.Provider] = make(chan struct{}, model.MaxRequests)
	}
	return g.gates[model.Provider]
}

func (g *Guard) breaker(model config.Model) *gobreaker.TwoStepCircuitBreaker[struct{}] {
	name := model.Name()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.breakers[name] == nil {
		g.breakers[name] = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Name:        name,
			Timeout:     g.settings.Open.Duration(),
			ReadyToTrip: func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= g.settings.Failures },
			IsExcluded:  saysNothingOfHealth,
			OnStateChange: func(name string, _, to gobreaker.State) {
				g.log.Warn("circuit breaker changed", "model", name, "state", to.String())
			},
		})
	}
	return g.breakers[name]
}

// saysNothingOfHealth is true of a cancelled call, a bad request, and a provider that is up but says no.
func saysNothingOfHealth(err error) bool {
	failure, ok := errors.AsType[*ModelError](err)
	return err != nil && (!ok || failure.Cause != Outage && failure.Cause != Stalled)
}
