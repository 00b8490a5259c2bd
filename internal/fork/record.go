package fork

import (
	"context"
	"errors"
	"os"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/book"
	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A record describes a fork on disk. A folder without one is a fork that was never finished.
type record struct {
	Project  string          `json:"project"`
	Agent    string          `json:"agent"`
	Strategy config.Strategy `json:"strategy"`
	Status   string          `json:"status"`
	// Ancestors are ids, nearest first.
	Ancestors []string `json:"ancestors,omitempty"`
	Began     int64    `json:"began"`
	Branch    string   `json:"branch,omitempty"`
	// Committed says that Branch has a commit of this fork's.
	Committed bool `json:"committed,omitempty"`
	// Packed are the stems of the fork's own files that a command removed as it made others with the same stem.
	Packed []string `json:"packed,omitempty"`
	// Commanded is when the last command began, in Unix nanoseconds.
	Commanded int64 `json:"commanded,omitempty"`
	// CopyPrefix leads from the top of the fork's plain copy to the project, while a command runs there.
	CopyPrefix string   `json:"copy_prefix,omitempty"`
	Unresolved []string `json:"unresolved,omitempty"`
	// Unsettled says that the layer may hold changes that have no base yet, so it must not be merged as it is.
	Unsettled bool `json:"unsettled,omitempty"`
	// Recalls says that its agent may know versions of files from before the fork, of which it has no note.
	Recalls bool `json:"recalls,omitempty"`
	// Replaces names a fork whose changes this one has all taken over, and which a crash may have left.
	Replaces string `json:"replaces,omitempty"`
	// Landed are the files of the last merge into a parent, to report again if a crash swallowed the result.
	Landed []string `json:"landed,omitempty"`
}

const recordName = "fork"

// start finds the fork on disk, or makes it.
func (f *Fork) start(ctx context.Context, spec actors.ForkSpec) error {
	found := exists(f.path()) || exists(f.idlePath())
	if found {
		if err := f.own(); err != nil {
			return err
		}
		err := f.locked(func() error { return inOrder(func() error { return f.resume(ctx) }, f.dropReplaced) })
		if err == nil {
			f.compact()
		}
		if f.begin(); err == nil && f.record.Status != Live {
			f.record.Status = Live
			err = f.save()
		}
		if !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if spec.Written {
		return errors.New("its files have gone missing from " + f.path())
	}
	if found {
		if err := f.store.discard(f.path("layer")); err != nil {
			return err
		}
	}
	return f.create(ctx, spec)
}

// load reads the fork from disk.
func (f *Fork) load() (err error) {
	if f.records, err = book.Load[record](f.path(recordName), ""); err != nil {
		return err
	}
	stored, ok := f.records.Get(recordName)
	if !ok {
		return ErrNotFound
	}
	if stored.Project != f.project.dir {
		return errOtherProject
	}
	f.record, f.layered, f.copied = stored, exists(f.path("layer", "upper")), exists(f.path("layer", "snapshot"))
	if f.layered { // Otherwise no command has looked at anything, and what tools showed is in seen.
		f.began.Store(stored.Began)
	} else {
		f.replay, f.record.Unsettled = stored.Landed, false
	}
	if !f.readOnly {
		if f.seen, err = book.Load[sight](f.path("seen"), f.store.pool()); err != nil {
			return err
		}
	}
	f.bases, err = book.Load[base](f.path("layer", "bases"), f.store.pool())
	if err == nil && !f.layered && len(f.bases.Names()) > 0 {
		err = errors.New("its files have gone missing from " + f.path("layer"))
	}
	return err
}

// resume loads a fork that this process owns, and repairs what a crash cut off.
func (f *Fork) resume(ctx context.Context) error {
	if err := f.load(); err != nil || !f.layered {
		return err
	}
	if err := f.target().Recover(ctx); err != nil {
		return err
	}
	return inOrder(f.rescueCopy, f.settle)
}

// compact keeps the books that outlast merges from growing with the fork's age. If it fails, as on a full disk, they
// are only longer than they need be.
func (f *Fork) compact() {
	_ = f.records.Compact(nil)
	_ = f.seen.Compact(func(s *sight) *book.Stored { return &s.Stored })
}

// write puts the record in its file, but does not wait for the disk.
func (f *Fork) write() error {
	if err := f.own(); err != nil {
		return err
	}
	f.record.Began = f.begin().UnixNano()
	f.records.Set(recordName, f.record)
	return f.records.Flush(f.unsynced)
}

func (f *Fork) save() error {
	if err := f.write(); err != nil {
		return err
	}
	return f.unsynced.Sync()
}

// raise gives the fork a layer of its own, if it has none.
func (f *Fork) raise() error {
	if f.layered {
		return nil
	}
	f.record.Landed, f.record.Packed, f.replay = nil, nil, nil
	return inOrder(f.write, f.makeLayer)
}

func (f *Fork) makeLayer() error {
	err := f.own()
	if err == nil {
		err = f.unsynced.MkdirAll(f.path("layer", "upper"))
	}
	f.layered = err == nil
	return err
}

// emptied notes that the layer has been moved away.
func (f *Fork) emptied() {
	clear(f.spared)
	f.layered, f.copied, f.bases = false, false, book.New[base](f.path("layer", "bases"), f.store.pool())
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !layer.Missing(err)
}
