package telegram

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-telegram/bot"

	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/persistence"
)

// A pool gives agents bots of their own. A bot's name is the same in every chat and slow to change, so an agent keeps
// its bot for as long as it exists.
type pool struct {
	*channel.Channel
	bots []*account
	// agents holds each bot's agent, by the bot's id.
	agents persistence.Shelf[string]

	assigning sync.Mutex
	shunned   channel.Pauses // by bot, or by bot and chat
}

func newPool(c *channel.Channel, bots []*account) *pool {
	return &pool{Channel: c, bots: bots, agents: persistence.ShelfOf[string](c.Runtime.Store(), "telegram-bots")}
}

func (a *account) key() string { return fmt.Sprint(a.me.ID) }

func (p *pool) has(id int64) bool {
	return slices.ContainsFunc(p.bots, func(a *account) bool { return a.me.ID == id })
}

// botFor returns nil if the main bot has to speak for the agent.
func (p *pool) botFor(ctx context.Context, agent, chat string) *account {
	if agent == "" || len(p.bots) == 0 {
		return nil
	}
	own, _ := p.find(ctx, agent)
	if own == nil && p.assigning.TryLock() { // no chat waits for another's call to Telegram
		own = p.assign(ctx, agent)
		p.assigning.Unlock()
	}
	if own == nil || p.shunned.Has(own.key()+chat) {
		return nil
	}
	return own
}

// find returns no map if the store cannot be read.
func (p *pool) find(ctx context.Context, agent string) (*account, map[string]string) {
	agents, err := p.agents.All(ctx)
	if err != nil {
		return nil, nil
	}
	if i := slices.IndexFunc(p.bots, func(a *account) bool { return agents[a.key()] == agent }); i >= 0 {
		return p.bots[i], agents
	}
	return nil, agents
}

// assign serves only the owner's agents: the name of a group's own would show in every other group.
func (p *pool) assign(ctx context.Context, agent string) *account {
	library := p.Runtime.Config().Library()
	exists := func(agent string) bool { _, err := library.Find(agent); return agent != "" && err == nil }
	own, agents := p.find(ctx, agent)
	if own != nil || agents == nil || !exists(agent) {
		return own
	}
	for _, a := range p.bots {
		if exists(agents[a.key()]) || p.shunned.Has(a.key()) {
			continue
		}
		_, err := a.SetMyName(ctx, &bot.SetMyNameParams{Name: agent})
		if err = a.failure(err); err == nil {
			err = p.agents.Put(a.key(), agent)
		}
		if err == nil {
			return a
		}
		p.shunned.Add(a.key(), channel.RetryAfter(err))
		p.Runtime.Logger().Warn("a bot could not be named", "bot", a.me.Username, "error", err)
	}
	return nil
}

func (p *pool) absent(a *account, chat string) {
	p.shunned.Add(a.key()+chat, 0)
	p.Tell("@%s cannot post in %s, so the main bot speaks for it; add it to that chat", a.me.Username, chat)
}
