package web

import (
	"context"
	"net"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config/hosts"
)

// FetchToolAt returns WebFetch on a network where every name leads to one server.
func FetchToolAt(server string) actors.Tool {
	return fetchTool(func(_ hosts.List, ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	})
}
