package actors

import (
	"context"
	"slices"

	"github.com/aetheel/aetheel/persistence"
)

// The origins of conversations that no person has begun.
const (
	OriginSchedule = "cron"
	OriginWebhook  = "webhook"
)

// Latest names this project's latest conversation, and is empty if there is none. One that a schedule or a webhook
// began counts only if there is no other.
func (r *Runtime) Latest(ctx context.Context) (string, error) { return r.latestName(ctx) }

// latest finds the conversation of that name or, without one, this project's latest.
func (r *Runtime) latest(ctx context.Context, name string, preferred ...string) (_ persistence.Conversation, err error) {
	if name == "" {
		if name, err = r.latestName(ctx, preferred...); err != nil {
			return persistence.Conversation{}, err
		}
	}
	if name == "" {
		return persistence.Conversation{}, Misuse("%w in %s", persistence.ErrNotFound, r.cfg.Project)
	}
	return r.find(ctx, name)
}

func (r *Runtime) latestName(ctx context.Context, preferred ...string) (string, error) {
	name, err := r.latestExcept(ctx, []string{OriginSchedule, OriginWebhook}, preferred)
	if name != "" || err != nil {
		return name, err
	}
	return r.latestExcept(ctx, nil, preferred)
}

// latestExcept passes over some origins. The preferred states go first, in order.
func (r *Runtime) latestExcept(ctx context.Context, origins, preferred []string) (string, error) {
	open, err := r.Select(ctx, persistence.Selection{Project: r.cfg.Project, ExceptOrigins: origins, Open: true})
	if err != nil {
		return "", err
	}
	for _, state := range preferred {
		if i := slices.IndexFunc(open, func(c ConversationInfo) bool { return c.State == state }); i >= 0 {
			return open[i].Name, nil
		}
	}
	last, err := r.Select(ctx, persistence.Selection{Project: r.cfg.Project, ExceptOrigins: origins, Limit: 1})
	if len(last) == 0 {
		return "", err
	}
	return last[0].Name, err
}
