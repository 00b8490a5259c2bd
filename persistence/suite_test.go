package persistence_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/persistence"
)

// suite is what every driver must pass. Each test gets an empty place to open.
var suite = map[string]func(t *testing.T, place string){
	"waiting appends share a commit":   waitingAppendsShareACommit,
	"a former owner is fenced alone":   formerOwnerIsFencedAlone,
	"many open a new store at once":    manyOpenAtOnce,
	"a newer store is refused":         newerStoreIsRefused,
	"any text comes back as it was":    anyTextComesBack,
	"conversations are selected":       conversationsAreSelected,
	"letters reach the owner":          lettersReachTheOwner,
	"shelves are shared":               shelvesAreShared,
	"holds never pass the limit":       holdsNeverPassTheLimit,
	"an erased journal frees its name": erasedJournalFreesItsName,
	"damage is never served":           damageIsNeverServed,
	"damaged shelves and letters too":  damagedShelvesAndLettersAreNotServed,
	"a lock has one holder":            lockHasOneHolder,
}

func runSuite(t *testing.T, place func() string) {
	for _, name := range slices.Sorted(maps.Keys(suite)) {
		t.Run(name, func(t *testing.T) { suite[name](t, place()) })
	}
}

func TestSQLite(t *testing.T) { runSuite(t, t.TempDir) }

