package aetheel

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/claude"
	"github.com/aetheel/aetheel/persistence"
)

// Pruned counts what [Runtime.Prune] has removed.
type Pruned struct {
	Conversations int `json:"conversations"`
	Forks         int `json:"forks"`
	Undos         int `json:"undo_records"`
}

// Prune removes for good, from every project, what has not changed for longer than age: conversations, kept forks and
// undo records. It spares unfinished work, undelivered replies, the sources of the branches that stay and the record
// of usage. With dry, it only counts.
func (rt *Runtime) Prune(ctx context.Context, age time.Duration, dry bool) (n Pruned, err error) {
	if rt.Config().Walled() {
		return n, actors.Misuse("only the owner can prune")
	}
	store := rt.Store()
	all, err := store.Conversations(ctx, persistence.Selection{})
	if err != nil {
		return n, err
	}
	slices.SortFunc(all, func(a, b persistence.Conversation) int { return cmp.Compare(b.ID, a.ID) }) // a branch before its source
	var open []int64
	sources := map[string]bool{}
	for _, c := range all {
		if c.Open() {
			open = append(open, c.ID)
		}
		gone := !c.Open() && time.Since(c.Updated) > age && (c.Address == "" || c.Delivered >= c.Head) && !sources[c.Name]
		if gone && !dry {
			if gone, err = store.Erase(c); gone {
				err = claude.Forget(context.WithoutCancel(ctx), rt.Config(), c) // no later run would know of it
			}
			if err != nil || ctx.Err() != nil {
				return n, errors.Join(err, ctx.Err())
			}
		}
		if gone {
			n.Conversations++
			continue
		}
		source, err := rt.Source(ctx, c)
		if err != nil {
			return n, err
		}
		sources[source] = true
	}
	needed := func(fork string) bool { return slices.Contains(open, actors.ConversationOf(fork)) }
	if n.Forks, n.Undos, err = rt.forks.Prune(ctx, age, needed, dry); err != nil || dry || n.Conversations == 0 {
		return n, err
	}
	running, err := store.Owned(open...)
	if err == nil && len(running) == 0 {
		err = store.Shrink(ctx)
	}
	return n, err
}
