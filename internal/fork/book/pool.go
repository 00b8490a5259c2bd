package book

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// large is the size from which a version is worth a file of its own.
const large = 1 << 20

// A Pool is a folder through which books share their large versions, as hard links. Each book has its own link, so
// nothing is lost with the pool. The empty Pool shares nothing.
type Pool string

// link puts a version's content under a name, and copies it only if no other book has it.
func (p Pool) link(v layer.Version, name string, unsynced layer.Unsynced) error {
	if _, err := os.Stat(name); err == nil {
		return nil
	}
	if err := unsynced.MkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	unsynced.Add(filepath.Dir(name))
	shared := filepath.Join(string(p), v.Sum)
	if p != "" && os.Link(shared, name) == nil {
		return nil
	}
	// The name vouches for the content, so it is given only once that is on disk.
	file, err := os.OpenFile(name+".part", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(v.Fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	if p != "" && os.MkdirAll(string(p), 0o700) == nil {
		_ = os.Link(name, shared) // Without it, the next book makes its own copy.
	}
	return nil
}

// Sweep removes the versions that no book has any more.
func (p Pool) Sweep(ctx context.Context) (failed error) {
	entries, _ := os.ReadDir(string(p)) // There is no pool until a large file changes.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && layer.Links(info) == 1 && ctx.Err() == nil {
			failed = errors.Join(failed, os.RemoveAll(filepath.Join(string(p), entry.Name())))
		}
	}
	return failed
}
