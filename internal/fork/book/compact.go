package book

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// slack is how many outdated lines even the smallest book may have.
const slack = 64

// Compact rewrites a book of which most is outdated. stored finds the version in a note, and is nil if notes have none.
// One rename replaces the book, so a crash leaves it whole. Versions that were fetched before can no longer be read.
func (b *Book[Note]) Compact(stored func(*Note) *Stored) error {
	if b.lines <= 2*len(b.notes)+slack {
		return nil
	}
	// Two names for the pack take turns, so what a crash leaves is replaced the next time.
	pack, second := strings.CutSuffix(b.pack, "2")
	if !second {
		pack += "2"
	}
	next := New[Note]("", b.pool)
	next.log, next.pack, next.pending = b.log+".new", pack, []line[Note]{{Pack: filepath.Base(pack)}}
	if err := removePack(next.pack); err != nil {
		return err
	}
	for name, note := range b.notes {
		if stored != nil {
			// Content that was lost stays lost, and is noticed when it is read.
			moved, err := next.Store(b.Fetch(*stored(&note)))
			if err != nil && !errors.Is(err, layer.ErrChanged) {
				return err
			}
			*stored(&note) = moved
		}
		next.Set(name, note)
	}
	unsynced := layer.Unsynced{}
	if err := errors.Join(next.Flush(unsynced), unsynced.Sync()); err != nil {
		return err
	}
	if err := unsynced.Rename(next.log, b.log); err != nil {
		return err
	}
	old := b.pack
	next.log = b.log
	*b = *next
	if err := unsynced.Sync(); err != nil {
		return err
	}
	return removePack(old)
}

func removePack(pack string) error {
	return errors.Join(os.RemoveAll(pack), os.RemoveAll(pack+apartSuffix))
}
