package actors

import (
	"context"
	"slices"

	"github.com/aetheel/aetheel/persistence"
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
	name, err := r.latestOf(ctx, persistence.Selection{ByPeople: true}, preferred...)
	if name != "" || err != nil {
		return name, err
	}
	return r.latestOf(ctx, persistence.Selection{}, preferred...)
}

// latestOf looks among those of this project's that match. The preferred states go first, in order.
func (r *Runtime) latestOf(ctx context.Context, pick persistence.Selection, preferred ...string) (string, error) {
	pick.Project, pick.Open = r.cfg.Project, true
	open, err := r.Select(ctx, pick)
	if err != nil {
		return "", err
	}
	for _, state := range preferred {
		if i := slices.IndexFunc(open, func(c ConversationInfo) bool { return c.State == state }); i >= 0 {
			return open[i].Name, nil
		}
	}
	pick.Open, pick.Limit = false, 1
	last, err := r.Select(ctx, pick)
	if len(last) == 0 {
		return "", err
	}
	return last[0].Name, err
}
