package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/proto"
)

var errDisconnected = errors.New("the connection to the node was lost")

// calls are requests to other nodes. Unlike Proto.Actor's futures, they end as soon as the node is known to be gone.
type calls struct {
	root *actor.RootContext

	mu sync.Mutex
	// lost is closed when the connection to an address is.
	lost map[string]chan struct{}
}

func newCalls(system *actor.ActorSystem) *calls {
	c := &calls{root: system.Root, lost: map[string]chan struct{}{}}
	system.EventStream.Subscribe(func(event any) {
		if ended, ok := event.(*remote.EndpointTerminatedEvent); ok {
			c.mu.Lock()
			defer c.mu.Unlock()
			if lost := c.lost[ended.Address]; lost != nil {
				close(lost)
				delete(c.lost, ended.Address)
			}
		}
	})
	return c
}

func (c *calls) watch(address string) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost[address] == nil {
		c.lost[address] = make(chan struct{})
	}
	return c.lost[address]
}

// ask returns the first reply, which is an [actor.DeadLetterResponse] if there is no such actor.
func (c *calls) ask(ctx context.Context, to *actor.PID, request proto.Message, limit time.Duration) (proto.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	replies := make(chan proto.Message, 1)
	// Named at random: a numbered actor could get a reply meant for an earlier process at this address.
	caller, err := c.root.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) {
		switch reply := ctx.Message().(type) {
		case actor.SystemMessage, actor.AutoReceiveMessage:
		case proto.Message:
			if len(replies) == 0 {
				replies <- reply
			}
		}
	}), rand.Text())
	if err != nil {
		return nil, err
	}
	defer c.root.Stop(caller)
	lost := c.watch(to.Address)
	c.root.RequestWithCustomSender(to, request, caller)
	select {
	case reply := <-replies:
		return reply, nil
	case <-lost:
		return nil, errDisconnected
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
