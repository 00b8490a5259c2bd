package actors

import (
	"context"
	stdjson "encoding/json"
	"fmt"
	"time"

	json "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// version is that of every payload. A field may be added freely; a change of meaning needs a new version.
const version = 1

// An entry is an event in its place in the journal.
type entry struct {
	seq, request int64
	actor, node  string
	time         time.Time
	event        agent.Event
}

var decoders = map[string]func([]byte) (agent.Event, error){}

func init() {
	register[agent.Think]()
	register[agent.Use]()
	register[agent.Say]()
	register[agent.Save]()
	register[agent.Finish]()
	register[agent.Heard]()
	register[agent.Replied]()
	register[agent.Compacted]()
	register[agent.Checkpoint]()
	register[agent.Began]()
	register[agent.Returned]()
	register[agent.Seeded]()
	register[agent.TurnEnded]()
	register[agent.Withdrawn]()
	register[TaskStarted]()
	register[TaskRestarted]()
	register[Retrying]()
	register[Routed]()
	register[Activity]()
	register[billed]()
	register[TaskEnded]()
	register[Message]()
	register[Asked]()
	register[Answered]()
	register[Result]()
	register[Requested]()
	register[*profile]()
	register[found]()
	register[led]()
	register[branched]()
	register[forkKept]()
	register[forkMerged]()
}

func register[E agent.Event]() {
	var zero E
	decoders[zero.Type()] = func(payload []byte) (agent.Event, error) {
		var event E
		err := json.Unmarshal(payload, &event)
		return event, err
	}
}

// marshal keeps the faster encoder for the events that carry long texts, as it is slow to learn each new type.
func marshal(event agent.Event) ([]byte, error) {
	switch event.(type) {
	case agent.Replied, agent.Returned, agent.Heard:
		return json.MarshalWithOption(event, json.DisableHTMLEscape())
	}
	return stdjson.Marshal(event)
}

func encode(entries []entry) ([]persistence.Record, error) {
	records := make([]persistence.Record, len(entries))
	for i, e := range entries {
		payload, err := marshal(e.event)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", e.event.Type(), err)
		}
		records[i] = persistence.Record{
			Seq: e.seq, Actor: e.actor, Request: e.request, Type: e.event.Type(), Version: version, Time: e.time, Node: e.node, Payload: payload,
		}
	}
	return records, nil
}

// read decodes a conversation's events, in order.
func (r *Runtime) read(ctx context.Context, conversation int64, filter persistence.Filter, visit func(entry)) error {
	return r.store.Read(ctx, conversation, filter, func(record persistence.Record) (err error) {
		defer func() { // the fold trusts each event to fit those before it, and one that does not must not end a server
			if reason := recover(); reason != nil {
				err = fmt.Errorf("%w: event %d (%s) does not fit those before it (%v)", persistence.ErrDamaged, record.Seq, record.Type, reason)
			}
		}()
		decode := decoders[record.Type]
		if decode == nil || record.Version > version {
			return fmt.Errorf("event %d (%s, version %d) was written by a newer Aetheel: upgrade this one", record.Seq, record.Type, record.Version)
		}
		event, err := decode(record.Payload)
		if err != nil {
			return fmt.Errorf("%w: event %d (%s): %w", persistence.ErrDamaged, record.Seq, record.Type, err)
		}
		visit(entry{record.Seq, record.Request, record.Actor, record.Node, record.Time, event})
		return nil
	})
}

// eventAt returns one event of the conversation, or nil.
func (c *conversation) eventAt(ctx context.Context, seq int64) (event agent.Event, err error) {
	if seq > 0 {
		err = c.rt.read(ctx, c.log.ID, persistence.Filter{After: seq - 1, Until: seq}, func(e entry) { event = e.event })
	}
	return event, err
}
