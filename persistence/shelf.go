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

func (s Shelf[T]) read(ctx context.Context, and string, args ...any) (map[string]T, error) {
	all := map[string]T{}
	return all, s.store.each(ctx, func(rows *sql.Rows) error {
		var name string
		var value []byte
		var record T
		if err := rows.Scan(&name, &value); err != nil {
			return err
		}
		if err := json.Unmarshal(value, &record); err != nil {
			return fmt.Errorf("%s %q: %w", s.name, name, err)
		}
		all[name] = record
		return nil
	}, `SELECT name, value FROM shelves WHERE shelf = ?`+and, append([]any{s.name}, args...)...)
}

// Put adds or replaces a record, and returns once it is on disk.
func (s Shelf[T]) Put(name string, record T) error {
	_, err := s.change(`INSERT INTO shelves VALUES (?, ?, ?) ON CONFLICT (shelf, name) DO UPDATE SET value = excluded.value`, name, record)
	return err
}

// Add is Put, unless the name is taken. It reports whether it added the record.
func (s Shelf[T]) Add(name string, record T) (bool, error) {
	return s.change(`INSERT INTO shelves VALUES (?, ?, ?) ON CONFLICT (shelf, name) DO NOTHING`, name, record)
}

// Replace is Put, unless the record has been deleted. It reports whether there was one.
func (s Shelf[T]) Replace(name string, record T) (bool, error) {
	return s.change(`UPDATE shelves SET value = given.value FROM (SELECT ? AS shelf, ? AS name, ? AS value) AS given
		WHERE shelves.shelf = given.shelf AND shelves.name = given.name`, name, record)
}

// Delete removes a record, and reports whether there was one.
func (s Shelf[T]) Delete(name string) (bool, error) {
	return s.change(`DELETE FROM shelves WHERE shelf = ? AND name = ?`, name)
}

func (s Shelf[T]) change(query, name string, record ...T) (changed bool, err error) {
	args := []any{s.name, name}
	for _, r := range record {
		value, err := json.Marshal(r)
		if err != nil {
			return false, err
		}
		args = append(args, string(value))
	}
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
