package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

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
	// Seen holds for all channels but those in Behind, which have a place of their own until they have been fetched.
	Seen   snowflake
	Behind map[string]snowflake
}

type bookmark struct {
	*service
	desk  *channel.Desk
	shelf persistence.Shelf[place]
	place
	dirty bool
	// began is just before the connection was made. What is later may still be on its way in any channel.
	began snowflake
}

const (
	pageSize = 100
	// saveEvery spaces out the writes for chatter that is not for the bot, and the tries at channels that are behind.
	saveEvery = 10 * time.Second
	// maxFetch bounds how long one channel's history can keep the others waiting.
	maxFetch = 10 * time.Second
)

// bookmark begins at the present, if this is the first connection ever. All listed channels are then behind.
func (s *service) bookmark(ctx context.Context, desk *channel.Desk) (*bookmark, error) {
	b := &bookmark{service: s, desk: desk, shelf: persistence.ShelfOf[place](s.Runtime.Store(), "discord"), began: snowflakeAt(time.Now())}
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
	b.dirty = true
	return b, b.save(ctx)
}

func (b *bookmark) fallBehind(id string, after snowflake) {
	b.Behind[id], b.dirty = min(after, cmp.Or(b.Behind[id], after)), true
}

func (b *bookmark) save(ctx context.Context) error {
	if !b.dirty {
		return nil
	}
	err := actors.Ours(ctx, b.shelf).Put("place", b.place)
	b.dirty = err != nil
	return err
}

// follow takes what was missed and then what arrives. A place that lags only makes for repeats, which the desk knows.
func (b *bookmark) follow(ctx context.Context, arrived <-chan []byte) error {
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for b.catchUp(ctx); ; {
		select {
		case raw := <-arrived:
			var m message
			if json.Unmarshal(raw, &m) != nil {
				continue
			}
			if err := b.take(ctx, b.desk, m); err != nil && !channel.Refused(err) {
				b.fallBehind(m.ChannelID, m.ID-1)
			}
			b.Seen, b.dirty = max(b.Seen, m.ID), true
		case <-ticker.C:
			b.catchUp(ctx)
			if err := b.save(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// catchUp tries each channel that is behind once. One that Discord will not show is given up.
func (b *bookmark) catchUp(ctx context.Context) {
	for tried := map[string]bool{}; ctx.Err() == nil; {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(b.Behind)), func(id string) bool { return tried[id] })
		if len(ids) == 0 {
			return
		}
		for _, id := range ids {
			err := b.fetch(ctx, id)
			if tried[id] = true; err == nil || channel.Refused(err) {
				delete(b.Behind, id)
				b.dirty = true
			}
			if channel.Refused(err) {
				b.Tell("cannot fetch what was written in %s:%s meanwhile, which needs Read Message History: %v", name, id, err)
			}
		}
	}
}

func (b *bookmark) fetch(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, maxFetch)
	defer cancel()
	in, err := b.lookUp(ctx, id)
	if err == nil && in.GuildID != "" && !in.IsThread() {
		err = b.findThreads(ctx, in)
	}
	if err != nil || in.Type == discordgo.ChannelTypeGuildForum { // it has only threads
		return err
	}
	for {
		page, err := get[[]message](ctx, b.service, fmt.Sprintf("%s?limit=%d&after=%d", discordgo.EndpointChannelMessages(id), pageSize, b.Behind[id]))
		if err != nil {
			return err
		}
		slices.SortFunc(page, func(x, y message) int { return cmp.Compare(x.ID, y.ID) })
		for _, m := range page {
			if err := b.take(ctx, b.desk, m); err != nil {
				return err
			}
			b.Behind[id], b.Seen, b.dirty = m.ID, max(b.Seen, min(m.ID, b.began)), true
		}
		if len(page) < pageSize {
			return nil
		}
		if err := b.save(ctx); err != nil {
			return err
		}
	}
}

// findThreads marks a channel's threads as behind, if they have been written in since its place.
func (b *bookmark) findThreads(ctx context.Context, parent *discordgo.Channel) error {
	active, err := b.rest.GuildThreadsActive(parent.GuildID, discordgo.WithContext(ctx))
	if err != nil {
		return b.failure(err)
	}
	for _, thread := range active.Threads {
		if last, _ := strconv.ParseUint(thread.LastMessageID, 10, 64); thread.ParentID == parent.ID && snowflake(last) > b.Behind[parent.ID] {
			b.fallBehind(thread.ID, b.Behind[parent.ID])
		}
	}
	return nil
}
