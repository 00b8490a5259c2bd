package cluster

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aetheel/aetheel/persistence/postgres"
)

const (
	// A node that has not renewed its lease for this long is probably lost, and is given nothing that another can take.
	suspectAfter = time.Second
	// grudge is how long a node that failed a conversation is the last choice for it.
	grudge = 3 * time.Second
)

// A roster is one node's copy of the list of members. It decides where orders go.
type roster struct {
	mu    sync.Mutex
	nodes []postgres.Node
	// placed holds the choices that the list may not show yet, by conversation. They count as load, so a burst spreads.
	placed map[int64]placement
	failed map[attempt]time.Time
}

type placement struct {
	lease string
	// expires is zero once the order has been delivered.
	expires time.Time
}

type attempt struct {
	conversation int64
	address      string
}

func newRoster() *roster {
	return &roster{placed: map[int64]placement{}, failed: map[attempt]time.Time{}}
}

func (r *roster) replace(nodes []postgres.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes = slices.Clone(nodes)
	maps.DeleteFunc(r.placed, func(_ int64, p placement) bool { return time.Now().After(p.expires) })
	for _, p := range r.placed {
		if i := slices.IndexFunc(r.nodes, func(n postgres.Node) bool { return n.Lease == p.lease }); i >= 0 {
			r.burden(&r.nodes[i])
		}
	}
	maps.DeleteFunc(r.failed, func(_ attempt, at time.Time) bool { return time.Since(at) > grudge })
}

// delivered notes that the next list will show where a conversation is.
func (r *roster) delivered(conversation int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p, ok := r.placed[conversation]; ok {
		r.placed[conversation] = placement{lease: p.lease}
	}
}

func (r *roster) fail(conversation int64, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed[attempt{conversation, address}] = time.Now()
}

// choose returns the address of a conversation's owner, which has that lease, or else of the least loaded node. If the
// owner lives but cannot be reached from here, that node writes it a letter.
func (r *roster) choose(conversation int64, owner string) (address string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failed := func(n *postgres.Node) time.Time { return r.failed[attempt{conversation, n.Address}] }
	owner = cmp.Or(owner, r.placed[conversation].lease)
	var open []*postgres.Node
	for _, i := range rand.Perm(len(r.nodes)) { // so that nodes do not all break a tie the same way
		n := &r.nodes[i]
		if n.Lease == owner && failed(n).IsZero() {
			return n.Address, true
		}
		if n.State == postgres.Serving {
			open = append(open, n)
		}
	}
	if len(open) == 0 {
		return "", false
	}
	best := slices.MinFunc(open, func(a, b *postgres.Node) int {
		return cmp.Or(cmp.Compare(suspicion(a), suspicion(b)), failed(a).Compare(failed(b)), cmp.Compare(a.Conversations, b.Conversations))
	})
	if len(open) > 1 && !failed(best).IsZero() { // all that are surely alive have failed, so the others get their turn
		best = slices.MinFunc(open, func(a, b *postgres.Node) int { return failed(a).Compare(failed(b)) })
	}
	r.burden(best)
	r.placed[conversation] = placement{best.Lease, time.Now().Add(orderLimit)}
	return best.Address, true
}

// burden counts a choice as if every node had made it, which in a burst they do. Otherwise each would close the whole
// of a gap in the list, and together they would overshoot.
func (r *roster) burden(n *postgres.Node) { n.Conversations += len(r.nodes) }

func suspicion(n *postgres.Node) time.Duration { return n.Silence.Truncate(suspectAfter) }

// others returns the addresses of the members that seem to be alive, but for one. One that is joining may not listen
// yet, and a try would cut it off for two seconds.
func (r *roster) others(but string) (addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		if n.Address != but && n.State != postgres.Joining && suspicion(&n) <= 0 {
			addresses = append(addresses, n.Address)
		}
	}
	return addresses
}

// Kinds implements [actors.Peers].
func (n *Node) Kinds() (kinds [][]string) {
	n.roster.mu.Lock()
	defer n.roster.mu.Unlock()
	for _, member := range n.roster.nodes {
		if member.State == postgres.Serving {
			kinds = append(kinds, member.Kinds)
		}
	}
	return kinds
}
