//go:build unix

package persistence_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

func TestPostgreSQL(t *testing.T) {
	server := testenv.NewPostgres(t)
	runSuite(t, server.NewDatabase)
	for name, test := range map[string]func(*testing.T, *testenv.Postgres){
		"a bad value fails alone":              badValueFailsAlone,
		"a deadlock fails nobody":              deadlockFailsNobody,
		"a commit takes two round trips":       commitTakesTwoRoundTrips,
		"a process that is cut off stops":      cutOffProcessStops,
		"a restart only pauses":                restartOnlyPauses,
		"the password is kept out of errors":   passwordIsKeptOutOfErrors,
		"a released store is imported whole":   releasedStoreIsImportedWhole,
		"version 2 gets its checksums":         versionTwoGetsChecksums,
		"an import refuses to lose or mix any": importRefuses,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// together has everything that queue appends go into one commit.
func together(t *testing.T, store *persistence.Store, queue func()) {
	entered, gate := make(chan struct{}), make(chan struct{})
	first := claim(t, store, fmt.Sprint("first", time.Now().UnixNano()))
	first.Append(persistence.Batch{Records: func() ([]persistence.Record, error) { close(entered); <-gate; return nil, nil }}, func(error) {})
	<-entered
	queue()
	close(gate)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func badValueFailsAlone(t *testing.T, server *testenv.Postgres) {
	store := open(t, server.NewDatabase())
	before, bad, after := claim(t, store, "before"), claim(t, store, "bad"), claim(t, store, "after")
	var results []<-chan error
	together(t, store, func() {
		results = append(results, add(before, 1, nil), add(bad, 1, nil), add(bad, 1, nil), add(bad, 2, nil), add(after, 1, nil))
	})
	for i, refused := range []bool{false, false, true, true, false} {
		if err := <-results[i]; errors.Is(err, persistence.ErrRefused) != refused || !refused && err != nil {
			t.Errorf("append %d gave %v", i, err)
		}
	}
	if got := seqs(t, store, bad.ID, persistence.Filter{}); !slices.Equal(got, []int64{1}) {
		t.Errorf("the broken journal holds %v", got)
	}
}

func deadlockFailsNobody(t *testing.T, server *testenv.Postgres) {
	url := server.NewDatabase()
	store, rival := open(t, url), open(t, url).Driver().DB()
	log := claim(t, store, "a")
	must(t, <-add(log, 1, nil))
	tx, err := rival.Begin()
	must(t, err)
	defer func() { _ = tx.Rollback() }()
	// Whoever notices a deadlock is its victim, so the rival never looks.
	_, err = tx.Exec(`SET LOCAL deadlock_timeout = '1h'; SET LOCAL idle_in_transaction_session_timeout = 0; UPDATE usage SET calls = calls`)
	must(t, err)
	// The writer holds the conversation's row, and stops short of the usage row until the rival wants both.
	_, err = rival.Exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) AND (SELECT NOT is_called FROM once) LOOP PERFORM pg_sleep(0.01); END LOOP;
			PERFORM nextval('once'); RETURN NEW; END $$;
		CREATE SEQUENCE once; CREATE TRIGGER stall BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION stall()`)
	must(t, err)
	done := add(log, 2, nil)
	eventually(t, "the writer", func() bool {
		return server.SQL(`SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'`) == "1"
	})
	_, err = tx.Exec(`UPDATE conversations SET title = title`)
	must(t, errors.Join(err, tx.Commit(), <-done))
	if b, _ := store.Balance(t.Context(), "today"); b.Spent != 2 || len(seqs(t, store, log.ID, persistence.Filter{})) != 2 {
		t.Errorf("after the second try, $%v is spent", b.Spent)
	}
}

// A cable leads to the server, and can be made to carry nothing.
type cable struct {
	url string
	// trips counts the times that a connection which has carried an append began to send again.
	trips atomic.Int32
	// cutAfter, unless zero, is how many more bytes of appends it carries.
	cutAfter atomic.Int64
	cut      atomic.Bool
}

