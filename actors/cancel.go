package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aetheel/aetheel/persistence"
)

// letterPoll is how often an owner looks for letters from other processes.
const letterPoll = 200 * time.Millisecond

// conversationOf returns the id of the conversation that a task's id belongs to.
func conversationOf(task string) (id int64, ok bool) {
	var n int
	_, err := fmt.Sscanf(task, "t%d-%d", &id, &n)
	return id, err == nil && task == fmt.Sprintf("t%d-%d", id, n)
}

// locate finds the conversation of a task or of that name or, if id is empty, this project's latest.
func (r *Runtime) locate(ctx context.Context, id string, preferred ...string) (record persistence.Conversation, task string, err error) {
	conversation, isTask := conversationOf(id)
	if !isTask {
		record, err = r.latest(ctx, id, preferred...)
		return record, "", err
	}
	if record, err = r.store.Get(ctx, conversation); errors.Is(err, persistence.ErrNotFound) {
		err = Misuse("there is no task %s", id)
	}
	return record, id, err
}

// Cancel ends a task and all below it, or all of a conversation's work, whichever process is running it. With an
// empty id it means this project's latest conversation that has work. Once it returns, no model call starts in what
// was cancelled. It returns the id or name of that, which is empty if there was nothing to cancel.
func (r *Runtime) Cancel(ctx context.Context, id string) (cancelled string, err error) {
	record, task, err := r.locate(ctx, id, Running, Stopped)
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
	return cmp.Or(task, record.Name), r.cancel(ctx, record, task)
}

// Withdraw cancels one request, and leaves the conversation's others running.
func (r *Runtime) Withdraw(ctx context.Context, ticket Ticket) error {
	record, err := r.find(ctx, ticket.Conversation)
	if err != nil {
		return err
	}
	return r.cancel(ctx, record, strconv.FormatInt(ticket.Request, 10))
}

// cancel ends target: a task's id, a request's number or, if empty, everything. If another process owns the
// conversation, it is asked by letter.
func (r *Runtime) cancel(ctx context.Context, record persistence.Conversation, target string) error {
	for {
		err := r.with(ctx, record, func(c *conversation) error { return c.cancelAndWait(ctx, target) })
		if !errors.Is(err, persistence.ErrBusy) {
			return err
		}
		if delivered, err := r.post(ctx, record.ID, target); delivered || err != nil {
			return err
		}
	}
}

// post leaves a letter, and waits until the owner has acted on it or has gone.
func (r *Runtime) post(ctx context.Context, conversation int64, body string) (delivered bool, err error) {
	id, err := r.store.Post(conversation, body)
	ctx, stop := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("the process that is running it does not respond"))
	defer stop()
	for err == nil {
		time.Sleep(letterPoll / 4)
		var letters []persistence.Letter
		if letters, err = r.store.Letters(ctx); err != nil {
			return false, errors.Join(context.Cause(ctx), err)
		}
		if !slices.ContainsFunc(letters, func(l persistence.Letter) bool { return l.ID == id }) {
			return true, nil
		}
		if owned, err := r.store.Owned(conversation); !owned[conversation] {
			return false, err
		}
	}
	return false, err
}

// readLetters acts on what other processes ask of this one's conversations, for as long as it has any in memory.
func (r *Runtime) readLetters() {
	ticker := time.NewTicker(letterPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.ctx.Done():
			return
		}
		r.mu.Lock()
		busy := len(r.residents) > 0
		r.polling = busy
		r.mu.Unlock()
		if !busy {
			return
		}
		letters, _ := r.store.Letters(r.ctx) // the next tick tries again
		for _, letter := range letters {
			if res := r.resident(letter.Conversation); res != nil && res.c.commit(func() { res.c.cancelTarget(letter.Body) }) == nil {
				_ = r.store.Discard(letter.ID)
			}
		}
		_ = r.shareSpending(r.ctx)
	}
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
