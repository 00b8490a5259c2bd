package persistence

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Record is one event of a conversation.
type Record struct {
	// Seq counts from 1, without gaps.
	Seq int64
	// Actor is the agent whose state the event belongs to.
	Actor   string
	Request int64
	Type    string
	Version int
	Time    time.Time
	// Node names the process that recorded it.
	Node    string
	Payload []byte
}

// A Batch is committed whole or not at all.
type Batch struct {
	// Records is called by the writer, so that those who append need not spend their time, or grow their stacks,
	// on encoding.
	Records func() ([]Record, error)
	Usage   []Usage
	// Settled says that the conversation has no open work after these records.
	Settled bool
	// Due says that a server should carry the conversation on if its owner goes.
	Due bool
}

// A Log is the right to append to one conversation.
type Log struct {
	// Conversation is as it was when claimed.
	Conversation
	// Lock is to be released once every append is done.
	Lock

	store  *Store
	epoch  int64
	broken error // the writer's own
}

// Append queues a batch and returns at once. The writer calls done, in order, once the batch is on disk or has
// failed, so done must be brief. After one failure every later batch fails too, so the journal never has a gap.
func (l *Log) Append(batch Batch, done func(error)) {
	l.store.writer.add(job{log: l, batch: batch, done: done})
}

// A Filter selects a conversation's records.
type Filter struct {
	// After and Until bound Seq. Until is included, and zero means the end.
	After, Until int64
	// Actor and Types select records that have either. With neither, all are selected.
	Actor string
	Types []string
	// Limit, unless zero, is the most records to read.
	Limit int
}

// Read calls visit for each selected record, in order. A record's Payload is valid only during the call. It returns
// [ErrDamaged] in place of a record that is not as it was written, and at the end if any in the range is missing.
func (s *Store) Read(ctx context.Context, conversation int64, f Filter, visit func(Record) error) error {
	err := s.read(ctx, conversation, f, visit)
	if errors.Is(err, ErrDamaged) {
		name := strconv.FormatInt(conversation, 10)
		if found, _ := s.conversations(ctx, `id = ?`, conversation); len(found) > 0 {
			name = found[0].Name
		}
		return damagedConversation(name, err)
	}
	return err
}

func damagedConversation(name string, err error) error {
	return fmt.Errorf("conversation %q: %w; go on in another conversation, or restore a backup to get this one back", name, err)
}

func (f Filter) sparse() bool { return f.Actor != "" || len(f.Types) > 0 }

func (f Filter) query(conversation int64) (query string, args []any) {
	query = `SELECT seq, actor, request, type, version, time, node, actor_sum, type_sum, checksum, payload
		FROM events WHERE conversation = ? AND seq > ?`
	args = []any{conversation, f.After}
	if f.Until > 0 {
		query += ` AND seq <= ?`
		args = append(args, f.Until)
	}
	if f.sparse() {
		list := strings.Repeat(`, ?`, len(f.Types))
		query += ` AND (actor = ? OR actor_sum = ? OR type IN (''` + list + `) OR type_sum IN (-1` + list + `))`
		args = append(args, f.Actor, textSum(f.Actor))
		for _, kind := range f.Types {
			args = append(args, kind)
		}
		for _, kind := range f.Types {
			args = append(args, textSum(kind))
		}
	}
	query += ` ORDER BY seq`
	if f.Limit > 0 {
		query += ` LIMIT ?`
		args = append(args, f.Limit)
	}
	return query, args
}

func (s *Store) read(ctx context.Context, conversation int64, f Filter, visit func(Record) error) error {
	query, args := f.query(conversation)
	last, count := f.After, 0
	err := s.each(ctx, func(rows *sql.Rows) error {
		var r Record
		var micros int64
		var stored eventSums
		err := rows.Scan(&r.Seq, &r.Actor, &r.Request, &r.Type, &r.Version, &micros, &r.Node,
			&stored.actor, &stored.kind, &stored.whole, (*sql.RawBytes)(&r.Payload))
		r.Time = time.UnixMicro(micros)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err != nil || stored != r.sums(conversation):
			return fmt.Errorf("%w: event %d does not match its checksum", ErrDamaged, r.Seq)
		case !f.sparse() && r.Seq != last+1:
			return fmt.Errorf("%w: event %d is missing", ErrDamaged, last+1)
		}
		last = r.Seq
		count++
		return visit(r)
	}, query, args...)
	if err != nil {
		return err
	}
	after, until := f.After, cmp.Or(f.Until, math.MaxInt64)
	if f.Limit > 0 && count == f.Limit {
		until = last
	}
	if !f.sparse() {
		after = last
	}
	return s.checkNoneMissing(ctx, conversation, after, until)
}

// checkNoneMissing counts a range of events, which takes only the index.
func (s *Store) checkNoneMissing(ctx context.Context, conversation, after, until int64) error {
	if after >= until {
		return nil
	}
	return s.each(ctx, func(rows *sql.Rows) error {
		var head, found int64
		if err := rows.Scan(&head, &found); err != nil {
			return err
		}
		if end := min(head, until); found < end-after {
			return fmt.Errorf("%w: of events %d to %d, only %d are there", ErrDamaged, after+1, end, found)
		}
		return nil
	}, `SELECT head, (SELECT COUNT(*) FROM events WHERE conversation = ? AND seq > ? AND seq <= ?) FROM conversations WHERE id = ?`,
		conversation, after, until, conversation)
}

// Last returns the number of a conversation's last record of a type, up to the one numbered until, or zero.
func (s *Store) Last(ctx context.Context, conversation int64, kind string, until int64) (seq int64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&seq) },
		`SELECT seq FROM events WHERE conversation = ? AND seq <= ? AND type = ? ORDER BY seq DESC LIMIT 1`, conversation, until, kind)
	return seq, err
}
