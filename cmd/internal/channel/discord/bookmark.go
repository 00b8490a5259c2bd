package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/persistence"
)

// A snowflake is an id. Ids grow with time, across all channels.
type snowflake uint64

func (id *snowflake) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 64)
	*id = snowflake(n)
	return err
}

func (id snowflake) MarshalText() ([]byte, error) { return fmt.Append(nil, uint64(id)), nil }

func snowflakeAt(t time.Time) snowflake {
	const epoch = 1420070400000
	return snowflake(t.UnixMilli()-epoch) << 22
}

// A place is how far messages have been read, since Discord does not replay them.
type place struct {
	// Seen holds for all channels but those in Behind, which have a place of their own until they have been read.
	Seen   snowflake
	Behind map[string]snowflake
}

// A bookmark is the place, during one connection.
type bookmark struct {
	*service
	desk  *channel.Desk
	shelf persistence.Shelf[place]
	// began is just before the connection was made. What is later may still be on its way in any channel.
	began   snowflake
	readers sync.WaitGroup

	mu sync.Mutex
	place
	dirty bool
	lanes map[string]*lane
}

// saveEvery spaces out the writes for chatter that is not for the bot, and the tries at channels that have a gap.
const saveEvery = 10 * time.Second

// bookmark begins at the present, if this is the first connection ever. All listed channels are then behind.
func (s *service) bookmark(ctx context.Context, desk *channel.Desk) (*bookmark, error) {
	b := &bookmark{service: s, desk: desk, shelf: persistence.ShelfOf[place](s.Runtime.Store(), "discord"), began: snowflakeAt(time.Now()), lanes: map[string]*lane{}}
	groups, err := group.List(ctx, s.Runtime)
	if err == nil {
		b.place, _, err = b.shelf.Get(ctx, "place")
	}
	if err != nil {
		return nil, err
	}
	if b.Seen = cmp.Or(b.Seen, b.began); b.Behind == nil {
		b.Behind = map[string]snowflake{}
	}
	for _, g := range groups {
		for _, chat := range g.Chats {
			if id, ours := strings.CutPrefix(chat, name+":"); ours {
				b.fallBehind(id, b.Seen)
			}
		}
	}
	for id := range b.Behind {
		b.lane(id).gap = true
	}
	b.dirty = true
	return b, b.save(ctx)
}

func (b *bookmark) fallBehind(id string, after snowflake) {
	b.Behind[id], b.dirty = min(after, cmp.Or(b.Behind[id], after)), true
}

func (b *bookmark) save(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.dirty {
		return nil
	}
	err := actors.Ours(ctx, b.shelf).Put("place", b.place)
	b.dirty = err != nil
	return err
}

// follow takes what was missed and then what arrives. A place that lags only makes for repeats, which the desk knows.
func (b *bookmark) follow(ctx context.Context, arrived <-chan []byte) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer b.readers.Wait()
	defer stop()
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for b.catchUp(ctx); err == nil; {
		select {
		case raw := <-arrived:
			var m message
			if json.Unmarshal(raw, &m) == nil {
				err = b.arrive(ctx, m)
			}
		case <-ticker.C:
			b.catchUp(ctx)
			err = b.save(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}