func manyOpenAtOnce(t *testing.T, place string) {
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if store, err := openAt(t, place); err != nil || store.Close() != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func newerStoreIsRefused(t *testing.T, place string) {
	_, err := open(t, place).Driver().DB().Exec(`INSERT INTO migrations VALUES (999)`)
	must(t, err)
	if _, err := openAt(t, place); err == nil || !strings.Contains(err.Error(), "newer Aetheel (store version 999") {
		t.Errorf("it gave %v", err)
	}
}

func anyTextComesBack(t *testing.T, place string) {
	store := open(t, place)
	for _, text := range []string{"a\x00b", "a\xffb", "a\xfeb", "\uFFFF\"a\"", "a", "'; DROP TABLE events; -- ? $1 %"} {
		c, err := store.Create(t.Context(), persistence.Conversation{Name: text, Project: text})
		if err != nil || c.Name != text || c.Project != text {
			t.Fatalf("%q came back as %+v, %v", text, c, err)
		}
		must(t, <-add(claim(t, store, text), 1, []byte(text)))
		var payload []byte
		must(t, store.Read(t.Context(), c.ID, persistence.Filter{}, func(r persistence.Record) error { payload = bytes.Clone(r.Payload); return nil }))
		if string(payload) != "{}"+text {
			t.Errorf("the payload with %q came back as %q", text, payload)
		}
	}
}

func conversationsAreSelected(t *testing.T, place string) {
	store := open(t, place)
	for _, c := range []struct {
		persistence.Conversation
		persistence.Batch
	}{
		{persistence.Conversation{Name: "open", Project: "p"}, persistence.Batch{}},
		{persistence.Conversation{Name: "due", Group: "g", Origin: persistence.OriginWebhook}, persistence.Batch{Due: true}},
		{persistence.Conversation{Name: "unsent", Address: "chat", Origin: persistence.OriginSchedule}, persistence.Batch{Settled: true}},
		{persistence.Conversation{Name: "sent", Address: "chat"}, persistence.Batch{Settled: true}},
	} {
		_, err := store.Create(t.Context(), c.Conversation)
		must(t, err)
		log, done := claim(t, store, c.Name), make(chan error)
		c.Records = func() ([]persistence.Record, error) {
			return []persistence.Record{{Seq: 1, Payload: []byte("{}")}}, nil
		}
		log.Append(c.Batch, func(err error) { done <- err })
		if must(t, <-done); c.Name == "sent" {
			must(t, store.MarkDelivered(log.ID, 1))
		}
	}
	for pick, want := range map[persistence.Selection]string{
		{}: "sent unsent due open", {Limit: 1}: "sent", {Project: "p"}: "open", {Group: "g"}: "due",
		{Open: true}: "due open", {Due: true}: "due", {Undelivered: true}: "unsent", {ByPeople: true}: "sent open",
	} {
		found, err := store.Conversations(t.Context(), pick)
		var names []string
		for _, c := range found {
			names = append(names, c.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("%+v chose %q, %v", pick, got, err)
		}
	}
}

func lettersReachTheOwner(t *testing.T, place string) {
	owner, sender := open(t, place), open(t, place)
	log := claim(t, owner, "a")
	answered, err := sender.Post(log.ID, "first")
	must(t, err)
	unread, err := sender.Post(log.ID, "second")
	must(t, err)
	if letters, err := owner.Letters(t.Context()); err != nil || len(letters) != 2 || letters[0] != (persistence.Letter{ID: answered, Conversation: log.ID, Body: "first"}) {
		t.Fatalf("the owner found %v, %v", letters, err)
	}
	must(t, owner.Answer(answered, "yes"))
	log.Release()
	claim(t, sender, "a")
	if reply, _, err := sender.Reply(t.Context(), answered); reply != "yes" {
		t.Errorf("the reply is %q, %v", reply, err)
	}
	must(t, sender.Discard(answered))
	for _, id := range []int64{answered, unread} {
		if _, exists, err := sender.Reply(t.Context(), id); exists || err != nil {
			t.Errorf("letter %d is still there: %v", id, err)
		}
	}
}

func shelvesAreShared(t *testing.T, place string) {
	ours, theirs := persistence.ShelfOf[int](open(t, place), "s"), persistence.ShelfOf[int](open(t, place), "s")
	var changes []bool
	note := func(changed bool, err error) { must(t, err); changes = append(changes, changed) }
	note(ours.Add("a", 1))
	note(theirs.Add("a", 2))
	note(theirs.Replace("a", 3))
	note(theirs.Replace("b", 4))
	must(t, ours.Put("c", 5))
	must(t, theirs.Put("c", 6))
	must(t, ours.Put("d", 7))
	note(theirs.Delete("d"))
	note(ours.Delete("d"))
	all, err := ours.All(t.Context())
	if err != nil || !maps.Equal(all, map[string]int{"a": 3, "c": 6}) || !slices.Equal(changes, []bool{true, false, true, false, true, false}) {
		t.Errorf("the shelf holds %v after %v: %v", all, changes, err)
	}
}

func holdsNeverPassTheLimit(t *testing.T, place string) {
	var logs []*persistence.Log
	for i := range 4 {
		logs = append(logs, claim(t, open(t, place), fmt.Sprint(i)))
	}
	store := open(t, place)
	for round := range 20 { // each has room for just one more
		var granted atomic.Int32
		var all sync.WaitGroup
		for _, log := range logs {
			all.Go(func() {
				if hold, err := log.Hold("today", 0.25, 0.25*float64(round+1)); err != nil {
					t.Error(err)
				} else if hold != "" {
					granted.Add(1)
				}
			})
		}
		if all.Wait(); granted.Load() != 1 {
			t.Fatalf("round %d granted %d holds", round, granted.Load())
		}
	}
	hold, err := logs[0].Hold("today", 1, 6)
	must(t, err)
	must(t, store.Spend(persistence.Usage{Day: "today", Calls: 1, USD: 0.5, Hold: hold}))
	if b, err := store.Balance(t.Context(), "today"); b != (persistence.Balance{Spent: 0.5, Held: 5}) {
		t.Errorf("the balance is %+v, %v", b, err)
	}
	for _, log := range logs {
		log.Release()
	}
	if b, err := store.Balance(t.Context(), "today"); b != (persistence.Balance{Spent: 0.5}) {
		t.Errorf("with no owner left, the balance is %+v, %v", b, err)
	}
	if usage, err := store.Usage(t.Context(), persistence.ByModel); len(usage) != 1 || usage[0].Calls != 1 {
		t.Errorf("the usage is %+v, %v", usage, err)
	}
}

func lockHasOneHolder(t *testing.T, place string) {
	first, second := open(t, place), open(t, place)
	lock, err := first.TryLock("job")
	must(t, err)
	for _, store := range []*persistence.Store{first, second} {
		if again, err := store.TryLock("job"); again != nil || err != nil {
			t.Fatalf("it was taken twice: %v", err)
		}
	}
	lock.Release()
	heir, err := second.TryLock("job")
	must(t, err)
	defer heir.Release()
	lock.Release() // must not free the heir's
	if held, err := first.Driver().Locked("job", "other, {odd}"); !slices.Equal(held, []string{"job"}) || heir.Check() != nil {
		t.Errorf("held are %v, %v", held, err)
	}
}

func erasedJournalFreesItsName(t *testing.T, place string) {
	store, done := open(t, place), make(chan error)
	log := claim(t, store, "a")
	records := func() ([]persistence.Record, error) {
		return []persistence.Record{{Seq: 1, Payload: []byte("{}")}}, nil
	}
	log.Append(persistence.Batch{Records: records, Settled: true}, func(err error) { done <- err })
	must(t, <-done)
	c, err := store.Find(t.Context(), "a")
	must(t, err)
	for _, free := range []bool{false, true} {
		if erased, err := store.Erase(c); erased != free || err != nil {
			t.Fatalf("erased is %v, %v", erased, err)
		}
		log.Release()
	}
	must(t, store.Shrink(t.Context()))
	must(t, store.Verify(t.Context()))
	if again := claim(t, store, "a"); again.ID == c.ID || len(seqs(t, store, c.ID, persistence.Filter{})) > 0 {
		t.Errorf("the name now leads to %+v", again.Conversation)
	}
}
