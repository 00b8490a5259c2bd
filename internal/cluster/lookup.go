package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	proto "github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aetheel/aetheel/supervision"
)

const (
	// activationLimit is how long a node gets to show that it can be reached.
	activationLimit = 2 * time.Second
	// orderLimit is how long a receipt is waited for before the order is given again.
	orderLimit = 10 * time.Second
	// deliveryLimit bounds all tries at an order, and each node's work on it.
	deliveryLimit = 40 * time.Second
)

var errNoNode = errors.New("no node can take it")

// Deliver implements [actors.Peers]. Proto.Actor's own Request gives up within microseconds on a member that has left,
// and cannot be cancelled.
func (n *Node) Deliver(ctx context.Context, conversation int64, order []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, deliveryLimit)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	defer n.roster.delivered(conversation)
	identity, why := proto.NewClusterIdentity(strconv.FormatInt(conversation, 10), conversationKind), errNoNode
	for delay := 5 * time.Millisecond; ; delay = min(2*delay, poll) {
		if pid := n.find(ctx, identity); pid != nil {
			reply, err := n.calls.ask(ctx, pid, wrapperspb.Bytes(order), orderLimit)
			switch reply := reply.(type) {
			case *wrapperspb.BytesValue:
				return reply.Value, nil
			case *wrapperspb.StringValue:
				why = errors.New(reply.Value)
			default:
				n.log.Debug("an order went unanswered", "conversation", conversation, "node", pid.Address, "error", err)
			}
			n.cluster.IdentityLookup.RemovePid(identity, pid)
		}
		if !supervision.Sleep(ctx, delay) {
			return nil, fmt.Errorf("%w (%w)", why, context.Cause(ctx))
		}
	}
}

// find is the cluster's Get, for as long as ctx lasts.
func (n *Node) find(ctx context.Context, identity *proto.ClusterIdentity) *actor.PID {
	found := make(chan *actor.PID, 1)
	go func() { found <- n.cluster.Get(identity.Identity, identity.Kind) }()
	select {
	case pid := <-found:
		return pid
	case <-ctx.Done():
		return nil
	}
}

// The lookup finds a conversation's actor, and activates it where the store says. No answer is cached, since ownership
// passes whenever a conversation falls idle.
type lookup struct{ node *Node }

func (l lookup) Setup(cluster *proto.Cluster, _ []string, _ bool) {
	props := actor.PropsFromProducer(func() actor.Actor { return &host{cluster: cluster, active: map[string]*activation{}} })
	_, _ = cluster.ActorSystem.Root.SpawnNamed(props, hostName) // the system is new, so the name is free
}

func (lookup) Shutdown() {}

func (l lookup) Get(identity *proto.ClusterIdentity) *actor.PID {
	n, conversation := l.node, number(identity)
	owner, err := n.db.Owner(n.ctx, conversation)
	if err != nil {
		return nil
	}
	address, found := n.roster.choose(conversation, owner)
	if !found {
		return nil
	}
	reply, _ := n.calls.ask(n.ctx, actor.NewPID(address, hostName), &proto.ActivationRequest{ClusterIdentity: identity}, activationLimit)
	if activated, ok := reply.(*proto.ActivationResponse); ok {
		return activated.Pid
	}
	n.roster.fail(conversation, address)
	return nil
}

func (l lookup) RemovePid(identity *proto.ClusterIdentity, pid *actor.PID) {
	l.node.roster.fail(number(identity), pid.Address)
}

func number(identity *proto.ClusterIdentity) int64 {
	conversation, _ := strconv.ParseInt(identity.Identity, 10, 64) // no conversation has the number 0
	return conversation
}
