package persistence

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A job is an append to a log, or else some other change.
type job struct {
	log     *Log
	batch   Batch
	records []Record
	change  func(*sql.Tx) error
	late    bool // the change comes last in its transaction, as it takes a lock that every process wants
	done    func(error)
}

// write makes a change in the writer's next commit. Writers that took turns at the database's lock instead would
// each pay for a flush, and sleep between tries.
// The change may be run more than once, and only its last run counts.
func (s *Store) write(change func(*sql.Tx) error) error { return s.await(job{change: change}) }

func (s *Store) await(j job) error {
	done := make(chan error, 1)
	j.log, j.done = &Log{}, func(err error) { done <- err }
	s.writer.add(j)
	return <-done
}

func (s *Store) exec(query string, args ...any) error {
	return s.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	})
}

// The writer commits whatever is waiting in one transaction.
type writer struct {
	store                *Store
	conn                 *sql.Conn // its own, so that it never queues behind readers
	fence, insert, spend *sql.Stmt

	mu      sync.Mutex
	queue   []job
	wake    chan struct{}
	stopped chan struct{}
	closed  bool
}

func startWriter(ctx context.Context, s *Store) (*writer, error) {
	w := &writer{store: s, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	for stmt, query := range map[**sql.Stmt]string{
		&w.fence:  `UPDATE conversations SET head = ?, settled = COALESCE(?, settled), due = ?, updated = ? WHERE id = ? AND epoch = ?`,
		&w.insert: insertEvent,
		&w.spend:  spendQuery,
	} {
		var err error
		if *stmt, err = s.db.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
	}
	var err error
	if w.conn, err = s.db.Conn(ctx); err != nil {
		return nil, err
	}
	go w.run()
	return w, nil
}

func (w *writer) add(j job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		go j.done(sql.ErrConnDone)
		return
	}
	w.queue = append(w.queue, j)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) stop() {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.wake)
	}
	w.mu.Unlock()
	<-w.stopped
}

// A writer that has just committed many jobs lets more gather, since each commit has a cost of its own.
const (
	busy   = 32
	linger = 2 * time.Millisecond
)

func (w *writer) run() {
	defer close(w.stopped)
	defer func() { w.conn.Close() }()
	var jobs []job
	idle := time.NewTimer(idleAfter)
	defer idle.Stop()
	for w.await(idle) {
		w.mu.Lock()
		jobs, w.queue = w.queue, jobs[:0]
		w.mu.Unlock()
		if len(jobs) == 0 {
			continue
		}
		w.finish(jobs)
		idle.Reset(idleAfter)
		if len(jobs) >= busy {
			time.Sleep(linger)
		}
		if clear(jobs); cap(jobs) > 1024 { // a burst's
			jobs = nil
		}
	}
}

// idleAfter is how long the writer must have had nothing to do before it folds the write-ahead log into the file.
const idleAfter = time.Second

// await waits for jobs, and reports false once there will be no more. Meanwhile it brings a local store's main file up
// to date, so that a plain copy of that file alone lacks as little as possible.
func (w *writer) await(idle *time.Timer) bool {
	for {
		select {
		case _, open := <-w.wake:
			return open
		case <-idle.C:
			if _, local := w.store.driver.(Local); local {
				// It waits for nobody. What it cannot copy stays safe in the log.
				_, _ = w.conn.ExecContext(context.Background(), `PRAGMA wal_checkpoint(PASSIVE)`)
			}
		}
	}
}

// finish commits jobs and reports on each. One that the database refuses fails alone.
func (w *writer) finish(jobs []job) {
	err := persist(func() error { return w.commit(jobs) })
	if half := len(jobs) / 2; half > 0 && errors.Is(err, ErrRefused) {
		w.finish(jobs[:half])
		w.finish(jobs[half:])
		return
	}
	if err != nil {
		err = fmt.Errorf("write the journal: %w", w.store.explain(err))
	}
	for _, j := range jobs {
		j.log.broken = cmp.Or(j.log.broken, err)
		j.done(j.log.broken)
	}
}

// begin starts a transaction, on a new connection if the writer's has been lost.
func (w *writer) begin() (*sql.Tx, error) {
	ctx := context.Background()
	if tx, err := w.conn.BeginTx(ctx, nil); !errors.Is(err, ErrUnavailable) && !errors.Is(err, sql.ErrConnDone) {
		return tx, err
	}
	w.conn.Close()
	conn, err := w.store.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w.conn = conn
	return conn.BeginTx(ctx, nil)
}

func (w *writer) commit(jobs []job) error {
	for i := range jobs {
		if j := &jobs[i]; j.change == nil && j.records == nil && j.log.broken == nil {
			j.records, j.log.broken = j.batch.Records()
		}
	}
	tx, err := w.begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, j := range jobs { // a claim goes first, so that it fences the appends beside it
		if j.change != nil && !j.late {
			if err := j.change(tx); err != nil {
				return err
			}
		}
	}
	if err := w.advance(tx, jobs); err != nil {
		return err
	}
	insert := tx.Stmt(w.insert)
	var usage []Usage
	for _, j := range jobs {
		for _, u := range j.batch.Usage { // the money is gone, whatever becomes of the events
			usage = u.addTo(usage)
			if err := u.settle(tx); err != nil {
				return err
			}
		}
		if j.log.broken != nil {
			continue
		}
		for _, r := range j.records {
			if err := r.insert(insert, j.log.ID); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(usage, Usage.compare) // every process locks these rows in one order
	for _, u := range usage {
		if _, err := tx.Stmt(w.spend).Exec(u.Day, u.Model, u.Agent, u.Calls, u.Input, u.Output, u.USD, u.Cached); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if j.late {
			if err := j.change(tx); err != nil {
				return err
			}
		}
	}
	if w.store.AroundCommit != nil {
		return w.store.AroundCommit(tx.Commit)
	}
	return tx.Commit()
}

// advance moves each conversation's head, and breaks the log of an owner whose epoch has passed.
func (w *writer) advance(tx *sql.Tx, jobs []job) error {
	type mark struct {
		head    int64
		settled sql.NullInt64
		due     int
	}
	marks := map[*Log]mark{}
	for _, j := range jobs {
		if n := len(j.records); n > 0 && j.log.broken == nil {
			m := marks[j.log]
			if m.head = j.records[n-1].Seq; j.batch.Settled {
				m.settled = sql.NullInt64{Int64: m.head, Valid: true}
			}
			if m.due = 0; j.batch.Due {
				m.due = 1
			}
			marks[j.log] = m
		}
	}
	results := make(map[*Log]sql.Result, len(marks)) // read afterwards, so that the statements can travel together
	for log, m := range marks {
		if log.broken = log.Check(); log.broken != nil {
			continue
		}
		result, err := tx.Stmt(w.fence).Exec(m.head, m.settled, m.due, time.Now().UnixMicro(), log.ID, log.epoch)
		if err != nil {
			return err
		}
		results[log] = result
	}
	for log, result := range results {
		if changed, err := result.RowsAffected(); err != nil {
			return err
		} else if changed == 0 {
			log.broken = ErrSuperseded
		}
	}
	return nil
}
