package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// ErrNotEmpty means that a database holds something already.
var ErrNotEmpty = errors.New("the PostgreSQL store is not empty")

// Import copies tables from a store of the same version, all or nothing and with their ids. It counts each one's rows.
func (d *Database) Import(ctx context.Context, source *sql.Tx, tables []string) (map[string]int, error) {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	// The source may be slow to read.
	if _, err := tx.Exec(`SET LOCAL idle_in_transaction_session_timeout = '5min'; LOCK ` + strings.Join(tables, ", ") + ` IN EXCLUSIVE MODE`); err != nil {
		return nil, err
	}
	for _, table := range tables {
		var used bool
		if err := tx.QueryRow(`SELECT EXISTS (SELECT FROM ` + table + `)`).Scan(&used); err != nil {
			return nil, err
		} else if used {
			return nil, fmt.Errorf("%w: it has %s", ErrNotEmpty, table)
		}
	}
	copied := map[string]int{}
	for _, table := range tables {
		if copied[table], err = copyTable(ctx, source, tx, table); err != nil {
			return nil, fmt.Errorf("copy %s: %w", table, err)
		}
	}
	return copied, tx.Commit()
}

// parcel is about how many bytes travel together.
const parcel = 1 << 20

func copyTable(ctx context.Context, from, to *sql.Tx, table string) (count int, err error) {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return 0, err
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (?%s)`, table, strings.Join(columns, ", "), strings.Repeat(", ?", len(columns)-1))
	values, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	for size := 0; rows.Next(); count++ {
		if err := rows.Scan(into...); err != nil {
			return 0, err
		}
		for _, value := range values {
			payload, _ := value.([]byte)
			size += len(payload) + 32
		}
		result, err := to.Exec(insert, values...)
		if err == nil && size > parcel {
			size = 0
			_, err = result.RowsAffected()
		}
		if err != nil {
			return 0, err
		}
	}
	var counted bool
	err = errors.Join(rows.Err(), to.QueryRow(`SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = ?::text::regclass AND attidentity <> '')`, table).Scan(&counted))
	if err == nil && counted {
		_, err = to.Exec(`SELECT setval(pg_get_serial_sequence(?, 'id'), max(id)) FROM `+table, table)
	}
	return count, err
}
