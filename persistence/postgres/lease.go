package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/aetheel/aetheel/persistence"
)

const (
	// heartbeat is how often a process renews its lease, and looks for those that have run out.
	heartbeat = 250 * time.Millisecond
	// A process trusts its lease for term, by its own clock, from when it asked for the last renewal.
	term = 3 * time.Second
	// expired holds for a lease that others may remove, by the database's clock. It is term and a margin.
	expired = `renewed < now() - interval '3.25 seconds'`
)

// errLapsed counts as [persistence.ErrSuperseded], whether or not anybody has taken over yet.
var errLapsed error = lapse{}

type lapse struct{}

func (lapse) Error() string {
	return "this process was out of touch with the store for too long, and has lost its lease"
}
func (lapse) Unwrap() error { return persistence.ErrSuperseded }

// A lease never comes back once it has lapsed. The process takes a new one.
type lease struct {
	id  string
	ctx context.Context
	end context.CancelFunc

	mu    sync.Mutex
	asked time.Time
}

// Check consults both clocks: the steady one stands still while a machine sleeps, and the other may be set back.
func (l *lease) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if max(time.Since(l.asked), time.Since(l.asked.Round(0))) >= term {
		l.end()
	}
	if l.ctx.Err() != nil {
		return errLapsed
	}
	return nil
}

func (l *lease) Lost() <-chan struct{} { return l.ctx.Done() }

// current returns the lease, if the process has one that holds.
func (d *Database) current() (*lease, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lease == nil {
		return nil, errLapsed
	}
	return d.lease, d.lease.Check()
}

func (d *Database) beginLeasing(ctx context.Context) error {
	if err := d.evict(ctx); err != nil {
		return err
	}
	l, err := d.take(ctx)
	if err != nil {
		return err
	}
	ctx, d.stop = context.WithCancel(context.Background())
	hoping, giveUp := context.WithCancel(ctx)
	d.giveUp = giveUp
	d.keeping.Go(func() {
		for !d.keep(ctx, l) {
			d.link.cut()
			for l = nil; l == nil; l, _ = d.take(hoping) { // tried until the database is back
				if !sleep(hoping, retry) {
					d.link.end()
					return
				}
			}
		}
	})
	return nil
}

// GiveUp is for a process that is stopping. It takes no further lease, and once it has none every call fails at once.
func (d *Database) GiveUp() { d.giveUp() }

func (d *Database) take(ctx context.Context) (*lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if _, err := d.leasing.ExecContext(ctx, `SELECT 1`); err != nil { // the wait for a connection must not use up the term
		return nil, err
	}
	l := &lease{id: rand.Text(), asked: time.Now()}
	if _, err := d.leasing.ExecContext(ctx, `INSERT INTO leases VALUES (?, current_setting('application_name'), now()) ON CONFLICT DO NOTHING`, l.id); err != nil {
		return nil, err
	}
	l.ctx, l.end = context.WithCancel(context.Background())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lease = l
	return l, nil
}

// keep renews a lease until ctx ends, and reports false if it lapses first.
func (d *Database) keep(ctx context.Context, l *lease) bool {
	alarm := time.AfterFunc(term-time.Since(l.asked), l.end)
	defer alarm.Stop()
	held, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	for sleep(held, heartbeat) {
		asked := time.Now()
		var renewed, others bool
		err := d.leasing.QueryRowContext(held, `WITH renewal AS (UPDATE leases SET renewed = now() WHERE id = ? AND NOT `+expired+` RETURNING id)
			SELECT EXISTS (SELECT FROM renewal), EXISTS (SELECT FROM leases WHERE `+expired+`)`, l.id).Scan(&renewed, &others)
		switch {
		case l.Check() != nil || err != nil:
			continue
		case !renewed:
			l.end()
			continue
		}
		l.mu.Lock()
		l.asked = asked
		l.mu.Unlock()
		alarm.Reset(term - time.Since(asked))
		if others {
			_ = d.evict(held) // or else after the next renewal
		}
	}
	return l.ctx.Err() == nil
}

// evict removes the leases that have run out. It first ends the transactions that their holders left open, since one
// that stopped half way through sending a statement is not idle, and would keep its row locks.
func (d *Database) evict(ctx context.Context) error {
	_, err := d.leasing.ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN leases ON application_name = process
		WHERE `+expired+` AND xact_start < now() - interval '1 second' AND usename = current_user`)
	_, deleting := d.leasing.ExecContext(ctx, `DELETE FROM leases WHERE id IN (SELECT id FROM leases WHERE `+expired+` FOR UPDATE SKIP LOCKED)`)
	return errors.Join(err, deleting)
}

// resign frees all that the process holds, so that nobody has to wait for the lease to run out.
func (d *Database) resign() {
	if l, err := d.current(); err == nil {
		l.end()
		ctx, cancel := context.WithTimeout(context.Background(), term)
		defer cancel()
		_, _ = d.leasing.ExecContext(ctx, `DELETE FROM leases WHERE id = ?`, l.id)
	}
}
