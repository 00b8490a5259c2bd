// Package persistence keeps each conversation's journal. Payloads are opaque to it.
//
// A conversation has one owner at a time, who appends through a [Log]. One writer commits the appends of all
// conversations together, so that many agents share each flush to disk.
package persistence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// A Driver is a database, and the locks that say who owns what in it.
type Driver interface {
	// DB commits durably, and lets readers run beside a writer.
	DB() *sql.DB
	// TryLock takes a named lock that the death of its process frees. It returns nil if it is held, even by this process.
	TryLock(name string) (Lock, error)
	// Locked returns those of the names whose locks are held.
	Locked(names ...string) ([]string, error)
}

// A Remote driver is a database server, where the transactions of several processes run side by side. It takes the
// same queries as SQLite, and may hold a statement back until its result is asked for.
type Remote interface {
	Driver
	// Migration turns a script into this database's own. Version 1's is the one that makes a new store.
	Migration(version int, script string) string
	// Serialize makes the rest of a transaction wait for all others that have named the same topic.
	Serialize(tx *sql.Tx, topic string) error
	// Close gives up every lock, and closes DB.
	Close() error
}

// A Local driver keeps the database in a file.
type Local interface {
	Driver
	// Explain adds the file's name, and what to do, to an error that the file or its disk has caused.
	Explain(err error) error
}

// A Lock is held until it is released or, in a cluster, until its node has failed to show that it lives.
type Lock interface {
	// Lost is closed once another may take the lock. It is nil if that cannot happen.
	Lost() <-chan struct{}
	// Check returns [ErrSuperseded] if the lock is lost. Unlike Lost, it is right just after the process was paused.
	Check() error
	Release()
}

var (
	// ErrNotFound means that there is no such conversation.
	ErrNotFound = errors.New("no such conversation")
	// ErrBusy means that another process owns the conversation.
	ErrBusy = errors.New("it is running in another process")
	// ErrSuperseded means that the conversation has had another owner since this one claimed it.
	ErrSuperseded = errors.New("another process has taken the conversation over")
	// ErrUnavailable means that the database could not be reached. A change may have been made all the same.
	ErrUnavailable = errors.New("the store is not answering")
	// ErrInterrupted means that a transaction was undone through no fault of its own, and can be tried again.
	ErrInterrupted = fmt.Errorf("%w just now", ErrUnavailable)
	// ErrDamaged means that what was read cannot be what was written.
	ErrDamaged = errors.New("the journal is damaged")
	// ErrRefused means that the database undid a transaction because of something in it.
	ErrRefused = errors.New("the store refused")
)

// A Store holds the journals. It is safe for concurrent use, by several processes too.
type Store struct {
	// AroundCommit, unless nil, is called in place of each commit: a seam for injecting faults.
	// Set it while nothing is being written.
	AroundCommit func(commit func() error) error

	db     *sql.DB
	driver Driver
	writer *writer
	// statements holds a local store's prepared queries, by their text. A server's driver keeps its own.
	statements sync.Map
}

// Open brings the database up to date and starts the writer. The Store closes the database, on failure too.
func Open(ctx context.Context, driver Driver) (*Store, error) {
	s := &Store{db: driver.DB(), driver: driver}
	err := persist(func() error { return s.migrate(ctx) })
	if err == nil {
		s.writer, err = startWriter(ctx, s)
	}
	if err != nil {
		return nil, errors.Join(s.explain(err), s.closeDriver())
	}
	return s, nil
}

// Close commits what has been appended, and closes the database.
func (s *Store) Close() error {
	s.writer.stop()
	return s.closeDriver()
}

func (s *Store) closeDriver() error {
	if remote, ok := s.driver.(Remote); ok {
		return remote.Close()
	}
	return s.db.Close()
}

// Driver returns what the store was opened on.
func (s *Store) Driver() Driver { return s.driver }

func (s *Store) explain(err error) error {
	if local, ok := s.driver.(Local); ok && err != nil {
		return local.Explain(err)
	}
	return err
}

// serialize is [Remote.Serialize]. A local database runs one transaction at a time anyway.
func (s *Store) serialize(tx *sql.Tx, topic string) error {
	if remote, ok := s.driver.(Remote); ok {
		return remote.Serialize(tx, topic)
	}
	return nil
}

// persist runs a transaction, and a few times more if it is interrupted.
func persist(transaction func() error) error {
	err := transaction()
	for tries := 1; tries < 8 && errors.Is(err, ErrInterrupted); tries++ {
		err = transaction()
	}
	return err
}

// TryLock takes a lock that all processes on the store respect, or returns nil if it is held. Numbers name conversations.
func (s *Store) TryLock(name string) (Lock, error) { return s.driver.TryLock(name) }

// Locked reports whether any process holds the lock.
func (s *Store) Locked(name string) (bool, error) {
	held, err := s.driver.Locked(name)
	return len(held) > 0, err
}

func (s *Store) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	if _, remote := s.driver.(Remote); remote {
		return s.db.QueryContext(ctx, query, args...)
	}
	stmt, ok := s.statements.Load(query)
	if !ok {
		prepared, err := s.db.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if stmt, ok = s.statements.LoadOrStore(query, prepared); ok {
			prepared.Close()
		}
	}
	return stmt.(*sql.Stmt).QueryContext(ctx, args...)
}

// each calls row for every row of a query's result.
func (s *Store) each(ctx context.Context, row func(*sql.Rows) error, query string, args ...any) (err error) {
	defer func() { err = s.explain(err) }()
	rows, err := s.query(ctx, query, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
