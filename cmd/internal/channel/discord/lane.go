package discord

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bwmarrin/discordgo"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

// A lane is one channel or thread, which is read in order and apart from the others. The bookmark's lock guards it.
// It is behind for as long as it has a gap or a reader.
type lane struct {
	id string
	// waiting has arrived through the gateway. A gap has not, and must be fetched.
	waiting     []message
	gap, reader bool
	// inherited says that a thread has taken on its channel's gap.
	inherited bool
}

const pageSize = 100

func (b *bookmark) lane(id string) *lane {
	if b.lanes[id] == nil {
		b.lanes[id] = &lane{id: id}
	}
	return b.lanes[id]
}

func (b *bookmark) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *bookmark) arrive(ctx context.Context, m message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lane(m.ChannelID)
	if len(l.waiting) == backlog {
		return errBacklog
	}
	b.fallBehind(l.id, m.ID-1)
	l.waiting, b.Seen = append(l.waiting, m), max(b.Seen, m.ID)
	b.open(ctx, l)
	return nil
}

func (b *bookmark) catchUp(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id := range b.Behind {
		b.open(ctx, b.lane(id))
	}
}

// open gives a lane a reader, unless it has one. The caller holds the lock.
func (b *bookmark) open(ctx context.Context, l *lane) {
	if l.reader {
		return
	}
	l.reader = true
	b.readers.Add(1)
	b.desk.Spawn(func() {
		defer b.readers.Done()
		b.read(ctx, l)
	})
}

// read tries once to close the lane's gap, and then takes what has arrived. A history that Discord will not show is given up.
func (b *bookmark) read(ctx context.Context, l *lane) {
	in, err := b.lookUp(ctx, l.id)
	var gap bool
	b.locked(func() {
		if err == nil && in.IsThread() {
			b.inherit(l, in.ParentID)
		}
		gap = l.gap
	})
	if gap {
		if err == nil {
			err = b.fetch(ctx, l, in)
		}
		if channel.Refused(err) {
			b.Tell("cannot fetch what was written in %s:%s meanwhile, which needs Read Message History: %v", name, l.id, err)
		}
		b.locked(func() { l.gap = passing(err) })
	}
	for m, ok := b.next(l); ok && ctx.Err() == nil; m, ok = b.next(l) {
		err := b.take(ctx, b.desk, m)
		b.locked(func() {
			if l.gap = l.gap || passing(err); !l.gap {
				b.Behind[l.id], b.dirty = max(b.Behind[l.id], m.ID), true
			}
		})
	}
}

// passing reports whether there was a failure that another try may cure.
func passing(err error) bool { return err != nil && !channel.Refused(err) }

// next returns the oldest message that waits. If there is none, the reader must end.
func (b *bookmark) next(l *lane) (m message, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(l.waiting) > 0 {
		m, l.waiting = l.waiting[0], l.waiting[1:]
		return m, true
	}
	if l.reader, l.waiting = false, nil; !l.gap {
		delete(b.Behind, l.id)
		b.dirty = true
	}
	return m, false
}

// inherit gives a thread its channel's gap, once. The caller holds the lock.
func (b *bookmark) inherit(thread *lane, parent string) {
	if !thread.inherited && b.lane(parent).gap {
		thread.inherited, thread.gap = true, true
		b.fallBehind(thread.id, b.Behind[parent])
	}
}

func (b *bookmark) fetch(ctx context.Context, l *lane, in *discordgo.Channel) error {
	var after snowflake
	b.locked(func() { after = b.Behind[l.id] })
	err := b.fetches.Wait(ctx)
	if err == nil && in.GuildID != "" && !in.IsThread() {
		err = b.findThreads(ctx, in, after)
	}
	if err != nil || in.Type == discordgo.ChannelTypeGuildForum { // it has only threads
		return err
	}
	for {
		page, err := get[[]message](ctx, b.service, fmt.Sprintf("%s?limit=%d&after=%d", discordgo.EndpointChannelMessages(l.id), pageSize, after))
		if err != nil {
			return err
		}
		slices.SortFunc(page, func(x, y message) int { return cmp.Compare(x.ID, y.ID) })
		for _, m := range page {
			if err := b.take(ctx, b.desk, m); err != nil {
				return err
			}
			after = m.ID
			b.locked(func() {
				b.Behind[l.id], b.Seen, b.dirty = m.ID, max(b.Seen, min(m.ID, b.began)), true
				l.waiting = slices.DeleteFunc(l.waiting, func(live message) bool { return live.ID == m.ID })
			})
		}
		if len(page) < pageSize {
			return nil
		}
		if err := b.save(ctx); err != nil {
			return err
		}
	}
}

// findThreads has a channel's threads read, if they have been written in since its place.
func (b *bookmark) findThreads(ctx context.Context, parent *discordgo.Channel, after snowflake) error {
	type thread struct {
		ID     string
		Parent string    `json:"parent_id"`
		Last   snowflake `json:"last_message_id"`
	}
	active, err := get[struct{ Threads []thread }](ctx, b.service, discordgo.EndpointGuildActiveThreads(parent.GuildID))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range active.Threads {
		if t.Parent == parent.ID && t.Last > after {
			b.inherit(b.lane(t.ID), parent.ID)
			b.open(ctx, b.lane(t.ID))
		}
	}
	return err
}
