package cluster

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	proto "github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/supervision"
)

const (
	// poll is how often a node reads the list of members.
	poll = 250 * time.Millisecond
	// listName is the actor that reads it at once, when it is greeted.
	listName = "members"
)

// The provider tells Proto.Actor who the members are.
type provider struct {
	node    *Node
	started chan error
}

func (p *provider) StartMember(cluster *proto.Cluster) error {
	n := p.node
	n.cluster = cluster
	_, _ = cluster.ActorSystem.Root.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) { // the system is new, so the name is free
		if greeting, ok := ctx.Message().(*emptypb.Empty); ok {
			n.update(func() {})
			ctx.Respond(greeting)
		}
	}), listName)
	n.running.Go(func() {
		for supervision.Sleep(n.ctx, poll) {
			n.update(func() {})
		}
	})
	p.started <- nil
	return nil
}

func (*provider) StartClient(*proto.Cluster) error { return errors.ErrUnsupported }
func (*provider) Shutdown(bool) error              { return nil }

// greet returns once the other nodes have read the list again. One that does not answer has polled by then.
func (n *Node) greet(ctx context.Context) {
	var greetings sync.WaitGroup
	for _, address := range n.roster.others(n.self.Address) {
		greetings.Go(func() { _, _ = n.calls.ask(ctx, actor.NewPID(address, listName), &emptypb.Empty{}, activationLimit) })
	}
	greetings.Wait()
}

// update changes the node's own entry, and brings the store's list and the node's copy of it into line.
func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	nodes, err := n.exchange()
	if err != nil {
		n.log.Debug("read the list of nodes", "error", err) // the next poll tries again
		return
	}
	n.roster.replace(nodes)
	members := make(proto.Members, len(nodes))
	for i, node := range nodes {
		// Proto.Actor never readmits a member that has left, so one that comes back is known by its new lease.
		colon := strings.LastIndex(node.Address, ":")
		port, _ := strconv.ParseInt(node.Address[colon+1:], 10, 32)
		members[i] = &proto.Member{Id: node.Lease, Host: node.Address[:max(colon, 0)], Port: int32(port), Kinds: []string{conversationKind}}
	}
	n.cluster.MemberList.UpdateClusterTopology(members)
}

func (n *Node) exchange() ([]postgres.Node, error) {
	nodes, err := n.db.Nodes(n.ctx)
	if err != nil {
		return nil, err
	}
	var listed postgres.Node
	if i := slices.IndexFunc(nodes, func(node postgres.Node) bool { return node.Name == n.self.Name }); i >= 0 {
		listed = nodes[i]
	}
	if listed.State == postgres.Draining && n.self.State == postgres.Serving {
		n.self.State = postgres.Draining
		n.drain()
	}
	lease := n.db.Lease()
	if lease == "" || listed.Lease == lease && listed.State == n.self.State {
		return nodes, nil
	}
	if listed.Lease != lease {
		n.log.Warn("this node lost its lease, and with it its conversations; it is joining again")
		if err := n.volume.mark(n.self.Name); err != nil {
			return nil, err
		}
	}
	if err := n.db.Enlist(n.ctx, n.self); err != nil {
		return nil, err
	}
	return n.db.Nodes(n.ctx)
}
