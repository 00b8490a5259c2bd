// Package backup copies a home into a tar.gz while other processes use it.
//
// The files are packed in parts, such as one for each fork. Then the store is copied, and the parts are looked at again.
// If none has changed, the backup is the home as a crash at that moment would have left it. Otherwise the changed parts
// are packed again and the store is copied again, a few times at most.
package backup

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/subpath"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

// RestoreFlags make tar unpack a backup whole. Without the attributes, a fork forgets the folders that it replaced.
const RestoreFlags = "--xattrs -xpzf"

// A Report names, relative to the home, what a backup does not hold exactly.
type Report struct {
	// Changing are the parts that never held still.
	Changing []string
	// Unread are the files and folders that are left out for want of permission.
	Unread []string
}

// rounds is how often the store is copied in the hope of a moment at which no part changes.
const rounds = 4

// Write makes file, which must not exist. It appears whole or not at all, and only its owner can read it.
func Write(ctx context.Context, home, file string) (Report, error) {
	home, err := filepath.EvalSymlinks(home)
	if err != nil {
		return Report{}, err
	}
	dir, err := placeFor(file, home)
	if err != nil {
		return Report{}, err
	}
	scratch, err := os.MkdirTemp(dir, ".aetheel-backup-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(scratch)
	b := &backup{home: home, scratch: scratch, parts: map[string]part{}}
	var report Report
	if report.Changing, err = b.gather(ctx); err != nil {
		return Report{}, err
	}
	whole := filepath.Join(scratch, "whole")
	if report.Unread, err = b.join(whole); err != nil {
		return Report{}, err
	}
	return report, publish(whole, filepath.Join(dir, filepath.Base(file)))
}

// placeFor returns the folder that file is to be in.
func placeFor(file, home string) (string, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(file); err == nil {
		return "", fmt.Errorf("%s exists: name a new file", file)
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(file))
	if err == nil && subpath.Inside(home, dir) {
		err = fmt.Errorf("%s is in the home: name a file outside it", file)
	}
	return dir, err
}

type backup struct {
	home, scratch string
	parts         map[string]part // by name in the home
	store         part            // has no file if the home has no store
}

// gather packs everything, and returns the parts that were still changing when it gave up.
func (b *backup) gather(ctx context.Context) (changed []string, err error) {
	if _, err := b.refresh(ctx); err != nil {
		return nil, err
	}
	for range rounds {
		if err := b.packStore(ctx); err != nil {
			return nil, err
		}
		if changed, err = b.refresh(ctx); err != nil || len(changed) == 0 {
			break
		}
	}
	return changed, err
}

// refresh packs the parts that are new or have changed, forgets those that have gone, and names them all.
func (b *backup) refresh(ctx context.Context) (changed []string, err error) {
	sources, err := listSources(b.home)
	if err != nil {
		return nil, err
	}
	parts := map[string]part{}
	for _, s := range sources {
		state, err := s.state(ctx)
		if err != nil {
			return nil, err
		}
		p, known := b.parts[s.name]
		if !known || p.state != state {
			changed = append(changed, s.name)
			if p, err = s.pack(ctx, b.scratch); err != nil {
				return nil, err
			}
			p.state = state
		}
		parts[s.name] = p
	}
	for name, old := range b.parts {
		now, kept := parts[name]
		if !kept {
			changed = append(changed, name)
		}
		if now.file != old.file {
			_ = os.Remove(old.file) // or it goes with the scratch folder
		}
	}
	b.parts = parts
	return changed, nil
}

func (b *backup) packStore(ctx context.Context) error {
	file, err := sqlite.Snapshot(ctx, b.home, b.scratch)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer os.Remove(file)
	_ = os.Remove(b.store.file) // the last round's, if any
	b.store, err = source{name: filepath.Base(file), path: file}.pack(ctx, b.scratch)
	return err
}

// join writes the parts one after another, which gzip and tar read as one archive.
func (b *backup) join(name string) (unread []string, err error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var parts []part
	if b.store.file != "" {
		parts = append(parts, b.store)
	}
	for _, name := range slices.Sorted(maps.Keys(b.parts)) {
		parts = append(parts, b.parts[name])
	}
	for _, p := range parts {
		packed, err := os.Open(p.file)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(file, packed)
		if err := errors.Join(err, packed.Close(), os.Remove(p.file)); err != nil {
			return nil, err
		}
		unread = append(unread, p.unread...)
	}
	const endOfArchive = 1024 // zeros
	zipped := gzip.NewWriter(file)
	_, err = zipped.Write(make([]byte, endOfArchive))
	return unread, errors.Join(err, zipped.Close(), file.Sync())
}

// publish gives the finished backup its name, unless that has been taken meanwhile.
func publish(whole, file string) error {
	if os.Link(whole, file) != nil {
		// Removable disks often have no links. An empty file holds the name until the rename.
		claim, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(claim.Close(), os.Rename(whole, file)); err != nil {
			return errors.Join(err, os.Remove(file))
		}
	}
	return layer.Unsynced{filepath.Dir(file): true}.Sync()
}
