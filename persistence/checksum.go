package persistence

import (
	"context"
	"database/sql"
	"encoding/binary"
	"hash/crc32"
)

// A sum gathers the fields that a checksum covers. Each checksum covers its row's key too, so a sound row in the wrong
// place fails.
type sum []byte

func (s sum) number(n int64) sum   { return binary.LittleEndian.AppendUint64(s, uint64(n)) }
func (s sum) text(text string) sum { return append(s.number(int64(len(text))), text...) }

// with returns the CRC-32C of the fields, followed by content.
func (s sum) with(content []byte) int64 {
	table := crc32.MakeTable(crc32.Castagnoli) // the library builds it once
	return int64(crc32.Update(crc32.Checksum(s, table), table, content))
}

func textSum(texts ...string) int64 {
	s := make(sum, 0, 64)
	for _, text := range texts {
		s = s.text(text)
	}
	return s.with(nil)
}

// eventSums are stored with an event. Filters look at actor and kind as well as at the columns that they stand for, so
// an event whose actor or type is damaged is still selected, and then fails.
type eventSums struct{ actor, kind, whole int64 }

func (r Record) sums(conversation int64) eventSums {
	s := make(sum, 0, 160).number(conversation).number(r.Seq).number(r.Request).number(int64(r.Version))
	s = s.number(r.Time.UnixMicro()).text(r.Actor).text(r.Type).text(r.Node)
	return eventSums{actor: textSum(r.Actor), kind: textSum(r.Type), whole: s.with(r.Payload)}
}

const insertEvent = `INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`

// insert takes a statement that begins with insertEvent.
func (r Record) insert(stmt *sql.Stmt, conversation int64) error {
	sums := r.sums(conversation)
	_, err := stmt.Exec(conversation, r.Seq, r.Actor, r.Request, r.Type, int64(r.Version), r.Time.UnixMicro(), r.Node,
		sums.actor, sums.kind, sums.whole, r.Payload)
	return err
}

func (c Conversation) checksum() int64 {
	return textSum(c.Name, c.Project, c.Origin, c.Title, c.Group, c.Address)
}

func letterSum(place int64, text string) int64 { return sum{}.number(place).text(text).with(nil) }

// Reseal gives each conversation, event and shelved record the checksum of what it holds now. It is for a program that
// has changed the tables on purpose: any damage passes for sound afterwards.
func Reseal(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := seal(ctx, tx, "events"); err != nil {
		return err
	}
	return tx.Commit()
}
