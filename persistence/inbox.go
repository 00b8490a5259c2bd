package persistence

import (
	"context"
	"database/sql"
)

// A Letter goes from any process to a conversation's present owner. A change of owner discards it.
type Letter struct {
	ID, Conversation int64
	Body             string
}

// Post leaves a letter and returns its ID.
func (s *Store) Post(conversation int64, body string) (id int64, err error) {
	err = s.write(func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO inbox (conversation, body) VALUES (?, ?) RETURNING id`, conversation, body).Scan(&id)
	})
	return id, err
}

// Letters returns all that have no reply, oldest first.
func (s *Store) Letters(ctx context.Context) (letters []Letter, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		letters = append(letters, Letter{})
		l := &letters[len(letters)-1]
		return rows.Scan(&l.ID, &l.Conversation, &l.Body)
	}, `SELECT id, conversation, body FROM inbox WHERE reply IS NULL ORDER BY id`)
	return letters, err
}

// Answer leaves the reply to a letter.
func (s *Store) Answer(id int64, reply string) error {
	return s.exec(`UPDATE inbox SET reply = ? WHERE id = ?`, reply, id)
}

// Reply returns a letter's reply, which is empty until there is one. It reports false if the letter has been discarded.
func (s *Store) Reply(ctx context.Context, id int64) (reply string, exists bool, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		exists = true
		return rows.Scan(&reply)
	}, `SELECT COALESCE(reply, '') FROM inbox WHERE id = ?`, id)
	return reply, exists, err
}

// Discard removes a letter.
func (s *Store) Discard(id int64) error { return s.exec(`DELETE FROM inbox WHERE id = ?`, id) }
