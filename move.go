package aetheel

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/claude"
	"github.com/aetheel/aetheel/internal/folder"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/persistence"
)

// Adopt gives this project the conversations, forks, undo records, schedules and groups of the one whose folder was
// old. Trust is not among them. [Start] does this by itself for a folder that was provably renamed.
func (rt *Runtime) Adopt(ctx context.Context, old string) error {
	cfg := rt.Config()
	old, err := filepath.Abs(old)
	if err != nil {
		return err
	}
	if cfg.Walled() {
		return actors.Misuse("only the owner can move a project")
	}
	if err := cfg.CheckProject(); err != nil {
		return &actors.UsageError{Err: err}
	}
	if old == cfg.Project {
		return actors.Misuse("%s is this project: run in the folder's new place, and name the old one", old)
	}
	work := rt.wiring.work
	if holds, err := work.holds(ctx, old); err != nil {
		return err
	} else if !holds {
		return actors.Misuse("nothing is kept for %s, or its work has been moved already: aetheel conversations --all shows where each conversation is", old)
	}
	return rt.wiring.folders.Adopt(ctx, old, cfg.Project)
}

// followPatience bounds a move, and the wait for another process's. One that is cut short goes on at the next start.
const followPatience = 5 * time.Minute

// enter follows a rename of the project's folder. If that fails, work goes on without what the old path has.
func (w *wiring) enter(project string) {
	ctx, cancel := context.WithTimeout(context.Background(), followPatience)
	defer cancel()
	if err := w.folders.Enter(ctx, project); err != nil {
		w.log.Warn("follow the project's folder", "error", err)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unfollowed = append(w.unfollowed, fmt.Errorf("follow the project's folder: %w", err))
	}
}

// projectWork is everything that a home keeps under a project's path, but for trust and caches.
type projectWork struct {
	cfg   *config.Config
	store *persistence.Store
	forks *fork.Store
}

// Idle implements [folder.Work]. It notices the processes whose file locks cannot be seen, such as other machines'.
func (p projectWork) Idle(ctx context.Context, project string) error {
	open, err := p.store.Conversations(ctx, persistence.Selection{Project: project, Open: true})
	if err != nil {
		return err
	}
	var ids []int64
	for _, c := range open {
		ids = append(ids, c.ID)
	}
	running, err := p.store.Owned(ids...)
	if len(running) > 0 {
		return folder.ErrInUse
	}
	return err
}

// Move implements [folder.Work]. Sessions are found by way of their conversations, so they go before those.
func (p projectWork) Move(ctx context.Context, from, to string) error {
	conversations, err := p.store.Conversations(ctx, persistence.Selection{Project: from})
	if err != nil {
		return err
	}
	if err := p.forks.Move(ctx, from, to); err != nil {
		return err
	}
	if err := claude.Move(p.cfg, conversations, to); err != nil {
		return err
	}
	if err := p.store.MoveProject(ctx, from, to); err != nil {
		return err
	}
	return p.eachShelved(ctx, from, func(shelf persistence.Shelf[fields], name string, record fields) error {
		record["project"], _ = json.Marshal(to) // a string
		_, err := shelf.Replace(name, record)
		return err
	})
}

func (p projectWork) holds(ctx context.Context, project string) (bool, error) {
	conversations, err := p.store.Conversations(ctx, persistence.Selection{Project: project, Limit: 1})
	if err != nil {
		return false, err
	}
	holds := len(conversations) > 0 || p.forks.Holds(project)
	err = p.eachShelved(ctx, project, func(persistence.Shelf[fields], string, fields) error {
		holds = true
		return nil
	})
	return holds, err
}

// fields are a shelved record, whose type belongs to the program above.
type fields map[string]json.RawMessage

// eachShelved visits the schedules and groups that work in a project.
func (p projectWork) eachShelved(ctx context.Context, project string, visit func(persistence.Shelf[fields], string, fields) error) error {
	for _, kind := range []string{"schedules", "groups", "removed-groups"} {
		shelf := persistence.ShelfOf[fields](p.store, kind)
		records, err := shelf.All(ctx)
		if err != nil {
			return err
		}
		for name, record := range records {
			var own string
			if json.Unmarshal(record["project"], &own) != nil || own != project {
				continue
			}
			if err := visit(shelf, name, record); err != nil {
				return err
			}
		}
	}
	return nil
}
