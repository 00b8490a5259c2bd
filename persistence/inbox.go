package persistence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// A Letter goes from any process to a conversation's present owner. A change of owner discards it.
type Letter struct {
	ID, Conversation int64
	Body             string
}

// Post leaves a letter and returns its ID.
func (s *Store) Post(conversation int64, body string) (id int64, err error) {
	err = s.write(func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO inbox (conversation, body, checksum) VALUES (?, ?, ?) RETURNING id`,
			conversation, body, letterSum(conversation, body)).Scan(&id)
	})
	return id, err
}

// Letters returns all that have no reply, oldest first. It discards a damaged one, which its sender then finds out.
func (s *Store) Letters(ctx context.Context) (letters []Letter, err error) {
	var damaged []int64
	err = s.each(ctx, func(rows *sql.Rows) error {
		var l Letter
		var stored int64
		if err := rows.Scan(&l.ID, &l.Conversation, &l.Body, &stored); err != nil {
			return err
		}
		if stored == letterSum(l.Conversation, l.Body) {
			letters = append(letters, l)
		} else {
			damaged = append(damaged, l.ID)
		}
		return nil
	}, `SELECT id, conversation, body, checksum FROM inbox WHERE reply IS NULL ORDER BY id`)
	for _, id := range damaged {
		err = errors.Join(err, s.Discard(id))
	}
	return letters, err
}

// Answer leaves the reply to a letter.
func (s *Store) Answer(id int64, reply string) error {
	return s.exec(`UPDATE inbox SET reply = ?, reply_sum = ? WHERE id = ?`, reply, letterSum(id, reply), id)
}

// Reply returns a letter's reply, which is empty until there is one. It reports false if the letter has been discarded.
func (s *Store) Reply(ctx context.Context, id int64) (reply string, exists bool, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		exists = true
		var text string
		var stored int64
		if err := rows.Scan(&text, &stored); err != nil {
			return err
		}
		if text != "" && stored != letterSum(id, text) {
			return fmt.Errorf("%w: the other process's reply does not match its checksum; see whether it did what you asked", ErrDamaged)
		}
		reply = text
		return nil
	}, `SELECT COALESCE(reply, ''), reply_sum FROM inbox WHERE id = ?`, id)
	return reply, exists, err
}

// Discard removes a letter.
func (s *Store) Discard(id int64) error { return s.exec(`DELETE FROM inbox WHERE id = ?`, id) }
