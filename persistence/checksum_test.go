package persistence_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/persistence"
)

func execute(t *testing.T, store *persistence.Store, statement string, args ...any) {
	t.Helper()
	_, err := store.Driver().DB().Exec(statement, args...)
	must(t, err)
}

func damageIsNeverServed(t *testing.T, place string) {
	store := open(t, place)
	fill := func(name string) int64 {
		log := claim(t, store, name)
		for seq := range int64(4) {
			must(t, <-add(log, seq+1, []byte("sound")))
		}
		return log.ID
	}
	spared := fill("spared")
	must(t, store.Verify(t.Context()))
	// Each harms the fourth event, or the second, and each filter selects both.
	filters := []persistence.Filter{{}, {After: 1, Until: 4}, {Actor: "a0"}, {Types: []string{"t1", "t2"}, Limit: 3}}
	harms := map[string]string{
		"payload":  `UPDATE events SET payload = '{}found' WHERE seq = 2`,
		"actor":    `UPDATE events SET actor = 'b0' WHERE seq = 2`,
		"type":     `UPDATE events SET type = 'u2' WHERE seq = 2`,
		"request":  `UPDATE events SET request = 9 WHERE seq = 2`,
		"time":     `UPDATE events SET time = 9 WHERE seq = 2`,
		"node":     `UPDATE events SET node = 'x' WHERE seq = 2`,
		"version":  `UPDATE events SET version = 9 WHERE seq = 2`,
		"gap":      `DELETE FROM events WHERE seq = 2`,
		"tail":     `DELETE FROM events WHERE seq = 4`,
		"misplace": `UPDATE events SET checksum = (SELECT checksum FROM events WHERE seq = 2 AND conversation = 1) WHERE seq = 2`,
	}
	for name, harm := range harms {
		id := fill(name)
		execute(t, store, harm+` AND conversation = ?`, id)
		for _, filter := range filters {
			err := store.Read(t.Context(), id, filter, func(r persistence.Record) error {
				if r.Seq == 2 && name != "tail" {
					t.Errorf("%s: %+v served the damaged event", name, filter)
				}
				return nil
			})
			if !errors.Is(err, persistence.ErrDamaged) || !strings.Contains(err.Error(), `conversation "`+name+`"`) {
				t.Errorf("%s: %+v gave %v", name, filter, err)
			}
		}
	}
	execute(t, store, `UPDATE conversations SET address = 'a stranger' WHERE id = ?`, fill("address"))
	harms["address"] = ""
	if _, err := store.Find(t.Context(), "address"); !errors.Is(err, persistence.ErrDamaged) {
		t.Errorf("a damaged address gave %v", err)
	}
	if all, err := store.Conversations(t.Context(), persistence.Selection{}); err != nil || len(all) != len(harms)+1 || all[0].Address != "" {
		t.Errorf("the list is %+v, %v", all, err)
	}
	verdict := store.Verify(t.Context())
	for name := range harms {
		if verdict == nil || !strings.Contains(verdict.Error(), `"`+name+`"`) || strings.Contains(verdict.Error(), "spared") {
			t.Fatalf("of %s, the verdict is %v", name, verdict)
		}
	}
	if got := seqs(t, store, spared, persistence.Filter{}); len(got) != 4 {
		t.Errorf("the sound conversation has %v", got)
	}
}

func damagedShelvesAndLettersAreNotServed(t *testing.T, place string) {
	store := open(t, place)
	shelf := persistence.ShelfOf[int](store, "s")
	must(t, shelf.Put("a", 1))
	execute(t, store, `UPDATE shelves SET record = '2'`)
	if got, _, err := shelf.Get(t.Context(), "a"); got != 0 || !errors.Is(err, persistence.ErrDamaged) || store.Verify(t.Context()) == nil {
		t.Errorf("the shelf gave %d, %v", got, err)
	}
	answered, err := store.Post(1, "first")
	must(t, errors.Join(err, store.Answer(answered, "no")))
	unread, err := store.Post(1, "second")
	must(t, err)
	execute(t, store, `UPDATE inbox SET body = 'third', reply = replace(reply, 'no', 'go')`)
	if reply, _, err := store.Reply(t.Context(), answered); reply != "" || !errors.Is(err, persistence.ErrDamaged) {
		t.Errorf("the reply is %q, %v", reply, err)
	}
	letters, err := store.Letters(t.Context())
	if _, waiting, _ := store.Reply(t.Context(), unread); len(letters) > 0 || err != nil || waiting {
		t.Errorf("the letters are %v, %v", letters, err)
	}
}
