package persistence

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
)

// A Shelf holds small records by name, as JSON, for every process on the store.
type Shelf[T any] struct {
	store *Store
	name  string
	guard func() error
}

// ShelfOf returns the shelf of that name, which begins empty.
func ShelfOf[T any](s *Store, name string) Shelf[T] { return Shelf[T]{store: s, name: name} }

// While returns the shelf with its changes refused once guard fails. guard is asked at each try of the transaction, as
// a change may wait for the database long after the right to make it has passed to another.
func (s Shelf[T]) While(guard func() error) Shelf[T] {
	s.guard = guard
	return s
}

// All returns every record.
func (s Shelf[T]) All(ctx context.Context) (map[string]T, error) { return s.read(ctx, ``) }

// Get returns one record, and whether there is one.
func (s Shelf[T]) Get(ctx context.Context, name string) (record T, found bool, err error) {
	all, err := s.read(ctx, ` AND name = ?`, name)
	record, found = all[name]
	return record, found, err
}

// shelved is a row of the shelves.
type shelved struct {
	shelf, name, record string
	stored              int64
}

const selectShelved = `SELECT shelf, name, record, checksum FROM shelves`

func scanShelved(rows *sql.Rows, r *shelved) error {
	return rows.Scan(&r.shelf, &r.name, &r.record, &r.stored)
}

func (r shelved) checksum() int64 { return textSum(r.shelf, r.name, r.record) }

func (r shelved) check() error {
	if r.stored != r.checksum() {
		return fmt.Errorf("%w: %q among the %s does not match its checksum; restore a backup", ErrDamaged, r.name, r.shelf)
	}
	return nil
}

func (s Shelf[T]) read(ctx context.Context, and string, args ...any) (map[string]T, error) {
	all := map[string]T{}
	return all, s.store.each(ctx, func(rows *sql.Rows) error {
		var row shelved
		if err := scanShelved(rows, &row); err != nil {
			return err
		}
		if err := row.check(); err != nil {
			return err
		}
		var record T
		if err := json.Unmarshal([]byte(row.record), &record); err != nil {
			return fmt.Errorf("%s %q: %w", s.name, row.name, err)
		}
		all[row.name] = record
		return nil
	}, selectShelved+` WHERE shelf = ?`+and, append([]any{s.name}, args...)...)
}

const insertShelved = `INSERT INTO shelves (record, checksum, shelf, name) VALUES (?, ?, ?, ?) ON CONFLICT (shelf, name) `

// Put adds or replaces a record, and returns once it is on disk.
func (s Shelf[T]) Put(name string, record T) error {
	_, err := s.change(insertShelved+`DO UPDATE SET record = excluded.record, checksum = excluded.checksum`, name, record)
	return err
}

// Add is Put, unless the name is taken. It reports whether it added the record.
func (s Shelf[T]) Add(name string, record T) (bool, error) {
	return s.change(insertShelved+`DO NOTHING`, name, record)
}

// Replace is Put, unless the record has been deleted. It reports whether there was one.
func (s Shelf[T]) Replace(name string, record T) (bool, error) {
	return s.change(`UPDATE shelves SET record = ?, checksum = ? WHERE shelf = ? AND name = ?`, name, record)
}

// Delete removes a record, and reports whether there was one.
func (s Shelf[T]) Delete(name string) (bool, error) {
	return s.change(`DELETE FROM shelves WHERE shelf = ? AND name = ?`, name)
}

// change gives query the record and its checksum, if there is one, and then the shelf and the name.
func (s Shelf[T]) change(query, name string, record ...T) (changed bool, err error) {
	var args []any
	for _, r := range record {
		value, err := json.Marshal(r)
		if err != nil {
			return false, err
		}
		row := shelved{shelf: s.name, name: name, record: string(value)}
		args = append(args, row.record, row.checksum())
	}
	args = append(args, s.name, name)
	var refused error
	err = s.store.write(func(tx *sql.Tx) error {
		if s.guard != nil {
			if refused = s.guard(); refused != nil {
				return nil // the changes beside it go on
			}
		}
		result, err := tx.Exec(query, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows > 0
		return err
	})
	err = cmp.Or(err, refused)
	return changed && err == nil, err
}
