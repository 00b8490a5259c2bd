package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strconv"
	"time"
)

// A Node is a process that is a member of the cluster. It is listed for as long as its lease lasts.
type Node struct {
	Name    string `json:"node"`
	Address string `json:"address"`
	State   State  `json:"state"`
	// Conversations counts those that it owns.
	Conversations int `json:"conversations"`
	// Seen is when it last renewed its lease, and Silence how long ago that is by the database's clock.
	Seen    time.Time     `json:"seen"`
	Silence time.Duration `json:"-"`
	// Lease is its identity, which changes when it has been cut off.
	Lease string `json:"-"`
	// Home and Project are its folders.
	Home    string `json:"-"`
	Project string `json:"-"`
	// Kinds are the kinds of agent that its program has.
	Kinds []string `json:"-"`
}

// A State says whether a node takes conversations.
type State string

// A node goes through its states in this order.
const (
	Joining  State = "joining"
	Serving  State = "serving"
	Draining State = "draining"
	Drained  State = "drained"
)

// Nodes lists the members, by name.
func (d *Database) Nodes(ctx context.Context) ([]Node, error) {
	return collect(ctx, d.db, func(rows *sql.Rows, n *Node) error {
		var now time.Time
		var kinds []byte
		err := rows.Scan(&n.Name, &n.Address, &n.State, &n.Lease, &n.Home, &n.Project, &kinds, &n.Seen, &now, &n.Conversations)
		n.Silence = now.Sub(n.Seen)
		return cmp.Or(err, json.Unmarshal(kinds, &n.Kinds))
	}, `SELECT name, address, state, lease, home, project, kinds, renewed, now(),
			(SELECT count(*) FROM locks WHERE locks.lease = leases.id AND locks.name ~ '^[0-9]+$')
		FROM nodes JOIN leases ON lease = id ORDER BY name`)
}

// Lease returns this process's identity, which is empty while it is cut off.
func (d *Database) Lease() string {
	if l, err := d.current(); err == nil {
		return l.id
	}
	return ""
}

// Enlist lists this process under its present lease, in place of any earlier one.
func (d *Database) Enlist(ctx context.Context, n Node) error {
	l, err := d.current()
	if err == nil {
		kinds, _ := json.Marshal(n.Kinds) // plain data
		_, err = d.db.ExecContext(ctx, `INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET lease = excluded.lease, state = excluded.state`,
			n.Name, l.id, n.Address, n.Home, n.Project, string(kinds), n.State)
	}
	return err
}

// Delist removes a node from the list.
func (d *Database) Delist(ctx context.Context, name string) error {
	_, err := d.db.ExecContext(ctx, `DELETE FROM nodes WHERE name = ?`, name)
	return err
}

// AskToDrain marks a node that is serving, for it to see.
func (d *Database) AskToDrain(ctx context.Context, name string) error {
	_, err := d.db.ExecContext(ctx, `UPDATE nodes SET state = ? WHERE name = ? AND state = ?`, Draining, name, Serving)
	return err
}

// Owner returns the lease under which a conversation is claimed, if it is.
func (d *Database) Owner(ctx context.Context, conversation int64) (lease string, err error) {
	err = d.db.QueryRowContext(ctx, `SELECT lease FROM locks WHERE name = ?`, strconv.FormatInt(conversation, 10)).Scan(&lease)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return lease, err
}
