package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrInUse means that some process has the store open.
var ErrInUse = errors.New("another process has it open")

// Export brings the store in home up to date, and lends read its tables while no other process can open it.
func Export(ctx context.Context, home string, read func(tx *sql.Tx, tables []string) error) error {
	path := filepath.Join(home, fileName)
	if _, err := os.Stat(path); err != nil {
		return err
	}
	// A process that has a database in WAL mode open keeps a lock on it, idle or not.
	db, err := sql.Open("sqlite", address(path, "_txlock=exclusive&_pragma=locking_mode(EXCLUSIVE)"))
	if err != nil {
		return err
	}
	defer db.Close()
	alone := func() (*sql.Tx, error) {
		tx, err := db.BeginTx(ctx, nil)
		if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code()&0xff == codes.SQLITE_BUSY {
			err = fmt.Errorf("%s: %w", path, ErrInUse)
		}
		return tx, err
	}
	db.SetMaxIdleConns(0) // so that the lock goes with the transaction
	tx, err := alone()    // an older Aetheel that is running must not have its store upgraded
	if err != nil {
		return err
	}
	_ = tx.Rollback()
	store, err := Open(ctx, home)
	if err == nil {
		err = store.Close()
	}
	if err == nil {
		tx, err = alone()
	}
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var tables string
	err = tx.QueryRow(`SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations' AND name NOT LIKE 'sqlite%'`).Scan(&tables)
	if err != nil {
		return err
	}
	return read(tx, strings.Split(tables, ","))
}
