package actors

import (
	"cmp"
	"context"

	"github.com/aetheel/aetheel/persistence"
)

// Announce shows the user p.Text as a [Message] from Aetheel itself, with no model call. The conversation is found or
// made as by [Runtime.Send]. It is safe to repeat: the same text is not added twice in a row.
func (r *Runtime) Announce(ctx context.Context, p Prompt) error {
	if err := p.check(); err != nil {
		return &UsageError{err}
	}
	record, err := r.create(ctx, persistence.Conversation{Name: p.Conversation, Origin: cmp.Or(p.Origin, "api"), Address: p.Address, Title: p.Text})
	if err == nil {
		_, err = r.dispatch(ctx, record, order{Notice: notice(p.Text)})
	}
	return err
}

type notice string

func (n notice) give(c *conversation) error {
	return c.commit(func() {
		if c.notice != n {
			c.add(c.lead, Message{leadID, "aetheel", string(n)})
		}
	})
}
