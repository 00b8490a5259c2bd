package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aetheel/aetheel/persistence"
)

// ConversationOf returns the ID of the conversation that a task or a fork is named for, or 0.
func ConversationOf(name string) (id int64) {
	if _, err := fmt.Sscanf(name, "t%d-", &id); err != nil {
		return 0
	}
	return id
}

func isTask(name string) bool {
	var conversation, n uint64
	_, err := fmt.Sscanf(name, "t%d-%d", &conversation, &n)
	return err == nil && name == fmt.Sprintf("t%d-%d", conversation, n)
}

// locate finds the conversation of a task or of that name or, if id is empty, this project's latest.
func (r *Runtime) locate(ctx context.Context, id string, preferred ...string) (record persistence.Conversation, task string, err error) {
	if !isTask(id) {
		record, err = r.latest(ctx, id, preferred...)
		return record, "", err
	}
	if record, err = r.store.Get(ctx, ConversationOf(id)); errors.Is(err, persistence.ErrNotFound) || err == nil && !r.sees(record) {
		err = Misuse("there is no task %s", id)
	}
	return record, id, r.closedOr(err)
}

// Cancel ends a task and all below it, or all of a conversation's work, whichever process is running it. With an
// empty id it means this project's latest conversation that has work. Once it returns, no model call starts in what
// was cancelled. It returns the id or name of that, which is empty if there was nothing to cancel.
func (r *Runtime) Cancel(ctx context.Context, id string) (cancelled string, err error) {
	record, task, err := r.locate(ctx, id, Running, Stopped)
	if err == nil && id == "" && !record.Open() { // no person's conversation has work, but a scheduled one may
		var name string
		if name, err = r.latestOf(ctx, persistence.Selection{}, Running, Stopped); err == nil {
			record, err = r.latest(ctx, name)
		}
	}
	if err != nil {
		return "", err
	}
	if task != "" {
		if snapshot, err := r.Inspect(ctx, task); err != nil || !snapshot.Tasks[0].Live() {
			return "", err
		}
	}
	if !record.Open() {
		return "", nil
	}
	_, err = r.dispatch(ctx, record, order{Cancel: &task})
	return cmp.Or(task, record.Name), err
}

// Withdraw cancels one request, and leaves the conversation's others running.
func (r *Runtime) Withdraw(ctx context.Context, ticket Ticket) error {
	record, err := r.find(ctx, ticket.Conversation)
	if err == nil {
		_, err = r.dispatch(ctx, record, order{Cancel: new(strconv.FormatInt(ticket.Request, 10))})
	}
	return err
}

func (c *conversation) cancelAndWait(ctx context.Context, target string) error {
	var over func() bool
	if err := c.commit(func() { over = c.cancelTarget(target) }); err != nil {
		return err
	}
	if err := c.await(ctx, over); err != nil {
		return err
	}
	return c.commit(func() {})
}

// cancelTarget returns a test for whether what it cancelled has ended.
func (c *conversation) cancelTarget(target string) (over func() bool) {
	if t := c.tasks[target]; t != nil {
		c.cancel(t, "cancelled by the user")
		return func() bool { return t.ended != nil }
	}
	chosen := func(r *request) bool { return target == "" || target == strconv.FormatInt(r.id, 10) }
	for _, r := range c.open {
		if chosen(r) && !r.cancelled {
			c.withdraw(r)
		}
	}
	return func() bool {
		return !slices.ContainsFunc(c.open, func(r *request) bool { return chosen(r) && r.cancelled })
	}
}
