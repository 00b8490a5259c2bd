package soak_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/persistence"
)

// nowhere is where a fixture believes its home and project to be.
const nowhere = "/fixture"

// pack saves the home and the project, without the machine's paths and name.
func (d *desk) pack(archive string) {
	for _, name := range []string{"tmp", "user", "aetheel.toml", "home/aetheel.log", "home/folders"} {
		d.must(os.RemoveAll(filepath.Join(d.root, name)))
	}
	d.relocate(d.root, nowhere)
	for name, content := range d.files(d.root) {
		if strings.Contains(content, d.root) {
			d.Fatalf("%s still names %s", name, d.root)
		}
	}
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	d.must(w.AddFS(os.DirFS(d.root)))
	d.must(w.Close())
	d.must(os.MkdirAll(filepath.Dir(archive), 0o750))
	d.must(os.WriteFile(archive, packed.Bytes(), 0o600))
}

func (d *desk) unpack(archive string) {
	r, err := zip.OpenReader(archive)
	d.must(err)
	defer r.Close()
	d.must(os.CopyFS(d.root, r))
	for _, f := range r.File { // a merge compares modes
		d.must(os.Chmod(filepath.Join(d.root, filepath.FromSlash(f.Name)), f.Mode().Perm()))
	}
	d.relocate(nowhere, d.root)
}

// withRawStore opens the file without the product, so it migrates nothing.
func (d *desk) withRawStore(use func(*sql.DB)) {
	db, err := sql.Open("sqlite", filepath.Join(d.home, "aetheel.db"))
	d.must(err)
	defer db.Close()
	use(db)
}

// relocate tells a home that it and its project have moved.
func (d *desk) relocate(from, to string) {
	d.withRawStore(func(db *sql.DB) {
		execute := func(statement string, args ...any) {
			_, err := db.Exec(statement, args...)
			d.must(err)
		}
		execute(`UPDATE conversations SET project = replace(project, ?, ?)`, from, to)
		execute(`UPDATE events SET node = 'fixture', payload = CAST(replace(CAST(payload AS TEXT), ?, ?) AS BLOB)`, from, to)
		if db.QueryRow(`SELECT COUNT(value) FROM shelves`).Scan(new(int)) == nil {
			execute(`UPDATE shelves SET value = replace(value, ?, ?)`, from, to)
		}
		if db.QueryRow(`SELECT COUNT(checksum) FROM shelves`).Scan(new(int)) == nil {
			execute(`UPDATE shelves SET record = replace(record, ?, ?)`, from, to)
			d.must(persistence.Reseal(d.Context(), db))
		}
		execute(`VACUUM`)
	})
	records, err := fs.Glob(os.DirFS(d.home), "*/*/fork.log")
	d.must(err)
	for _, record := range records {
		record = filepath.Join(d.home, record)
		d.write(record, strings.ReplaceAll(d.read(record), from, to))
	}
	undoData := func(root string) string {
		return filepath.Join(d.home, "projects", fmt.Sprintf("%.12x", sha256.Sum256([]byte(root+"/project"))))
	}
	d.must(os.Rename(undoData(from), undoData(to)))
}
