// Package sqlite keeps the journal in one SQLite file, with ownership by file locks beside it.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/aetheel/aetheel/persistence"
)

const fileName = "aetheel.db"

const settings = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

// connections are the writer's and the readers'. Each is dear to open, and has a cache of its own.
const connections = 4

type driver struct {
	db          *sql.DB
	path, locks string
}

// Open opens or creates aetheel.db in home.
func Open(ctx context.Context, home string) (*persistence.Store, error) {
	path := filepath.Join(home, fileName)
	store, err := open(ctx, path, filepath.Join(home, "locks"))
	if err != nil {
		if !strings.Contains(err.Error(), path) {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return store, nil
}

func open(ctx context.Context, path, locks string) (*persistence.Store, error) {
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return nil, err
	}
	// SQLite does not wait its turn when two processes switch a new file to WAL at once.
	opening := flock.New(filepath.Join(locks, "open"))
	if _, err := opening.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer opening.Close()
	// The journal holds prompts, and SQLite would make the file readable by all.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	}
	db, err := sql.Open("sqlite", address(path, settings))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return persistence.Open(ctx, driver{db, path, locks})
}

func address(path, query string) string {
	return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: query}).String()
}

func (d driver) DB() *sql.DB { return d.db }

func (d driver) Explain(err error) error {
	var code int
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code = failure.Code() & 0xff // the rest only refines it
	}
	switch {
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB:
		return fmt.Errorf("%s: %w: %w: restore the file from a backup, or move it away to start afresh", d.path, persistence.ErrDamaged, err)
	case code == codes.SQLITE_FULL || code == codes.SQLITE_IOERR:
		return fmt.Errorf("%s: %w: if its disk is full, make room; nothing that was accepted is lost", d.path, err)
	case errors.Is(err, persistence.ErrDamaged):
		return fmt.Errorf("%s: %w", d.path, err)
	}
	return err
}

func (d driver) TryLock(name string) (persistence.Lock, error) {
	lock := flock.New(filepath.Join(d.locks, name))
	for {
		if locked, err := lock.TryLock(); !locked {
			return nil, err
		}
		held, err := lock.Stat()
		if there, _ := os.Stat(lock.Path()); err == nil && os.SameFile(held, there) {
			return fileLock{lock}, nil
		}
		if lock.Close(); err != nil { // otherwise its last holder has just removed it
			return nil, err
		}
	}
}

func (d driver) Locked(names ...string) (held []string, err error) {
	for _, name := range names {
		switch lock, err := d.TryLock(name); {
		case err != nil:
			return nil, err
		case lock == nil:
			held = append(held, name)
		default:
			lock.Release()
		}
	}
	return held, nil
}

// A fileLock cannot be lost.
type fileLock struct{ file *flock.Flock }

func (fileLock) Lost() <-chan struct{} { return nil }
func (fileLock) Check() error          { return nil }

// Release removes the file first, so that there is not one for every conversation that ever ran.
func (l fileLock) Release() {
	if l.file.Locked() { // at a second release, the file is the next holder's
		_ = os.Remove(l.file.Path())
	}
	l.file.Close()
}
