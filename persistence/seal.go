package persistence

import (
	"context"
	"database/sql"
	"time"
)

// page is how many events are read at once by what goes through them all.
const page = 200

// seal computes the checksums of a whole store, whose events it takes from the named table.
func seal(ctx context.Context, tx *sql.Tx, events string) error {
	if err := sealEvents(ctx, tx, events); err != nil {
		return err
	}
	if err := sealConversations(ctx, tx); err != nil {
		return err
	}
	return sealShelves(ctx, tx)
}

func sealEvents(ctx context.Context, tx *sql.Tx, table string) error {
	insert, err := tx.PrepareContext(ctx, insertEvent+` ON CONFLICT (conversation, seq) DO UPDATE
		SET actor_sum = excluded.actor_sum, type_sum = excluded.type_sum, checksum = excluded.checksum`)
	if err != nil {
		return err
	}
	defer insert.Close()
	type event struct {
		Record
		conversation int64
	}
	scan := func(rows *sql.Rows, e *event) error {
		var micros int64
		err := rows.Scan(&e.conversation, &e.Seq, &e.Actor, &e.Request, &e.Type, &e.Version, &micros, &e.Node, &e.Payload)
		e.Time = time.UnixMicro(micros)
		return err
	}
	query := `SELECT conversation, seq, actor, request, type, version, time, node, payload FROM ` + table +
		` WHERE (conversation, seq) > (?, ?) ORDER BY conversation, seq LIMIT ?`
	var last event
	for {
		events, err := collect(ctx, tx, scan, query, last.conversation, last.Seq, page)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, last = range events {
			if err := last.insert(insert, last.conversation); err != nil {
				return err
			}
		}
	}
}

func sealConversations(ctx context.Context, tx *sql.Tx) error {
	all, err := collect(ctx, tx, scanConversation, selectConversations)
	if err != nil {
		return err
	}
	for _, c := range all {
		if _, err := tx.Exec(`UPDATE conversations SET checksum = ? WHERE id = ?`, c.checksum(), c.ID); err != nil {
			return err
		}
	}
	return nil
}

func sealShelves(ctx context.Context, tx *sql.Tx) error {
	all, err := collect(ctx, tx, scanShelved, selectShelved)
	if err != nil {
		return err
	}
	for _, r := range all {
		if _, err := tx.Exec(`UPDATE shelves SET checksum = ? WHERE shelf = ? AND name = ?`, r.checksum(), r.shelf, r.name); err != nil {
			return err
		}
	}
	return nil
}

// collect reads a query's whole result, which frees the transaction for other statements.
func collect[T any](ctx context.Context, tx *sql.Tx, scan func(*sql.Rows, *T) error, query string, args ...any) (all []T, err error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := scan(rows, &row); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