func newCable(t *testing.T, server *testenv.Postgres, url string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	target := fmt.Sprint("127.0.0.1:", server.Port)
	c := &cable{url: strings.Replace(url, target, listener.Addr().String(), 1)}
	var running sync.WaitGroup
	var ends []io.Closer
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			database, err := net.Dial("tcp", target)
			if err != nil || c.cut.Load() {
				client.Close()
			}
			if err == nil {
				ends = append(ends, client, database)
				var appends, answered atomic.Bool
				running.Go(func() { c.carry(client, database, func([]byte) { answered.Store(true) }) })
				running.Go(func() {
					c.carry(database, client, func(data []byte) {
						if strings.Contains(string(data), "INSERT INTO events") {
							appends.Store(true)
						}
						if answered.Swap(false) && appends.Load() {
							c.trips.Add(1)
						}
						if appends.Load() && c.cutAfter.Load() > 0 && c.cutAfter.Add(-int64(len(data))) <= 0 {
							c.cut.Store(true)
						}
					})
				})
			}
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		<-accepted
		for _, end := range ends {
			end.Close()
		}
		running.Wait()
	})
	return c
}

// carry falls silent for good once the cable is cut: neither end hears that the other has gone.
func (c *cable) carry(to, from net.Conn, see func([]byte)) {
	for data := make([]byte, 32<<10); ; {
		n, err := from.Read(data)
		if see(data[:n]); c.cut.Load() {
			return
		}
		if _, failed := to.Write(data[:n]); err != nil || failed != nil {
			to.Close()
			return
		}
	}
}

func commitTakesTwoRoundTrips(t *testing.T, server *testenv.Postgres) {
	cable := newCable(t, server, server.NewDatabase())
	store := open(t, cable.url)
	var logs []*persistence.Log
	for i := range 20 {
		logs = append(logs, claim(t, store, fmt.Sprint(i)))
	}
	fewest := int32(1000)
	for round := range int64(4) { // the first prepares its statements, and a slow one may check its connection
		var last <-chan error
		together(t, store, func() {
			cable.trips.Store(0)
			for _, log := range logs {
				add(log, 2*round+1, nil)
				last = add(log, 2*round+2, nil)
			}
		})
		must(t, <-last)
		if round > 0 {
			fewest = min(fewest, cable.trips.Load()-1) // less the empty commit that held the writer up
		}
	}
	if fewest != 2 {
		t.Errorf("40 appends took %d round trips", fewest)
	}
}

func cutOffProcessStops(t *testing.T, server *testenv.Postgres) {
	url := server.NewDatabase()
	cable := newCable(t, server, url)
	far, near := open(t, cable.url), open(t, url)
	old, identity := claim(t, far, "a"), far.Driver().(*postgres.Database).Lease()
	must(t, <-add(old, 1, nil))
	// It is cut off half way through a statement, with the conversation's row locked.
	cable.cutAfter.Store(1 << 20)
	stale := add(old, 2, make([]byte, 2<<20))

	var heir *persistence.Log
	eventually(t, "the lock", func() bool { heir, _ = near.Claim(t.Context(), old.ID); return heir != nil })
	defer heir.Release()
	if !errors.Is(old.Check(), persistence.ErrSuperseded) {
		t.Error("two processes hold the lock")
	}
	<-old.Lost()
	must(t, <-add(heir, 2, []byte("heir")))

	cable.cut.Store(false)
	if <-stale == nil || <-add(old, 3, nil) == nil || len(seqs(t, near, old.ID, persistence.Filter{})) != 2 {
		t.Error("the former owner wrote")
	}
	eventually(t, "a new lease", func() bool {
		return !slices.Contains([]string{"", identity}, far.Driver().(*postgres.Database).Lease())
	})
	must(t, <-add(claim(t, far, "b"), 1, nil))
}

func restartOnlyPauses(t *testing.T, server *testenv.Postgres) {
	store := open(t, server.NewDatabase())
	log := claim(t, store, "a")
	must(t, <-add(log, 1, nil))
	server.Stop()
	read := make(chan error)
	go func() { _, err := store.Find(t.Context(), "a"); read <- err }()
	<-log.Lost()
	server.Start()
	must(t, <-read)
	var again *persistence.Log
	eventually(t, "the lock", func() bool { again, _ = store.Claim(t.Context(), log.ID); return again != nil })
	defer again.Release()
	must(t, <-add(again, again.Head+1, nil))
	if got := seqs(t, store, log.ID, persistence.Filter{}); !slices.Equal(got, []int64{1, 2}) {
		t.Errorf("the journal holds %v", got)
	}
}

