package persistence

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
)

// The nth file, by name, takes a store from version n-1 to n. A released one is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

// schema makes the last version in one step, since SQLite reads all its tables' definitions again after each ALTER.
//
//go:embed schema.sql
var schema string

func (s *Store) migrate(ctx context.Context) error {
	steps, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	const versionQuery = `SELECT COALESCE(MAX(version), 0) FROM migrations`
	var version int
	if s.db.QueryRowContext(ctx, versionQuery).Scan(&version) == nil && version == len(steps) {
		return nil // the usual case, which need not wait for other writers
	}

	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := s.serialize(tx, "migrations"); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)`); err != nil {
		return err
	}
	if err := tx.QueryRowContext(ctx, versionQuery).Scan(&version); err != nil {
		return err
	}
	if version > len(steps) {
		return fmt.Errorf("it was written by a newer Aetheel (store version %d; this one knows %d): upgrade Aetheel, or set another AETHEEL_HOME", version, len(steps))
	}
	for version < len(steps) {
		script, reached := schema, len(steps)
		if version > 0 {
			step, _ := migrations.ReadFile("migrations/" + steps[version].Name())
			script, reached = string(step), version+1
		}
		if remote, ok := s.driver.(Remote); ok {
			script = remote.Migration(version+1, script)
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s\nINSERT INTO migrations VALUES (%d);", script, reached)); err != nil {
			return fmt.Errorf("bring the tables to version %d: %w", reached, err)
		}
		if version > 0 && reached == checksumVersion {
			if err := addChecksums(ctx, tx); err != nil {
				return fmt.Errorf("bring the tables to version %d: %w", reached, err)
			}
		}
		version = reached
	}
	return tx.Commit()
}

// checksumVersion is the first in which rows have checksums.
const checksumVersion = 3

// addChecksums finishes what that version's script has begun.
func addChecksums(ctx context.Context, tx *sql.Tx) error {
	if err := seal(ctx, tx, "old_events"); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DROP TABLE old_events`)
	return err
}
