package cluster

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	proto "github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aetheel/aetheel/actors"
)

const (
	conversationKind = "conversation"
	hostName         = "conversations"
	// linger is how long a grain outlasts its latest activation. The order that follows one has long arrived by then.
	linger = orderLimit
)

// The host activates a node's grains, and stops those that are no longer asked for.
type host struct {
	cluster *proto.Cluster
	active  map[string]*activation
}

type activation struct {
	identity string
	pid      *actor.PID
	wanted   time.Time
	timer    *time.Timer
}

func (h *host) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *proto.ActivationRequest:
		a := h.active[m.GetClusterIdentity().GetIdentity()]
		if kind, known := h.cluster.TryGetClusterKind(m.GetClusterIdentity().GetKind()); !known {
			return
		} else if a == nil {
			root, self := ctx.ActorSystem().Root, ctx.Self()
			a = &activation{identity: m.ClusterIdentity.Identity}
			a.pid = ctx.SpawnPrefix(proto.WithClusterIdentity(kind.Props, m.ClusterIdentity), a.identity)
			a.timer = time.AfterFunc(linger, func() { root.Send(self, a) })
			h.active[a.identity] = a
		}
		a.wanted = time.Now()
		ctx.Respond(&proto.ActivationResponse{Pid: a.pid})
	case *activation:
		if left := linger - time.Since(m.wanted); left > 0 {
			m.timer.Reset(left)
			return
		}
		delete(h.active, m.identity)
		ctx.Poison(m.pid)
	}
}

// A grain is a conversation as the cluster sees it. An order makes the runtime claim the conversation, and start its
// consciousness, unless it has. It is answered by the receipt as bytes, or by a text that says why to try elsewhere.
type grain struct {
	node         *Node
	conversation int64
}

func (g *grain) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *proto.ClusterInit:
		g.conversation = number(m.Identity)
	case *wrapperspb.BytesValue:
		root, sender := ctx.ActorSystem().Root, ctx.Sender()
		go func() {
			if receipt, err := g.obey(m.Value); err != nil {
				root.Send(sender, wrapperspb.String(strings.ToValidUTF8(err.Error(), "?")))
			} else {
				root.Send(sender, wrapperspb.Bytes(receipt))
			}
		}()
	}
}

func (g *grain) obey(order []byte) ([]byte, error) {
	select {
	case <-g.node.served:
	default: // it has the address of a node that is gone
		return nil, actors.ErrClosed
	}
	ctx, cancel := context.WithTimeout(g.node.ctx, deliveryLimit)
	defer cancel()
	receipt, err := g.node.server.Obey(ctx, g.conversation, order)
	return receipt, cmp.Or(err, ctx.Err())
}
