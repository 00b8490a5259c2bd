//go:build unix

package persistence_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestIdleStoreIsWholeInItsMainFile(t *testing.T) {
	home := t.TempDir()
	must(t, <-add(claim(t, open(t, home), "a"), 1, nil))
	eventually(t, "a plain copy has the event", func() bool {
		content, err := os.ReadFile(filepath.Join(home, "aetheel.db"))
		copied := filepath.Join(t.TempDir(), "copy")
		must(t, errors.Join(err, os.WriteFile(copied, content, 0o600)))
		db, err := sql.Open("sqlite", copied)
		must(t, err)
		defer db.Close()
		return db.QueryRow(`SELECT seq FROM events`).Scan(new(int)) == nil
	})
}
