//go:build unix

package persistence_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
)

func versionTwoGetsChecksums(t *testing.T, server *testenv.Postgres) {
	url := server.NewDatabase()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	for i, name := range []string{"0001_journal.sql", "0002_serving.sql"} {
		script, err := os.ReadFile(filepath.Join("migrations", name))
		must(t, err)
		_, err = conn.Exec(t.Context(), new(postgres.Database).Migration(i+1, string(script)))
		must(t, err)
	}
	_, err = conn.Exec(t.Context(), `CREATE TABLE migrations (version INTEGER PRIMARY KEY); INSERT INTO migrations VALUES (2);
		INSERT INTO conversations VALUES (7, 'seven', '/p', 'terminal', 'A title', 3, 450, 2, 1234);
		INSERT INTO events SELECT 7, i, 'lead', 1, 'said', 1, i, 'node', '{}' FROM generate_series(1, 450) AS i;
		INSERT INTO shelves VALUES ('s', 'a', '1')`)
	must(t, err)
	store := open(t, url)
	must(t, store.Verify(t.Context()))
	shelved, _, err := persistence.ShelfOf[int](store, "s").Get(t.Context(), "a")
	if events := seqs(t, store, 7, persistence.Filter{}); len(events) != 450 || shelved != 1 {
		t.Errorf("it has %d events, and the shelf %d, %v", len(events), shelved, err)
	}
	if _, err := conn.Exec(t.Context(), `INSERT INTO events VALUES (7, 451, 'lead', 1, 'said', 1, 1, 'node', '{}'::bytea)`); err == nil {
		t.Error("an older process could add an event without a checksum")
	}
}
