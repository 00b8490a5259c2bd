package hosts

import (
	"context"
	"fmt"
	"net"
	"syscall"
)

// A PrivateError refuses a private address that is not listed.
type PrivateError struct{ Host Host }

func (e PrivateError) Error() string {
	return fmt.Sprintf("%s is a private address: the user can allow it by adding %q to [sandbox] hosts", e.Host.Name, e.Host)
}

// Dial connects to a public address, or to a private one that is itself in the list. It checks each address just before
// it connects, so a name cannot pass with one address and then lead to another. The caller decides whether the name may
// be reached at all, and does so first, since the lookup already tells the name to others.
func (l List) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		host, err := Parse(resolved)
		if err == nil && host.Private() && !l.Has(host) {
			return PrivateError{host}
		}
		return err
	}}
	return dialer.DialContext(ctx, network, address)
}
