package actors

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config/hosts"
)

// vouched holds what a conversation's agents may fetch because no model chose it.
type vouched struct {
	// hosts are those that the user has named, in a message or in an answer.
	hosts map[string]bool
	// addresses are those that a search has returned. Any other address on the same host could carry what an agent has read.
	addresses map[string]bool
}

func (v *vouched) apply(event agent.Event) {
	var names []string
	switch event := event.(type) {
	case Requested:
		names = event.Hosts
	case Answered:
		names = hosts.NamedIn(event.Text)
	case found:
		for _, address := range event.Addresses {
			put(&v.addresses, address, true)
		}
	}
	for _, name := range names {
		put(&v.hosts, name, true)
	}
}

// asSent spells an address without its fragment, which no server gets.
func asSent(address *url.URL) string {
	sent, _, _ := strings.Cut(address.String(), "#")
	return sent
}

// recordFound is [Env.Found].
func (w *worker) recordFound(addresses []string) {
	var event found
	for _, text := range addresses {
		if address, err := url.Parse(text); err == nil {
			event.Addresses = append(event.Addresses, asSent(address))
		}
	}
	if len(event.Addresses) > 0 {
		_ = w.do(func() { w.c.add(w.t, event) }) // a task that has stopped fetches nothing more
	}
}

// newHost returns the name of the host that an address leads to, or nothing if the user has allowed it. An error means
// that no approval would let the address be fetched.
func (c *conversation) newHost(listed hosts.List, address *url.URL) (string, error) {
	if address == nil {
		return "", nil
	}
	host, err := hosts.OfURL(address)
	switch {
	case err != nil:
		return "", err
	case listed.Has(host):
		return "", nil
	case host.Private():
		return "", hosts.PrivateError{Host: host}
	}
	var known bool
	_ = c.locked(func() { known = c.vouched.hosts[host.Name] || c.vouched.addresses[asSent(address)] })
	if known {
		return "", nil
	}
	approved, err := c.cfg.ApprovedHosts()
	if err != nil || hosts.List(approved).Has(host) {
		return "", err
	}
	return host.Name, nil
}

// keepHost makes an answer of "always" about a host last for the project.
func (c *conversation) keepHost(q Question, response Response) error {
	if q.Host == "" || response.Verdict != Always {
		return nil
	}
	if err := c.cfg.ApproveHost(q.Host); err != nil {
		return fmt.Errorf("%s is allowed in this conversation only, as the answer could not be saved: %w", q.Host, err)
	}
	return nil
}
