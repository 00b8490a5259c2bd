package sqlite

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
)

// Snapshot copies the store in home, as it is at one moment, into a new one in dir. Other processes may go on writing.
// It upgrades neither store. If home has none, the error is [os.ErrNotExist].
func Snapshot(ctx context.Context, home, dir string) (file string, err error) {
	path := filepath.Join(home, fileName)
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	db, err := sql.Open("sqlite", address(path, "_pragma=busy_timeout(30000)"))
	if err != nil {
		return "", err
	}
	defer db.Close()
	file = filepath.Join(dir, fileName)
	if err := os.WriteFile(file, nil, 0o600); err != nil { // SQLite would make it readable by all
		return "", err
	}
	if _, err := db.ExecContext(ctx, `VACUUM INTO ?`, file); err != nil {
		return "", driver{path: path}.Explain(err)
	}
	return file, nil
}
