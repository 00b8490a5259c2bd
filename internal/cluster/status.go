package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/supervision"
)

func database(store *persistence.Store) (*postgres.Database, error) {
	db, ok := store.Driver().(*postgres.Database)
	if !ok {
		return nil, actors.Misuse("there is no cluster: it needs store.url and a [cluster] section")
	}
	return db, nil
}

// Status lists the members of the cluster that the runtime's settings describe.
func Status(ctx context.Context, rt *actors.Runtime) ([]postgres.Node, error) {
	db, err := database(rt.Store())
	if err != nil {
		return nil, err
	}
	nodes, err := db.Nodes(ctx)
	if err == nil && len(nodes) == 0 && rt.Config().Cluster.Listen == "" {
		return nil, actors.Misuse("there is no cluster: no node has joined on this store, and there is no [cluster] section")
	}
	return append([]postgres.Node{}, nodes...), err
}

// Drain asks a node, by its name or its address, to hand all its work to the others. It returns once the node has, or
// fails after wait. The node then goes on draining.
func Drain(ctx context.Context, rt *actors.Runtime, name string, wait time.Duration) error {
	db, err := database(rt.Store())
	if err != nil {
		return err
	}
	for began, asked := time.Now(), false; ; asked = true {
		nodes, err := db.Nodes(ctx)
		if err != nil {
			return err
		}
		// Of two at one address, the first to have fallen silent has died.
		slices.SortFunc(nodes, func(a, b postgres.Node) int { return b.Seen.Compare(a.Seen) })
		i := slices.IndexFunc(nodes, func(n postgres.Node) bool { return n.Name == name || n.Address == name })
		switch {
		case i < 0 && !asked:
			return actors.Misuse("no node is named %.100q: cluster status lists them", name)
		case i < 0:
			return fmt.Errorf("%s left the list before it was seen to be drained: if it comes back, drain it again", name)
		case nodes[i].State == postgres.Drained:
			return nil
		case nodes[i].State == postgres.Serving && !slices.ContainsFunc(nodes, func(n postgres.Node) bool { return n.State == postgres.Serving && n.Name != nodes[i].Name }):
			return actors.Misuse("%s is the only node that serves: start another first", nodes[i].Name)
		case time.Since(began) > wait:
			return fmt.Errorf("%s goes on draining, with calls in flight in %d conversations: cluster status shows when it is done", name, nodes[i].Conversations)
		}
		name = nodes[i].Name
		if err := db.AskToDrain(ctx, name); err != nil {
			return err
		}
		if !supervision.Sleep(ctx, poll/2) {
			return context.Cause(ctx)
		}
	}
}
