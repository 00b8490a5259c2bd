package command

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"strconv"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/cluster"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

func clusterCommands() []Command {
	return []Command{
		{Name: "cluster status", Summary: "List the nodes", Reports: true, Run: clusterStatus},
		{Name: "cluster drain", Args: "NODE", Summary: "Move a node's work to the others, so that it can be stopped", Run: clusterDrain},
		{Name: "cluster import", Summary: "Copy the home's SQLite store into the empty PostgreSQL one", Run: clusterImport},
	}
}

func clusterStatus(ctx context.Context, c *Call) (Output, error) {
	nodes, err := cluster.Status(ctx, c.Runtime.Runtime)
	var rows [][]string
	for _, n := range nodes {
		rows = append(rows, []string{n.Name, n.Address, string(n.State), strconv.Itoa(n.Conversations), max(n.Silence, 0).Round(time.Second).String() + " ago"})
	}
	return Output{Text: c.columns("No node is running.", []string{"NODE", "ADDRESS", "STATE", "CONVERSATIONS", "SEEN"}, rows), Report: nodes}, err
}

func clusterDrain(ctx context.Context, c *Call) (Output, error) {
	err := cluster.Drain(ctx, c.Runtime.Runtime, c.Args[0], c.Config().Server.Drain.Duration())
	return says("%s is drained, and can be stopped.", c.Args[0]), err
}

func clusterImport(ctx context.Context, c *Call) (Output, error) {
	db, ok := c.Runtime.Store().Driver().(*postgres.Database)
	if !ok {
		return Output{}, actors.Misuse("set store.url to the PostgreSQL database to copy into")
	}
	var copied map[string]int
	err := sqlite.Export(ctx, c.Config().Home, func(source *sql.Tx, tables []string) (err error) {
		copied, err = db.Import(ctx, source, tables)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Output{}, actors.Misuse("%s has no SQLite store to copy", c.Config().Home)
	case errors.Is(err, sqlite.ErrInUse):
		return Output{}, actors.Misuse("%w: stop every Aetheel that uses it. Nothing was copied", err)
	case errors.Is(err, postgres.ErrNotEmpty):
		return Output{}, actors.Misuse("%w. Nothing was copied: name a new database in store.url, and import before a node joins", err)
	}
	return says("Copied %d conversations with %d events. The SQLite file stays, and is no longer used.", copied["conversations"], copied["events"]), err
}
