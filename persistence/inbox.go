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

// Letters returns all that wait, oldest first.
func (s *Store) Letters(ctx context.Context) (letters []Letter, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		letters = append(letters, Letter{})
		l := &letters[len(letters)-1]
		return rows.Scan(&l.ID, &l.Conversation, &l.Body)
	}, `SELECT id, conversation, body FROM inbox ORDER BY id`)
	return letters, err
}

// Discard removes a letter that has been acted on.
func (s *Store) Discard(id int64) error {
	return s.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM inbox WHERE id = ?`, id)
		return err
	})
}
