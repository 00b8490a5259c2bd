package persistence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
)

// erased begins the name of a conversation that has been erased. Its row stays, so that its ID, from which forks
// and git branches are named, is never given out again.
const erased = "\x01"

// Erase removes a conversation's events and frees its name, unless it has changed since c was read or is in use.
// What it has spent still counts.
func (s *Store) Erase(c Conversation) (done bool, err error) {
	id := strconv.FormatInt(c.ID, 10)
	lock, err := s.driver.TryLock(id)
	if lock == nil {
		return false, err
	}
	defer lock.Release()
	err = s.write(func(tx *sql.Tx) error {
		result, err := tx.Exec(`UPDATE conversations SET name = ?, title = '', address = '', checksum = NULL, head = 0, settled = 0, epoch = epoch + 1
			WHERE id = ? AND head = ? AND settled = head`, erased+id, c.ID, c.Head)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		if done = rows > 0; done {
			if _, err = tx.Exec(`DELETE FROM events WHERE conversation = ?`, c.ID); err == nil {
				_, err = tx.Exec(`DELETE FROM inbox WHERE conversation = ?`, c.ID)
			}
		}
		return err
	})
	return done && err == nil, err
}

// Shrink gives a local store's free space back to the disk. Writers wait meanwhile.
func (s *Store) Shrink(ctx context.Context) (err error) {
	if _, remote := s.driver.(Remote); !remote {
		_, err = s.db.ExecContext(ctx, `VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return err
}

// Verify reads the store through, checks every checksum, and makes sure that the store takes a write. Its error names
// all that is damaged.
func (s *Store) Verify(ctx context.Context) error {
	var failed error
	if _, remote := s.driver.(Remote); !remote {
		var verdict string
		if err := s.db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
			verdict = err.Error()
		}
		if verdict != "ok" {
			failed = fmt.Errorf("aetheel.db is damaged (%s): restore it from a backup, or move it away to start afresh", verdict)
		}
	}
	if err := errors.Join(failed, s.verifyConversations(ctx), s.verifyShelves(ctx)); err != nil {
		return err
	}
	return s.exec(`UPDATE migrations SET version = version`)
}

func (s *Store) verifyConversations(ctx context.Context) error {
	all, failed := s.Conversations(ctx, Selection{})
	for _, c := range all {
		var err error
		if c.damaged {
			err = s.damagedRow(c)
		}
		for after := int64(0); err == nil && after < c.Head; after += page {
			err = s.Read(ctx, c.ID, Filter{After: after, Until: after + page}, func(Record) error { return nil })
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return errors.Join(failed, err)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

func (s *Store) verifyShelves(ctx context.Context) error {
	var failed error
	err := s.each(ctx, func(rows *sql.Rows) error {
		var row shelved
		if err := scanShelved(rows, &row); err != nil {
			return err
		}
		failed = errors.Join(failed, s.explain(row.check()))
		return nil
	}, selectShelved)
	return errors.Join(failed, err)
}
