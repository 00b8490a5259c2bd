package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// An order is something that only a conversation's owner can do. It has one of its fields set. Whoever is handed one
// obeys it if they can own the conversation, and otherwise passes it on: to a node of the cluster, or in a letter
// to another process. Obeying it twice does no harm, so it is simply given again if its owner dies.
type order struct {
	Send   *Prompt   `json:",omitempty"`
	Spawn  *spawning `json:",omitempty"`
	Resume *Choices  `json:",omitempty"`
	// Cancel is a task's id, a request's number or, if empty, everything.
	Cancel     *string     `json:",omitempty"`
	Answer     *answer     `json:",omitempty"`
	Tell       *telling    `json:",omitempty"`
	Homecoming *homecoming `json:",omitempty"`
	Notice     notice      `json:",omitempty"`
	CarryOn    bool        `json:",omitempty"`
	Peek       bool        `json:",omitempty"`
}

// kinds returns those of the agents that the order gives a task to.
func (o order) kinds(library *config.Library) (kinds []string) {
	var jobs []Job
	if o.Spawn != nil {
		jobs = o.Spawn.Jobs
	} else if o.Send != nil {
		p := *o.Send
		p.address(library)
		jobs = []Job{{Agent: p.Agent, Team: p.Team}}
	}
	agents := map[string]bool{}
	for _, job := range jobs {
		if agents[job.Agent] = true; job.Team != nil {
			for _, member := range job.Team.Agents {
				agents[member] = true
			}
		}
	}
	for name := range agents { // a program's job may name a kind itself
		if d, err := library.Find(name); err == nil {
			name = d.Engine
		}
		kinds = append(kinds, kindOf(name))
	}
	return kinds
}

func kindOf(engine string) string { return cmp.Or(strings.ToLower(engine), nativeEngine) }

// A receipt is what became of an order.
type receipt struct {
	Ticket   Ticket
	Tasks    []string  `json:",omitempty"`
	Snapshot *Snapshot `json:",omitempty"`
	Error    string    `json:",omitempty"`
	Misuse   bool      `json:",omitempty"`
}

func (r *Runtime) obey(ctx context.Context, record persistence.Conversation, o order) (out receipt, err error) {
	view, err := r.In(record.Project, record.Group)
	if err != nil && o.Cancel != nil { // its folder has gone, or has bad settings, and nothing else could end its work
		view, err = r.root, nil
		if record.Group != "" {
			view, err = r.In("", record.Group)
		}
	}
	if r = view; err != nil {
		return out, err
	}
	switch {
	case o.Send != nil:
		out.Ticket, err = r.send(ctx, record, *o.Send)
	case o.Spawn != nil:
		out, err = r.spawnJobs(ctx, record, *o.Spawn)
	case o.Resume != nil:
		out.Ticket, err = r.resume(ctx, record, *o.Resume)
	case o.Cancel != nil:
		err = r.with(ctx, record, func(c *conversation) error { return c.cancelAndWait(ctx, *o.Cancel) })
	case o.Answer != nil:
		err = r.with(ctx, record, o.Answer.give)
	case o.Tell != nil:
		err = r.with(ctx, record, o.Tell.give)
	case o.Homecoming != nil:
		out.Ticket, err = r.welcome(ctx, record, *o.Homecoming)
	case o.Notice != "":
		err = r.with(ctx, record, o.Notice.give)
	case o.CarryOn:
		err = r.with(ctx, record, (*conversation).carryOn)
	case o.Peek:
		if snapshot, ok := r.Peek(record.Name); ok {
			out.Snapshot = &snapshot
		}
	default:
		err = errors.New("the order comes from a newer Aetheel: upgrade this one")
	}
	return out, err
}

// dispatch has an order obeyed, wherever that has to be.
func (r *Runtime) dispatch(ctx context.Context, record persistence.Conversation, o order) (receipt, error) {
	server := r.server.Load()
	if server == nil || server.peers == nil {
		return r.execute(ctx, record, o)
	}
	if r.resident(record.ID) != nil {
		if out, err := r.obey(ctx, record, o); !Movable(err) && !errors.Is(err, persistence.ErrBusy) {
			return out, err
		}
	}
	sealed, err := json.Marshal(o)
	if err == nil {
		sealed, err = server.peers.Deliver(ctx, record.ID, sealed)
	}
	if err != nil {
		return receipt{}, err
	}
	return unseal(sealed)
}

// execute obeys an order, or has the process that owns the conversation do so. Two terminals do not share a
// conversation, though one can cancel the other's work.
func (r *Runtime) execute(ctx context.Context, record persistence.Conversation, o order) (receipt, error) {
	for {
		out, err := r.obey(ctx, record, o)
		shared := record.Due || r.server.Load() != nil || o.Cancel != nil || o.Tell != nil
		if !errors.Is(err, persistence.ErrBusy) || !shared {
			return out, err
		}
		if reply, err := r.post(ctx, record.ID, o); err != nil {
			return out, err
		} else if reply != "" {
			return unseal([]byte(reply))
		}
	}
}

func seal(out receipt, err error) []byte {
	if err != nil {
		out.Error = err.Error()
		_, out.Misuse = errors.AsType[*UsageError](err)
	}
	sealed, _ := json.Marshal(out) // plain data
	return sealed
}

func unseal(sealed []byte) (out receipt, err error) {
	switch err = json.Unmarshal(sealed, &out); {
	case out.Misuse:
		err = &UsageError{errors.New(out.Error)}
	case out.Error != "":
		err = errors.New(out.Error)
	}
	return out, err
}

// letterPoll is how often an owner looks for letters from other processes.
const letterPoll = 200 * time.Millisecond

// post leaves a letter and waits for the reply. There is none if the owner has gone meanwhile.
func (r *Runtime) post(ctx context.Context, conversation int64, o order) (string, error) {
	body, _ := json.Marshal(o) // plain data
	id, err := r.store.Post(conversation, string(body))
	if err != nil {
		return "", err
	}
	defer func() { _ = r.store.Discard(id) }() // the next owner would
	ctx, stop := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("the process that is running it does not respond"))
	defer stop()
	for {
		time.Sleep(letterPoll / 4)
		owned, ownedErr := r.store.Owned(conversation)
		reply, waiting, err := r.store.Reply(ctx, id)
		if err = errors.Join(ownedErr, err); err != nil {
			return "", errors.Join(context.Cause(ctx), err)
		}
		if reply != "" || !waiting || !owned[conversation] {
			return reply, nil
		}
	}
}

// readLetters obeys what other processes ask of this one's conversations, for as long as it has any in memory.
func (r *Runtime) readLetters() {
	ticker := time.NewTicker(letterPoll)
	defer ticker.Stop()
	var opened sync.Map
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
			res := r.resident(letter.Conversation)
			if res == nil {
				continue
			}
			if _, again := opened.LoadOrStore(letter.ID, true); !again {
				r.workers.Go(func() {
					defer opened.Delete(letter.ID)
					r.answerLetter(res.c, letter)
				})
			}
		}
	}
}

func (r *Runtime) answerLetter(c *conversation, letter persistence.Letter) {
	if c.locked(func() { c.pins++ }) != nil { // so that the sender never finds it gone, with the work done and no reply
		return
	}
	defer func() { _ = c.do(func() { c.pins-- }) }()
	var o order
	var out receipt
	err := json.Unmarshal([]byte(letter.Body), &o)
	if err == nil {
		out, err = r.obey(r.ctx, c.log.Conversation, o)
	}
	if !Movable(err) {
		_ = r.store.Answer(letter.ID, string(seal(out, err))) // or else it is obeyed again
	}
}
