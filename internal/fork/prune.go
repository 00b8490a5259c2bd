package fork

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/aetheel/aetheel/internal/fork/book"
)

// Prune removes, from every project, the kept forks and the undo records that are older than age, and returns how many
// of each. It spares the forks that needed names. With dry, it only counts.
func (s *Store) Prune(ctx context.Context, age time.Duration, needed func(id string) bool, dry bool) (forks, undos int, err error) {
	remove := func(dir string, count *int) error {
		if *count++; dry {
			return nil
		}
		return s.discard(dir)
	}
	err = errors.Join(
		each(ctx, filepath.Join(s.home, "forks"), func(_ context.Context, dir string) error {
			if id := filepath.Base(dir); checkID(id) != nil || needed(id) || !olderThan(filepath.Join(dir, recordName+".log"), age) {
				return nil
			}
			err := ifClosed(dir, func() error {
				records, err := book.Load[record](filepath.Join(dir, recordName), "")
				if err != nil {
					return err
				}
				if stored, ok := records.Get(recordName); !ok || stored.Status == Live {
					return nil
				}
				return remove(dir, &forks)
			})
			if errors.Is(err, ErrInUse) {
				return nil
			}
			return err
		}),
		each(ctx, filepath.Join(s.home, "projects"), func(ctx context.Context, project string) error {
			return oldRequests(ctx, project, age, func(request string) error { return remove(request, &undos) })
		}),
	)
	if !dry {
		err = errors.Join(err, s.emptyTrash(ctx))
	}
	return forks, undos, errors.Join(err, ctx.Err())
}
