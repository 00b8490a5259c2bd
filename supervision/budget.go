package supervision

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// A Budget caps one kind of spending. Every model call reserves the most that it can cost, so that concurrent
// calls cannot pass the cap together.
type Budget struct {
	key, format string

	mu            sync.Mutex
	limit         float64
	spent, booked float64
	bookings      int
	queue         []*booking
}

type booking struct {
	amount  float64
	verdict chan error
}

// An OverBudgetError says which cap stopped a call.
type OverBudgetError struct{ message string }

func (e *OverBudgetError) Error() string { return e.message }

// OverBudget returns an [OverBudgetError]. key is what raises the limit, and format prints an amount.
func OverBudget(key, format string, limit, spent, next float64) error {
	amount := func(v float64) string { return fmt.Sprintf(format, v) }
	return &OverBudgetError{fmt.Sprintf("the limit of %s is in the way: %s spent, and the next call may take %s; raise %s",
		amount(limit), amount(spent), amount(next), key)}
}

// NewBudget returns a budget with no cap. key is what raises it, and format prints an amount.
func NewBudget(key, format string) *Budget { return &Budget{key: key, format: format} }

// Set changes the cap, which zero lifts, and raises what counts as spent.
func (b *Budget) Set(limit, spent float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit, b.spent = limit, max(b.spent, spent)
	b.admit()
}

// Rename changes what is said to raise the cap.
func (b *Budget) Rename(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.key = key
}

// Reserve books an amount. It waits, with the clock held, if only other reservations are in its way. Call settle
// exactly once, with what was really spent.
func (b *Budget) Reserve(ctx context.Context, amount float64, clock *Clock) (settle func(spent float64), err error) {
	if amount == 0 { // though the call may turn out to cost something
		return b.charge, nil
	}
	mine := &booking{amount, make(chan error, 1)}
	settle = func(spent float64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spent, b.booked, b.bookings = b.spent+spent, b.booked-amount, b.bookings-1
		b.admit()
	}
	b.mu.Lock()
	b.queue = append(b.queue, mine)
	b.admit()
	b.mu.Unlock()
	if len(mine.verdict) == 0 {
		defer clock.Hold()()
	}
	select {
	case err := <-mine.verdict:
		return settle, err
	case <-ctx.Done():
		if !b.withdraw(mine) && <-mine.verdict == nil {
			settle(0)
		}
		return nil, context.Cause(ctx)
	}
}

func (b *Budget) charge(spent float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent += spent
}

func (b *Budget) withdraw(mine *booking) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.queue, mine)
	if i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
		b.admit()
	}
	return i >= 0
}

// admit serves the queue in order. It refuses only once no call is in flight, so that stopping wastes nothing.
func (b *Budget) admit() {
	for ; len(b.queue) > 0; b.queue = b.queue[1:] {
		switch next := b.queue[0]; {
		case b.limit == 0 || b.spent+b.booked+next.amount <= b.limit:
			b.booked, b.bookings = b.booked+next.amount, b.bookings+1
			next.verdict <- nil
		case b.bookings > 0:
			return
		default:
			next.verdict <- OverBudget(b.key, b.format, b.limit, b.spent, next.amount)
		}
	}
}
