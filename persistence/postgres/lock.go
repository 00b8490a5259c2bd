package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/aetheel/aetheel/persistence"
)

type lock struct {
	*lease
	release func()
}

func (l lock) Release() { l.release() }

// TryLock implements [persistence.Driver]. Without a lease, it fails with [persistence.ErrSuperseded].
func (d *Database) TryLock(name string) (persistence.Lock, error) {
	l, err := d.current()
	if err != nil {
		return nil, err
	}
	token, won := rand.Text(), false
	// A try whose connection dropped may commit while the next waits for it. Only DO UPDATE sees such a row, and the
	// first condition spares the others the lock that it takes.
	err = l.insist(func() error {
		return d.db.QueryRowContext(l.ctx, `WITH taken AS (
				INSERT INTO locks SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT FROM locks WHERE name = $1 AND token <> $3)
				ON CONFLICT (name) DO UPDATE SET token = $3 WHERE locks.token = $3 RETURNING name)
			SELECT EXISTS (SELECT FROM taken)`, name, l.id, token).Scan(&won)
	})
	if err != nil || !won {
		return nil, err
	}
	return lock{l, sync.OnceFunc(func() {
		err := l.insist(func() error {
			_, err := d.db.ExecContext(l.ctx, `DELETE FROM locks WHERE name = ? AND token = ?`, name, token)
			return err
		})
		if err != nil { // the lock can now only go with its lease
			l.end()
		}
	})}, nil
}

// insist repeats a statement until the database answers or the lease lapses. Either way, no lock is left in doubt.
func (l *lease) insist(statement func() error) error {
	for {
		err := statement()
		const noSuchLease = "23503"
		if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == noSuchLease {
			l.end()
		}
		if lapsed := l.Check(); lapsed != nil {
			return lapsed
		}
		if !errors.Is(err, persistence.ErrUnavailable) {
			return err
		}
		sleep(l.ctx, retry)
	}
}

// Locked implements [persistence.Driver].
func (d *Database) Locked(names ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	array, err := pgtype.NewMap().Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, names, nil)
	if err != nil {
		return nil, err
	}
	return collect(context.Background(), d.db, func(rows *sql.Rows, name *string) error { return rows.Scan(name) },
		`SELECT name FROM locks WHERE name = ANY (?::text::text[])`, string(array))
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func collect[T any](ctx context.Context, db querier, scan func(*sql.Rows, *T) error, query string, args ...any) (all []T, err error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}
