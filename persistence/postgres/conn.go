package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/aetheel/aetheel/persistence"
)

// A conn adapts pgx to database/sql. Unlike pgx's own adapter, it holds a transaction's statements back until a result
// is wanted and then sends them together, so a commit takes as few round trips for a thousand events as for one.
//
// Outside a transaction, a statement is repeated if its connection is lost, so it must be safe to repeat.
type conn struct {
	pg      *pgx.Conn
	used    time.Time
	era     context.Context
	unwatch func() bool

	// held is nil outside a transaction. failure is what has broken the transaction.
	held    *pgx.Batch
	failure error
}

// IsValid implements [driver.Validator].
func (c *conn) IsValid() bool { return !c.pg.IsClosed() && c.era.Err() == nil }

// ResetSession implements [driver.SessionResetter]. It finds out about a restart before a commit is at stake.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.IsValid() && (time.Since(c.used) < time.Second || c.call(ctx, false, c.pg.Ping) == nil) {
		return nil
	}
	return driver.ErrBadConn
}

func (c *conn) Close() error {
	c.unwatch()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // the socket is closed either way
	return nil
}

func (c *conn) Begin() (driver.Tx, error) {
	if err := c.ResetSession(context.Background()); err != nil {
		return nil, fmt.Errorf("%w: %w", persistence.ErrInterrupted, err)
	}
	c.held, c.failure = &pgx.Batch{}, nil
	c.held.Queue("BEGIN")
	return c, nil
}

func (c *conn) Commit() error {
	c.held.Queue("COMMIT")
	defer func() { _ = c.Rollback() }()
	return c.flush(context.Background(), true)
}

func (c *conn) Rollback() error {
	if c.held = nil; !c.IsValid() || c.pg.PgConn().TxStatus() == 'I' {
		return nil
	}
	return c.call(context.Background(), false, func(ctx context.Context) error {
		_, err := c.pg.Exec(ctx, "ROLLBACK")
		return err
	})
}

// flush sends the statements that are held.
func (c *conn) flush(ctx context.Context, commits bool) error {
	if c.held == nil {
		return nil
	}
	if batch := c.held; batch.Len() > 0 && c.failure == nil {
		c.held = &pgx.Batch{}
		c.failure = c.call(ctx, commits, func(ctx context.Context) error { return c.pg.SendBatch(ctx, batch).Close() })
	}
	return c.failure
}

// A result is known once its statement has been sent.
type result struct {
	conn *conn
	sent bool
	tag  pgconn.CommandTag
}

func (*result) LastInsertId() (int64, error) { return 0, errors.ErrUnsupported }

func (r *result) RowsAffected() (_ int64, err error) {
	if !r.sent {
		err = r.conn.flush(context.Background(), false)
	}
	return r.tag.RowsAffected(), err
}

// ExecContext implements [driver.ExecerContext]. A query with no arguments may be a script, which cannot be held.
func (c *conn) ExecContext(ctx context.Context, query string, named []driver.NamedValue) (driver.Result, error) {
	query, args := bind(query, named)
	r := &result{conn: c}
	if c.held != nil && len(args) > 0 {
		c.held.Queue(query, args...).Exec(func(tag pgconn.CommandTag) error {
			r.sent, r.tag = true, tag
			return nil
		})
		return r, c.failure
	}
	if err := c.flush(ctx, false); err != nil {
		return nil, err
	}
	r.sent = true
	return r, c.call(ctx, false, func(ctx context.Context) (err error) {
		r.tag, err = c.pg.Exec(ctx, query, args...)
		return err
	})
}

// QueryContext implements [driver.QueryerContext]. It reads the whole result, so a lost connection cuts no reader short.
func (c *conn) QueryContext(ctx context.Context, query string, named []driver.NamedValue) (driver.Rows, error) {
	query, args := bind(query, named)
	t := &table{}
	if c.held != nil {
		c.held.Queue(query, args...).Query(t.fill)
		return t, c.flush(ctx, false)
	}
	return t, c.call(ctx, false, func(ctx context.Context) error {
		rows, err := c.pg.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		return t.fill(rows)
	})
}

// call makes one round trip, and says in its error what the caller can do about a failure.
func (c *conn) call(ctx context.Context, commits bool, trip func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	err := trip(limited)
	c.used = time.Now()

	var code string
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = answer.Code
	}
	const deadlock, idledOut, timedOut = "40P01", "25P03", "57014"
	var kind error
	switch lost := !c.IsValid(); {
	case err == nil || ctx.Err() != nil:
		return err
	case limited.Err() != nil || code == timedOut:
		kind = persistence.ErrUnavailable
	case lost && c.held == nil:
		kind = fmt.Errorf("%w: %w", persistence.ErrUnavailable, driver.ErrBadConn)
	case lost && commits && code != idledOut:
		kind = persistence.ErrUnavailable
	case lost || code == deadlock:
		kind = persistence.ErrInterrupted
	case code == "" || slices.Contains([]string{"22", "23", "54"}, code[:2]): // a value that is malformed, taken or too large
		kind = persistence.ErrRefused
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// Prepare leaves it to pgx, which prepares each query when it first sees it.
func (c *conn) Prepare(query string) (driver.Stmt, error) { return statement{c, query}, nil }

type statement struct {
	conn  *conn
	query string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (s statement) Exec(args []driver.Value) (driver.Result, error) {
	return s.conn.ExecContext(context.Background(), s.query, unnamed(args))
}

func (s statement) Query(args []driver.Value) (driver.Rows, error) {
	return s.conn.QueryContext(context.Background(), s.query, unnamed(args))
}

func unnamed(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i].Value = arg
	}
	return named
}
