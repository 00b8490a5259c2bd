package repo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// IndexName is where a fork shows git's index.
const IndexName = ".git/index"

// An Index is the bytes of git's index. It is read here and not by git, as a command may have written it.
type Index []byte

// ReadIndex returns the index that view shows, or nil.
func ReadIndex(view layer.Stack) Index {
	const most = 1 << 28
	entry, _ := view.Find(IndexName)
	file, err := entry.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return data
}

// Refreshes reports whether x is a rewriting of old that stages just the same, as git status makes.
func (x Index) Refreshes(old Index) bool {
	if bytes.Equal(x, old) {
		return x != nil
	}
	ours, theirs := x.entries(), old.entries()
	return ours != nil && theirs != nil && slices.EqualFunc(ours, theirs, func(a, b indexEntry) bool {
		return a.name == b.name && a.id == b.id && a.stat[modeAt:modeAt+4] == b.stat[modeAt:modeAt+4] &&
			a.flags&stageBits == b.flags&stageBits && a.more&^skipWorktree == b.more&^skipWorktree
	})
}

// Excuse tells the index in dir, a copy of the project, that its hidden files are absent on purpose, so that git neither
// reports nor prints them as deleted.
func (r *Repo) Excuse(dir string, hidden func(name string) bool) error {
	stack, changed := layer.Stack{dir}, false
	entries := ReadIndex(stack).entries()
	for i, entry := range entries {
		if entry.more&skipWorktree == 0 && entry.flags&stageBits == 0 && r.absent(entry.name, hidden) {
			entries[i].more, changed = entry.more|skipWorktree, true
		}
	}
	if !changed {
		return nil
	}
	return keepingTime(filepath.Join(dir, IndexName), filepath.Join(dir, IndexName), func() error {
		return stack.Edit(layer.Unsynced{}).Put(IndexName, layer.Content(0o644, encodeIndex(entries)))
	})
}

// absent reports whether a file in the index is one that a copy of the project lacks.
func (r *Repo) absent(file string, hidden func(name string) bool) bool {
	name, inside := strings.CutPrefix(file, r.Prefix+"/")
	return !inside && r.Prefix != "." || hidden(name)
}

// keepingTime gives the index that write makes the time of its source. Git trusts the sizes and times in an index only
// for files older than that, so a later time could hide an edit.
func keepingTime(source, index string, write func() error) error {
	info, err := os.Stat(source)
	if failed := write(); failed != nil || layer.Missing(err) {
		return failed
	}
	if err != nil {
		return err
	}
	return os.Chtimes(index, time.Time{}, info.ModTime())
}

// An indexEntry is laid out in gitformat-index(5).
type indexEntry struct {
	stat, id, name string
	flags, more    uint16
}

const (
	statSize, modeAt = 40, 24
	// In flags.
	nameBits, stageBits, hasMore = 0x0fff, 0x3000, 0x4000
	// In more.
	skipWorktree = 0x4000
)

// entries returns nil for an index that is empty, damaged, split or sparse.
func (x Index) entries() []indexEntry {
	if entries := x.parse(sha1.Size); entries != nil {
		return entries
	}
	return x.parse(sha256.Size)
}

func (x Index) parse(idSize int) (entries []indexEntry) {
	if len(x) < 12+idSize || string(x[:7]) != "DIRC\x00\x00\x00" || x[7] < 2 || x[7] > 4 {
		return nil
	}
	in, previous := &cursor{rest: string(x[12 : len(x)-idSize])}, ""
	for range binary.BigEndian.Uint32(x[8:]) {
		start := len(in.rest)
		entry := indexEntry{stat: in.take(statSize), id: in.take(idSize), flags: uint16(in.number(2))}
		if entry.flags&hasMore != 0 {
			entry.more = uint16(in.number(2))
		}
		if x[7] == 4 { // The name begins as the previous one does.
			entry.name = previous[:max(0, len(previous)-in.varint())] + in.text()
		} else {
			entry.name = in.text()
			in.take(-(start - len(in.rest)) & 7)
		}
		if in.short || len(entry.name) > nameBits || len(entry.name) != int(entry.flags&nameBits) {
			return nil
		}
		entries, previous = append(entries, entry), entry.name
	}
	for in.rest != "" { // Extensions in upper case are optional.
		signature := in.take(4)
		if in.take(in.number(4)); in.short || signature[0] < 'A' || signature[0] > 'Z' {
			return nil
		}
	}
	return entries
}

func encodeIndex(entries []indexEntry) []byte {
	data := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x03"), uint32(len(entries)))
	for _, entry := range entries {
		start := len(data)
		data = append(data, entry.stat+entry.id...)
		if entry.more == 0 {
			data = binary.BigEndian.AppendUint16(data, entry.flags&^hasMore)
		} else {
			data = binary.BigEndian.AppendUint32(data, uint32(entry.flags|hasMore)<<16|uint32(entry.more))
		}
		data = append(data, entry.name...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	hash := newHash(len(entries[0].id))
	hash.Write(data)
	return hash.Sum(data)
}

// A cursor reads on past the end of its text, and only notes that it was short.
type cursor struct {
	rest  string
	short bool
}

func (c *cursor) take(n int) (text string) {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = "", true
		return ""
	}
	text, c.rest = c.rest[:n], c.rest[n:]
	return text
}

func (c *cursor) number(size int) (n int) {
	for _, b := range []byte(c.take(size)) {
		n = n<<8 | int(b)
	}
	return n
}

// varint reads up to two bytes, which is enough for the length of a name.
func (c *cursor) varint() int {
	n := c.number(1)
	if n < 0x80 {
		return n
	}
	return (n&0x7f+1)<<7 | c.number(1)
}

func (c *cursor) text() string {
	defer c.take(1)
	return c.take(strings.IndexByte(c.rest, 0))
}
