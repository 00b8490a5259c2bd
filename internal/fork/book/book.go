// Package book stores notes about files, and the versions that they refer to, in two files that grow until they are compacted.
package book

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// header opens every book. It changes when older releases could misread what follows.
const header = `{"format":1}`

// A Book maps names to notes. It holds no file open, and has one writer at a time.
type Book[Note any] struct {
	log, pack string
	pool      Pool
	notes     map[string]Note
	// lines counts the lines of the log, outdated ones included.
	lines int
	// size is how much of the log is whole; a crash may have left more.
	size    int64
	pending []line[Note]
	// stored are the files that versions have been written to since the last Flush.
	stored layer.Unsynced
}

// A line with no note deletes one. Names are escaped, because JSON cannot hold every file name.
type line[Note any] struct {
	Name string `json:"name"`
	Note *Note  `json:"note,omitempty"`
	// Pack, on a line of its own, names the file beside the log that holds the versions.
	Pack string `json:"pack,omitempty"`
}

// New returns an empty book whose files will begin with prefix.
func New[Note any](prefix string, pool Pool) *Book[Note] {
	return &Book[Note]{log: prefix + ".log", pack: prefix + ".pack", pool: pool, notes: map[string]Note{}, stored: layer.Unsynced{}}
}

// Load reads a book, up to any line that a crash cut off. A missing book is empty.
func Load[Note any](prefix string, pool Pool) (*Book[Note], error) {
	b := New[Note](prefix, pool)
	data, err := os.ReadFile(b.log)
	if err != nil && !layer.Missing(err) {
		return nil, err
	}
	for text := range bytes.Lines(data) {
		var l line[Note]
		if !bytes.HasSuffix(text, []byte("\n")) || json.Unmarshal(text, &l) != nil {
			break
		}
		if b.size == 0 && string(text) != header+"\n" {
			return nil, fmt.Errorf("%s was written by a newer Aetheel: upgrade to use it", b.log)
		}
		b.size, b.lines = b.size+int64(len(text)), b.lines+1
		if l.Pack != "" {
			b.pack = filepath.Join(filepath.Dir(b.log), l.Pack)
		}
		if name, _ := url.PathUnescape(l.Name); l.Note != nil {
			b.notes[name] = *l.Note
		} else {
			delete(b.notes, name)
		}
	}
	return b, nil
}

// Get returns the note on a name.
func (b *Book[Note]) Get(name string) (Note, bool) {
	note, ok := b.notes[name]
	return note, ok
}

// Names lists the names that have notes, in order.
func (b *Book[Note]) Names() []string { return slices.Sorted(maps.Keys(b.notes)) }

// Set replaces a note, in memory until Flush.
func (b *Book[Note]) Set(name string, note Note) {
	b.notes[name] = note
	b.pending = append(b.pending, line[Note]{Name: url.PathEscape(name), Note: &note})
}

// Delete removes a note, in memory until Flush.
func (b *Book[Note]) Delete(name string) {
	if _, ok := b.notes[name]; ok {
		delete(b.notes, name)
		b.pending = append(b.pending, line[Note]{Name: url.PathEscape(name)})
	}
}

// Flush writes the notes out. They then survive the process, and a loss of power once unsynced is synced.
func (b *Book[Note]) Flush(unsynced layer.Unsynced) error {
	if len(b.pending) == 0 {
		return nil
	}
	var text bytes.Buffer
	if b.size == 0 {
		text.WriteString(header + "\n")
		unsynced.Add(filepath.Dir(b.log))
	}
	for _, l := range b.pending {
		if err := json.NewEncoder(&text).Encode(l); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(b.log, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size := b.size + int64(text.Len())
	_, err = file.WriteAt(text.Bytes(), b.size)
	if err := errors.Join(err, file.Truncate(size), file.Close()); err != nil {
		return err
	}
	unsynced.Add(b.log)
	maps.Copy(unsynced, b.stored)
	clear(b.stored)
	b.size, b.lines, b.pending = size, b.lines+len(b.pending), nil
	return nil
}

// Stored is a version whose content is in a book.
type Stored struct {
	layer.Version
	At int64 `json:"at,omitempty"`
	// Apart says that the content is in a file of its own, and not in the pack.
	Apart bool `json:"apart,omitempty"`
}

// Store copies a version into the book, for a note to refer to.
func (b *Book[Note]) Store(v layer.Version) (Stored, error) {
	stored := Stored{Version: layer.Version{Mode: v.Mode, Sum: v.Sum, Size: v.Size}}
	if v.Sum == "" {
		return stored, nil
	}
	if v.Size >= large {
		stored.Apart = true
		return stored, b.pool.link(v, b.apart(v), b.stored)
	}
	file, err := os.OpenFile(b.pack, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return stored, err
	}
	b.stored.Add(b.pack, filepath.Dir(b.pack))
	if stored.At, err = file.Seek(0, io.SeekEnd); err == nil {
		_, err = v.WriteTo(file)
	}
	return stored, errors.Join(err, file.Close())
}

// Fetch makes a stored version readable.
func (b *Book[Note]) Fetch(stored Stored) layer.Version {
	v := stored.Version
	v.Source = func() (io.ReadCloser, error) {
		if stored.Apart {
			return os.Open(b.apart(v))
		}
		file, err := os.Open(b.pack)
		return struct {
			io.Reader
			io.Closer
		}{io.NewSectionReader(file, stored.At, stored.Size), file}, err
	}
	return v
}

const apartSuffix = ".large"

func (b *Book[Note]) apart(v layer.Version) string { return filepath.Join(b.pack+apartSuffix, v.Sum) }
