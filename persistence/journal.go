package persistence

import (
	"context"
	"database/sql"
	"fmt"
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

// Read calls visit for each selected record, in order. A record's Payload is valid only during the call.
func (s *Store) Read(ctx context.Context, conversation int64, f Filter, visit func(Record) error) error {
	query := `SELECT seq, actor, request, type, version, time, node, payload FROM events WHERE conversation = ? AND seq > ?`
	args := []any{conversation, f.After}
	if f.Until > 0 {
		query, args = query+` AND seq <= ?`, append(args, f.Until)
	}
	sparse, last := f.Actor != "" || len(f.Types) > 0, f.After
	if sparse {
		query, args = query+` AND (actor = ? OR type IN (''`+strings.Repeat(`, ?`, len(f.Types))+`))`, append(args, f.Actor)
		for _, t := range f.Types {
			args = append(args, t)
		}
	}
	if query += ` ORDER BY seq`; f.Limit > 0 {
		query, args = query+` LIMIT ?`, append(args, f.Limit)
	}
	return s.each(ctx, func(rows *sql.Rows) error {
		var r Record
		var micros int64
		if err := rows.Scan(&r.Seq, &r.Actor, &r.Request, &r.Type, &r.Version, &micros, &r.Node, (*sql.RawBytes)(&r.Payload)); err != nil {
			return err
		}
		if last++; !sparse && r.Seq != last {
			return fmt.Errorf("%w: event %d is missing", ErrDamaged, last)
		}
		r.Time = time.UnixMicro(micros)
		return visit(r)
	}, query, args...)
}

// Last returns the number of a conversation's last record of a type, up to the one numbered until, or zero.
func (s *Store) Last(ctx context.Context, conversation int64, kind string, until int64) (seq int64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&seq) },
		`SELECT seq FROM events WHERE conversation = ? AND seq <= ? AND type = ? ORDER BY seq DESC LIMIT 1`, conversation, until, kind)
	return seq, err
}
