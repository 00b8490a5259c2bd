package persistence

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Conversation describes one journal.
type Conversation struct {
	// ID is unique within the store.
	ID                           int64
	Name, Project, Origin, Title string
	// Group is the chat group that it belongs to, if any, and Address the chat and thread that its replies go to.
	Group, Address string
	// Delivered is the last event that has been sent to Address.
	Delivered int64
	// Due says that a server should be running it.
	Due bool
	// Head is the last event's number. Settled is what Head was when the conversation last had no open work.
	Head, Settled int64
	Updated       time.Time

	damaged bool // its texts do not match their checksum
}

// Open reports whether the conversation has unfinished work.
func (c Conversation) Open() bool { return c.Head > c.Settled }

// Create returns the conversation that has c's name, and adds c if there is none.
func (s *Store) Create(ctx context.Context, c Conversation) (Conversation, error) {
	if found, err := s.Find(ctx, c.Name); !errors.Is(err, ErrNotFound) {
		return found, err
	}
	insert := func() error {
		return s.exec(`INSERT INTO conversations (name, project, origin, title, chat_group, address, updated, checksum) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (name) DO NOTHING`, c.Name, c.Project, c.Origin, c.Title, c.Group, c.Address, time.Now().UnixMicro(), c.checksum())
	}
	err := insert()
	if errors.Is(err, ErrUnavailable) && ctx.Err() == nil { // it does no harm if the first was committed after all
		err = insert()
	}
	if err != nil {
		return Conversation{}, err
	}
	return s.Find(ctx, c.Name)
}

// The origins of conversations that no person has begun.
const (
	OriginSchedule = "cron"
	OriginWebhook  = "webhook"
)

// A Selection picks the conversations that match all that it sets.
type Selection struct {
	Project, Group         string
	Open, Due, Undelivered bool
	// ByPeople leaves out those of [OriginSchedule] and [OriginWebhook].
	ByPeople bool
	Limit    int
}

// Conversations lists those that have any event, the latest first. One whose own row is damaged has a title that says
// so, and no address.
func (s *Store) Conversations(ctx context.Context, pick Selection) ([]Conversation, error) {
	where, args := `head > 0`, []any{}
	and := func(when bool, clause string, values ...any) {
		if when {
			where, args = where+clause, append(args, values...)
		}
	}
	and(pick.Project != "", ` AND project = ?`, pick.Project)
	and(pick.Group != "", ` AND chat_group = ?`, pick.Group)
	and(pick.Open, ` AND head > settled`)
	and(pick.Due, ` AND due = 1`)
	and(pick.Undelivered, ` AND address <> '' AND delivered < head`)
	and(pick.ByPeople, ` AND origin NOT IN (?, ?)`, OriginSchedule, OriginWebhook)
	and(true, ` ORDER BY updated DESC, id DESC`)
	and(pick.Limit > 0, ` LIMIT ?`, pick.Limit)
	return s.conversations(ctx, where, args...)
}

// MarkDelivered moves a conversation's Delivered forward.
func (s *Store) MarkDelivered(id, seq int64) error {
	return s.exec(`UPDATE conversations SET delivered = ? WHERE id = ? AND delivered < ?`, seq, id, seq)
}

// Find returns the conversation of that name, or [ErrNotFound].
func (s *Store) Find(ctx context.Context, name string) (Conversation, error) {
	return s.first(s.conversations(ctx, `name = ?`, name))
}

// Get returns the conversation with that ID, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, id int64) (Conversation, error) {
	return s.first(s.conversations(ctx, `id = ?`, id))
}

func (s *Store) first(found []Conversation, err error) (Conversation, error) {
	if err == nil && len(found) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Conversation{}, err
	}
	if found[0].damaged {
		return Conversation{}, s.damagedRow(found[0])
	}
	return found[0], nil
}

func (s *Store) damagedRow(c Conversation) error {
	return damagedConversation(c.Name, s.explain(fmt.Errorf("%w: its description does not match its checksum", ErrDamaged)))
}

const selectConversations = `SELECT id, name, project, origin, title, chat_group, address, delivered, due, head, settled, updated, checksum
	FROM conversations`

func scanConversation(rows *sql.Rows, c *Conversation) error {
	var updated int64
	var stored sql.NullInt64
	err := rows.Scan(&c.ID, &c.Name, &c.Project, &c.Origin, &c.Title, &c.Group, &c.Address, &c.Delivered, &c.Due, &c.Head, &c.Settled, &updated, &stored)
	c.Updated = time.UnixMicro(updated)
	c.damaged = stored.Valid && stored.Int64 != c.checksum()
	return err
}

func (s *Store) conversations(ctx context.Context, where string, args ...any) (found []Conversation, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var c Conversation
		err := scanConversation(rows, &c)
		if c.damaged {
			c.Title, c.Address = "(damaged: see aetheel doctor)", ""
		}
		found = append(found, c)
		return err
	}, selectConversations+` WHERE `+where, args...)
	return found, err
}

// MoveProject gives all conversations of one project to another. None of them may be running.
func (s *Store) MoveProject(ctx context.Context, from, to string) error {
	return s.write(func(tx *sql.Tx) error {
		all, err := collect(context.WithoutCancel(ctx), tx, scanConversation, selectConversations+` WHERE project = ?`, from)
		if err != nil {
			return err
		}
		for _, c := range all {
			if c.damaged { // a new checksum would hide that
				continue
			}
			c.Project = to
			if _, err := tx.Exec(`UPDATE conversations SET project = ?, checksum = ? WHERE id = ?`, to, c.checksum(), c.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// claimPatience lets a claim outlast a look by [Store.Owned], or an owner that is just letting go.
const claimPatience = 300 * time.Millisecond

// Claim makes the caller a conversation's only writer, or returns [ErrBusy].
func (s *Store) Claim(ctx context.Context, id int64) (*Log, error) {
	log := &Log{store: s}
	for began := time.Now(); ; time.Sleep(claimPatience / 20) {
		var err error
		if log.Lock, err = s.driver.TryLock(strconv.FormatInt(id, 10)); err != nil {
			return nil, err
		}
		if log.Lock != nil {
			break
		}
		if time.Since(began) > claimPatience {
			return nil, ErrBusy
		}
	}
	err := s.write(func(tx *sql.Tx) error {
		if log.Check() != nil { // a process that was paused just now must not fence its successor
			return nil
		}
		// Old letters must not act on later work, and the last owner's calls are over.
		for _, query := range []string{`DELETE FROM inbox WHERE conversation = ? AND reply IS NULL`, `DELETE FROM holds WHERE conversation = ?`} {
			if _, err := tx.Exec(query, id); err != nil {
				return err
			}
		}
		return tx.QueryRow(`UPDATE conversations SET epoch = epoch + 1 WHERE id = ? RETURNING epoch`, id).Scan(&log.epoch)
	})
	if err = cmp.Or(err, log.Check()); err == nil {
		log.Conversation, err = s.Get(ctx, id)
	}
	if strings.HasPrefix(log.Name, erased) { // just now
		err = ErrNotFound
	}
	if err != nil {
		log.Release()
		return nil, fmt.Errorf("claim conversation: %w", err)
	}
	return log, nil
}

// Owned returns those of the conversations that a live process, this one included, has claimed.
func (s *Store) Owned(ids ...int64) (map[int64]bool, error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = strconv.FormatInt(id, 10)
	}
	held, err := s.driver.Locked(names...)
	owned := map[int64]bool{}
	for _, name := range held {
		id, _ := strconv.ParseInt(name, 10, 64)
		owned[id] = true
	}
	return owned, err
}
