package channel

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// A Desk is a channel while this process runs it.
type Desk struct {
	*Channel
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	shelf   persistence.Shelf[state]
	// pace keeps all chats together under both services' overall limits. A chat's own limit shows in RetryAfter.
	pace *rate.Limiter

	door  sync.Mutex
	rooms map[Address]*room
}

const (
	// sweepEvery is how often the store is asked what other processes have recorded.
	sweepEvery = time.Second
	// A failure is tried again after minDelay, and then twice as late each time.
	minDelay, maxDelay = 500 * time.Millisecond, time.Minute
)

func (c *Channel) run(ctx context.Context) error {
	defer c.HTTP.CloseIdleConnections()
	if err := c.service.Connect(ctx); err != nil {
		supervision.Sleep(ctx, RetryAfter(err))
		return err
	}
	d := &Desk{
		Channel: c, rooms: map[Address]*room{}, pace: rate.NewLimiter(20, 10),
		shelf: persistence.ShelfOf[state](c.Runtime.Store(), c.name+"-rooms"),
	}
	d.ctx, d.stop = context.WithCancelCause(ctx)
	defer d.workers.Wait()
	defer d.stop(nil)

	if err := d.reopen(); err != nil {
		return err
	}
	d.Spawn(d.listen)
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		d.sweep(persistence.Selection{Undelivered: true}, (*room).expect)
		select {
		case <-c.news:
		case <-ticker.C:
			d.sweep(persistence.Selection{Due: true}, func(r *room, _ []int64) { r.typeSoon() })
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		}
	}
}

// reopen goes on with what the rooms had waiting when the channel last stopped.
func (d *Desk) reopen() error {
	states, err := d.shelf.All(d.ctx)
	if err != nil {
		return err
	}
	for address, s := range states {
		if len(s.Inbox)+len(s.Outbox) == 0 {
			continue
		}
		r, err := d.enter(parseAddress(address))
		if err != nil {
			return err
		}
		r.handleSoon()
		r.deliverSoon()
		r.leave()
	}
	return nil
}

// Spawn starts a goroutine that the desk waits for. It turns a panic into the end of the desk, which its supervisor
// starts again.
func (d *Desk) Spawn(f func()) {
	d.workers.Go(func() {
		defer func() {
			if value := recover(); value != nil {
				d.stop(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
			}
		}()
		f()
	})
}

// Aside runs a short call to the service without holding up what arrives.
func (d *Desk) Aside(call func(context.Context)) {
	if d.ctx.Err() != nil {
		return
	}
	d.Spawn(func() {
		ctx, cancel := context.WithTimeout(d.ctx, maxSend)
		defer cancel()
		call(ctx)
	})
}

func (d *Desk) listen() {
	for delay := minDelay; ; delay = min(2*delay, maxDelay) {
		began := time.Now()
		err := d.service.Listen(d.ctx, d)
		if d.ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxDelay {
			delay = minDelay
		}
		if Refused(err) {
			d.Tell("%v", err)
		} else {
			d.Runtime.Logger().Warn("cannot receive", "service", d.name, "error", err)
		}
		supervision.Sleep(d.ctx, max(delay, RetryAfter(err)))
	}
}

// sweep gives each room those of the chosen conversations that are addressed to it, the oldest first.
func (d *Desk) sweep(pick persistence.Selection, give func(*room, []int64)) {
	records, _ := d.Runtime.Store().Conversations(d.ctx, pick) // the next sweep tries again
	found := map[Address][]int64{}
	for _, record := range slices.Backward(records) {
		if strings.HasPrefix(record.Address, d.name+":") {
			at := parseAddress(record.Address)
			found[at] = append(found[at], record.ID)
		}
	}
	for at, ids := range found {
		if r, err := d.enter(at); err == nil {
			give(r, ids)
			r.leave()
		}
	}
}

// lingering returns a context that outlasts ctx for a moment, so that a step which must not be taken twice can end.
func lingering(ctx context.Context, limit time.Duration) (context.Context, func()) {
	longer, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	go func() {
		select {
		case <-ctx.Done():
			supervision.Sleep(longer, 3*time.Second)
			cancel()
		case <-longer.Done():
		}
	}()
	return longer, cancel
}