func passwordIsKeptOutOfErrors(t *testing.T, server *testenv.Postgres) {
	server.SQL(`CREATE ROLE keeper LOGIN PASSWORD 'se/cr et'`)
	server.SQL(`CREATE DATABASE kept OWNER keeper`)
	host := fmt.Sprint("127.0.0.1:", server.Port)
	for url, password := range map[string]string{"postgres://keeper:se%2Fcr%20et@" + host + "/kept": "other", "postgres://keeper@" + host + "/kept": "se/cr et"} {
		store, err := postgres.Open(t.Context(), url, password)
		must(t, err)
		must(t, store.Close())
	}
	t.Setenv("PGPASSWORD", "se/cr et")
	for url, want := range map[string]string{
		"postgres://keeper@" + host + "/kept":                                   "authentication failed",
		"postgres://keeper:hunter2@" + host + "/kept":                           "authentication failed",
		"postgres://keeper@" + host + "/kept?password=hunter2":                  "authentication failed",
		"postgres://keeper:hunter2@" + host + "/kept?sslmode=odd":               "sslmode is invalid",
		"postgres://keeper:hunter2%zz@" + host + "/kept":                        "percent-encoded",
		"postgres://keeper:12/hunter2@" + host + "/kept":                        "percent-encoded",
		"postgres://keeper:hunter2@/kept":                                       "no host",
		fmt.Sprint("postgres://keeper:hunter2@127.0.0.1:", testenv.FreePort(t)): "refused",
	} {
		if _, err := postgres.Open(t.Context(), url, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func importInto(t *testing.T, target *persistence.Store, home string) error {
	return sqlite.Export(t.Context(), home, func(source *sql.Tx, tables []string) error {
		_, err := target.Driver().(*postgres.Database).Import(t.Context(), source, tables)
		return err
	})
}

// contents reads all that a store shows.
func contents(t *testing.T, store *persistence.Store) (all []any) {
	conversations, err := store.Conversations(t.Context(), persistence.Selection{})
	must(t, err)
	for _, c := range conversations {
		must(t, store.Read(t.Context(), c.ID, persistence.Filter{}, func(r persistence.Record) error {
			r.Payload = slices.Clone(r.Payload)
			all = append(all, r)
			return nil
		}))
	}
	usage, err := store.Usage(t.Context(), persistence.ByModel)
	must(t, err)
	return append(all, conversations, usage)
}

func releasedStoreIsImportedWhole(t *testing.T, server *testenv.Postgres) {
	home := t.TempDir()
	released, err := os.ReadFile("migrations/0001_journal.sql")
	must(t, err)
	db, err := sql.Open("sqlite", filepath.Join(home, "aetheel.db"))
	must(t, err)
	_, err = db.Exec(string(released) + `CREATE TABLE migrations (version INTEGER PRIMARY KEY); INSERT INTO migrations VALUES (1);
		INSERT INTO conversations VALUES (7, 'seven', CAST(x'2fff' AS TEXT), 'terminal', 'A title', 3, 3000, 2, 1234), (40, 'forty', '/p', 'api', '', 1, 1, 1, 99);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
			INSERT INTO events SELECT 7, i, 'lead', 1, 'said', 1, i, 'node', randomblob(1000) FROM n;
		INSERT INTO events VALUES (40, 1, 'lead', 1, 'said', 1, 5, 'node', x'7b7d');
		INSERT INTO usage VALUES ('2026-01-02', 'mock/main', 'lead', 1, 2, 3, 0.125)`)
	must(t, errors.Join(err, db.Close()))

	target := open(t, server.NewDatabase())
	must(t, importInto(t, target, home))
	if got := contents(t, target); len(got) != 3003 || !reflect.DeepEqual(got, contents(t, open(t, home))) {
		t.Errorf("the copy differs, with %d parts", len(got))
	}
	if next := claim(t, target, "next"); next.ID != 41 {
		t.Errorf("a new conversation got the id %d", next.ID)
	}
}

func importRefuses(t *testing.T, server *testenv.Postgres) {
	home, target := t.TempDir(), open(t, server.NewDatabase())
	if err := importInto(t, target, home); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a home with no store gave %v", err)
	}
	source := open(t, home)
	must(t, persistence.ShelfOf[int](source, "s").Put("a", 1))
	if err := importInto(t, target, home); !errors.Is(err, sqlite.ErrInUse) {
		t.Errorf("a source that is open gave %v", err)
	}
	must(t, source.Close())
	must(t, importInto(t, target, home))
	if err := importInto(t, target, home); !errors.Is(err, postgres.ErrNotEmpty) {
		t.Errorf("a second import gave %v", err)
	}
	if all, err := persistence.ShelfOf[int](target, "s").All(t.Context()); len(all) != 1 {
		t.Errorf("the shelf holds %v, %v", all, err)
	}
}
