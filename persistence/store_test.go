package persistence_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openAt takes a home, or a PostgreSQL database's URL.
func openAt(t *testing.T, place string) (*persistence.Store, error) {
	if strings.HasPrefix(place, "postgres://") {
		return postgres.Open(t.Context(), place, "")
	}
	return sqlite.Open(t.Context(), place)
}

func open(t *testing.T, place string) *persistence.Store {
	t.Helper()
	store, err := openAt(t, place)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func claim(t *testing.T, store *persistence.Store, name string) *persistence.Log {
	t.Helper()
	c, err := store.Create(t.Context(), persistence.Conversation{Name: name})
	must(t, err)
	log, err := store.Claim(t.Context(), c.ID)
	must(t, err)
	t.Cleanup(log.Release)
	return log
}

func add(log *persistence.Log, seq int64, payload []byte) <-chan error {
	done := make(chan error, 1)
	record := persistence.Record{Seq: seq, Actor: fmt.Sprint("a", seq%2), Type: fmt.Sprint("t", seq%3), Payload: append([]byte("{}"), payload...)}
	records := func() ([]persistence.Record, error) { return []persistence.Record{record}, nil }
	log.Append(persistence.Batch{Records: records, Usage: []persistence.Usage{{Day: "today", Calls: 1, USD: 1}}}, func(err error) { done <- err })
	return done
}

func seqs(t *testing.T, store *persistence.Store, id int64, f persistence.Filter) (found []int64) {
	t.Helper()
	must(t, store.Read(t.Context(), id, f, func(r persistence.Record) error { found = append(found, r.Seq); return nil }))
	return found
}

func waitingAppendsShareACommit(t *testing.T, place string) {
	store, entered, gate, commits := open(t, place), make(chan struct{}, 9), make(chan struct{}), 0
	a, b := claim(t, store, "a"), claim(t, store, "b")
	store.AroundCommit = func(commit func() error) error {
		entered <- struct{}{}
		<-gate
		commits++
		return commit()
	}
	add(a, 1, nil)
	<-entered
	for seq := range int64(5) {
		add(a, seq+2, nil)
	}
	last := add(b, 1, nil)
	close(gate)
	must(t, <-last)
	if spent, _ := store.Balance(t.Context(), "today"); commits != 2 || spent.Spent != 7 {
		t.Errorf("%d commits recorded $%v", commits, spent)
	}
	if got := seqs(t, store, a.ID, persistence.Filter{After: 1, Until: 5, Actor: "a0", Types: []string{"t0"}}); !slices.Equal(got, []int64{2, 3, 4}) {
		t.Errorf("the filter chose %v", got)
	}
}

func formerOwnerIsFencedAlone(t *testing.T, place string) {
	first, second := open(t, place), open(t, place)
	old, bystander := claim(t, first, "a"), claim(t, first, "b")
	if _, err := second.Claim(t.Context(), old.ID); !errors.Is(err, persistence.ErrBusy) {
		t.Fatalf("a second claim gave %v", err)
	}
	old.Release()
	heir := claim(t, second, "a")
	stale, fine := add(old, 1, nil), add(bystander, 1, nil)
	if err := <-stale; !errors.Is(err, persistence.ErrSuperseded) {
		t.Errorf("the former owner got %v", err)
	}
	must(t, <-fine)
	must(t, <-add(heir, 1, nil))
}

// tight is a driver whose disk is nearly full.
type tight struct{ db *sql.DB }

func (d tight) DB() *sql.DB                            { return d.db }
func (tight) TryLock(string) (persistence.Lock, error) { return freeLock{}, nil }
func (tight) Locked(...string) ([]string, error)       { return nil, nil }

type freeLock struct{}

func (freeLock) Lost() <-chan struct{} { return nil }
func (freeLock) Check() error          { return nil }
func (freeLock) Release()              {}

func TestFullDiskLeavesNoGap(t *testing.T) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(t.TempDir(), "db")+"?_pragma=max_page_count(40)")
	must(t, err)
	store, err := persistence.Open(t.Context(), tight{db})
	must(t, err)
	defer store.Close()
	log := claim(t, store, "a")
	must(t, <-add(log, 1, nil))
	if err := <-add(log, 2, make([]byte, 1<<20)); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("a full disk gave %v", err)
	}
	if err := <-add(log, 3, nil); err == nil || len(seqs(t, store, log.ID, persistence.Filter{})) != 1 {
		t.Errorf("an append after the failure gave %v", err)
	}
}

func TestHomeMayHaveAnOddName(t *testing.T) {
	home := filepath.Join(t.TempDir(), "odd #name? 100%")
	must(t, open(t, home).Close())
	if info, err := os.Stat(filepath.Join(home, "aetheel.db")); err != nil || info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestShelfRefusesAChangeThatWaitedPastItsRight(t *testing.T) {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	must(t, err)
	defer store.Close()
	shelf, lost, tried := persistence.ShelfOf[string](store, "rooms"), error(nil), false
	must(t, shelf.Put("room", "successor"))
	store.AroundCommit = func(commit func() error) error {
		if !tried {
			tried, lost = true, persistence.ErrSuperseded
			return persistence.ErrInterrupted
		}
		return commit()
	}
	err = shelf.While(func() error { return lost }).Put("room", "stale")
	if got, _, _ := shelf.Get(t.Context(), "room"); got != "successor" || !errors.Is(err, persistence.ErrSuperseded) {
		t.Errorf("the shelf has %q, after %v", got, err)
	}
}

func TestMigrationsLeadToTheTablesOfANewStore(t *testing.T) {
	old := t.TempDir()
	first, err := os.ReadFile("migrations/0001_journal.sql")
	must(t, err)
	db, err := sql.Open("sqlite", filepath.Join(old, "aetheel.db"))
	must(t, err)
	_, err = db.Exec(string(first) + `CREATE TABLE migrations (version INTEGER PRIMARY KEY); INSERT INTO migrations VALUES (1)`)
	must(t, errors.Join(err, db.Close()))
	var layouts [2]string
	for i, home := range []string{old, t.TempDir()} {
		store, err := sqlite.Open(t.Context(), home)
		must(t, err)
		defer store.Close()
		must(t, store.Driver().DB().QueryRow(`SELECT group_concat(line, char(10) ORDER BY line) FROM (
			SELECT json_array(t.name, c.cid, c.name, c.type, c."notnull", c.dflt_value, c.pk) AS line FROM sqlite_schema t, pragma_table_info(t.name) c
			UNION SELECT json_array(name, sql) FROM sqlite_schema WHERE type = 'index'
			UNION SELECT MAX(version) FROM migrations)`).Scan(&layouts[i]))
	}
	if layouts[0] != layouts[1] {
		t.Errorf("migrated:\n%s\nnew:\n%s", layouts[0], layouts[1])
	}
}
