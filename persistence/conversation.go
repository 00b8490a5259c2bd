package persistence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// A Conversation describes one journal.
type Conversation struct {
	// ID is unique within the store.
	ID                           int64
	Name, Project, Origin, Title string
	// Head is the last event's number. Settled is what Head was when the conversation last had no open work.
	Head, Settled int64
	Updated       time.Time
}

// Open reports whether the conversation has unfinished work.
func (c Conversation) Open() bool { return c.Head > c.Settled }

// Create returns the conversation that has c's name, and adds c if there is none.
func (s *Store) Create(ctx context.Context, c Conversation) (Conversation, error) {
	if found, err := s.Find(ctx, c.Name); !errors.Is(err, ErrNotFound) {
		return found, err
	}
	err := s.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT INTO conversations (name, project, origin, title, updated) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (name) DO NOTHING`, c.Name, c.Project, c.Origin, c.Title, time.Now().UnixMicro())
		return err
	})
	if err != nil {
		return Conversation{}, err
	}
	return s.Find(ctx, c.Name)
}

// Conversations lists a project's conversations, or all if project is empty, the latest first.
func (s *Store) Conversations(ctx context.Context, project string) ([]Conversation, error) {
	return s.conversations(ctx, `? IN ('', project) ORDER BY updated DESC, id DESC`, project)
}

// Find returns the conversation of that name, or [ErrNotFound].
func (s *Store) Find(ctx context.Context, name string) (Conversation, error) {
	return first(s.conversations(ctx, `name = ?`, name))
}

// Get returns the conversation with that ID, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, id int64) (Conversation, error) {
	return first(s.conversations(ctx, `id = ?`, id))
}

func first(found []Conversation, err error) (Conversation, error) {
	if err == nil && len(found) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Conversation{}, err
	}
	return found[0], nil
}

func (s *Store) conversations(ctx context.Context, where string, args ...any) (found []Conversation, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var c Conversation
		var updated int64
		err := rows.Scan(&c.ID, &c.Name, &c.Project, &c.Origin, &c.Title, &c.Head, &c.Settled, &updated)
		c.Updated = time.UnixMicro(updated)
		found = append(found, c)
		return err
	}, `SELECT id, name, project, origin, title, head, settled, updated FROM conversations WHERE `+where, args...)
	return found, err
}

// claimPatience lets a claim outlast a look by [Store.Owned], or an owner that is just letting go.
const claimPatience = 300 * time.Millisecond

// Claim makes the caller a conversation's only writer, or returns [ErrBusy].
func (s *Store) Claim(ctx context.Context, id int64) (*Log, error) {
	log := &Log{store: s}
	for began := time.Now(); ; time.Sleep(claimPatience / 20) {
		var err error
		if log.release, err = s.driver.TryLock(strconv.FormatInt(id, 10)); err != nil {
			return nil, err
		}
		if log.release != nil {
			break
		}
		if time.Since(began) > claimPatience {
			return nil, ErrBusy
		}
	}
	err := s.write(func(tx *sql.Tx) error {
		if _, err := tx.Exec(`DELETE FROM inbox WHERE conversation = ?`, id); err != nil { // old letters must not act on later work
			return err
		}
		return tx.QueryRow(`UPDATE conversations SET epoch = epoch + 1 WHERE id = ? RETURNING epoch`, id).Scan(&log.epoch)
	})
	if err == nil {
		log.Conversation, err = s.Get(ctx, id)
	}
	if err != nil {
		log.release()
		return nil, fmt.Errorf("claim conversation: %w", err)
	}
	return log, nil
}

// Owned reports whether a live process, this one included, has claimed the conversation.
func (s *Store) Owned(id int64) (bool, error) {
	release, err := s.driver.TryLock(strconv.FormatInt(id, 10))
	if release != nil {
		release()
	}
	return release == nil && err == nil, err
}
