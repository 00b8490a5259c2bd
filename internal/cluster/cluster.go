// Package cluster joins the servers that share one PostgreSQL store.
//
// Conversations are virtual actors of Proto.Actor's cluster. Its provider and its identity lookup both read the store,
// which alone says who is a member and who owns what. So nothing here has to be right for the journal to be: an order
// that reaches the wrong node is passed on by letter, and one that is lost is given again.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	proto "github.com/asynkron/protoactor-go/cluster"
	"github.com/hashicorp/go-hclog"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/persistence/postgres"
)

// A Node is this process, as a member. It implements [actors.Peers].
type Node struct {
	rt      *actors.Runtime
	db      *postgres.Database
	log     hclog.Logger
	volume  volume
	cluster *proto.Cluster
	calls   *calls
	roster  *roster

	// server is set before the node says that it serves.
	server *actors.Server
	served chan struct{}
	// drain begins to drain, once the node serves.
	drain context.CancelFunc

	// ctx ends when the node leaves.
	ctx     context.Context
	leave   context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex // is held through each exchange with the store's list of nodes
	self postgres.Node
}

// Join checks that the runtime can work with the other nodes, and makes it a member that takes no conversation yet.
func Join(ctx context.Context, rt *actors.Runtime, log hclog.Logger) (*Node, error) {
	db, err := database(rt.Store())
	if err != nil {
		return nil, err
	}
	cfg := rt.Config()
	n := &Node{rt: rt, db: db, log: log.Named("cluster"), volume: volumeOf(cfg), roster: newRoster(), served: make(chan struct{}), drain: func() {}}
	n.self = postgres.Node{Name: rt.Node(), State: postgres.Joining, Home: n.volume.home, Kinds: rt.Kinds()}
	if cfg.CheckProject() == nil {
		n.self.Project = cfg.Project
	}
	n.ctx, n.leave = context.WithCancel(context.Background())
	if err := n.join(ctx); err != nil {
		n.Leave()
		return nil, fmt.Errorf("join the cluster: %w", err)
	}
	return n, nil
}

func (n *Node) join(ctx context.Context) error {
	if err := n.volume.recognize(ctx, n.rt.Store()); err != nil {
		return err
	}
	identity, err := certify(ctx, n.rt.Store())
	if err != nil {
		return err
	}
	network, err := transport(n.rt.Config().Cluster, identity)
	if err != nil {
		return &actors.UsageError{Err: err}
	}
	n.self.Address = network.AdvertisedHost
	// Listed first and compared after, so that of two nodes that start together at least one sees the other.
	if err := errors.Join(n.volume.mark(n.self.Name), n.db.Enlist(ctx, n.self)); err != nil {
		return err
	}
	if err := n.volume.compare(ctx, n.db); err != nil {
		return err
	}

	system := actors.NewSystem(n.log)
	n.calls = newCalls(system)
	members := &provider{node: n, started: make(chan error, 1)}
	settings := proto.Configure("aetheel", members, lookup{n}, network,
		proto.WithKinds(proto.NewKind(conversationKind, actor.PropsFromProducer(func() actor.Actor { return &grain{node: n} }))))
	// Gossip would evict members by a second opinion, and has nothing else to tell.
	const never = 100 * 365 * 24 * time.Hour
	settings.GossipInterval, settings.HeartbeatExpiration = never, never
	cluster := proto.New(system, settings)
	go func() { // StartMember panics if it cannot listen, and sleeps for a second when it is done
		defer func() {
			if failure := recover(); failure != nil {
				members.started <- fmt.Errorf("%v", failure)
			}
		}()
		cluster.StartMember()
	}()
	return <-members.started
}

// Serve makes the runtime a server that takes conversations, and returns once the other nodes know. It drains when ctx
// ends or [Drain] names it, and calls draining then. It passes orders on until [Node.Leave].
func (n *Node) Serve(ctx context.Context, draining func()) *actors.Server {
	n.server = n.rt.Serve(n)
	n.announce()
	close(n.served)
	ctx, drain := context.WithCancel(ctx)
	n.update(func() { n.self.State, n.drain = postgres.Serving, drain })
	n.greet(ctx)
	n.running.Go(func() {
		defer drain()
		select {
		case <-ctx.Done():
		case <-n.ctx.Done():
			return
		}
		draining()
		n.update(func() { n.self.State = postgres.Draining })
		if n.server.Drain(n.ctx) == nil {
			n.update(func() { n.self.State = postgres.Drained })
		}
	})
	return n.server
}

// Leave takes the node off the list. Its conversations move when the runtime closes, if they have not already.
func (n *Node) Leave() {
	n.leave()
	n.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if n.db.Delist(ctx, n.self.Name) == nil { // or else it goes with the lease
		n.volume.unmark(n.self.Name)
	}
	if n.cluster != nil {
		n.cluster.MemberList.UpdateClusterTopology(nil) // closes the connections
		n.cluster.Gossip.Shutdown()
		n.cluster.Shutdown(false) // the graceful way only adds a sleep
	}
}
