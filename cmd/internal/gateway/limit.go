package gateway

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A caller is a kind of client. Each kind has its own allowance at an address, since a proxy gives them all the same.
type caller string

const (
	owner    caller = "owner"
	stranger caller = "stranger"
	probe    caller = "probe"
	visitor  caller = "visitor"
)

// maxClients is the size of a generation, of which two are kept.
const maxClients = 4096

type client struct {
	caller
	network netip.Prefix
}

// limits gives each client a minute's requests at once, and refills them evenly.
type limits struct {
	perMinute int

	mu            sync.Mutex
	recent, older map[client]*rate.Limiter
}

func newLimits(perMinute int) *limits {
	return &limits{perMinute: perMinute, recent: map[client]*rate.Limiter{}}
}

func (l *limits) take(who caller, remote string) error {
	if l.of(client{who, network(remote)}).Allow() {
		return nil
	}
	tooMany := refuse(http.StatusTooManyRequests, "over the limit of %d requests a minute (server.requests_per_minute)", l.perMinute)
	tooMany.retry = time.Minute / time.Duration(l.perMinute)
	return tooMany
}

func (l *limits) of(c client) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter := l.recent[c]
	if limiter != nil {
		return limiter
	}
	if limiter = l.older[c]; limiter == nil {
		limiter = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
	}
	if len(l.recent) == maxClients {
		l.older, l.recent = l.recent, map[client]*rate.Limiter{}
	}
	l.recent[c] = limiter
	return limiter
}

// network is what one client controls: an IPv4 address, or an IPv6 /64.
func network(remote string) netip.Prefix {
	address, _ := netip.ParseAddrPort(remote)
	ip := address.Addr().Unmap()
	prefix, _ := ip.Prefix(min(ip.BitLen(), 64))
	return prefix
}
