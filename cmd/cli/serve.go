package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/cmd/internal/channel/discord"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/channel/telegram"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/gateway"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/internal/cluster"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Stay up: the web page, the HTTP API, webhooks, schedules and chats", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.yes {
				return actors.Misuse("serve takes no --yes, since others may talk to it: list what needs no approval under [tools] allow")
			}
			return a.withSession(cmd, true, nil, a.serve)
		},
	}
}

// serve runs until ctx ends, and then drains.
func (a *app) serve(ctx context.Context, s *command.Session) error {
	web, err := gateway.Open(ctx, s.Runtime)
	if err != nil {
		return err
	}
	defer web.Close()
	chats, err := channel.Open(ctx, s.Runtime, a.screen.note, telegram.Kind, discord.Kind)
	if err != nil {
		return err
	}
	for _, text := range group.Unbound(ctx, s.Runtime) {
		s.Runtime.Logger().Warn(text)
		a.screen.note(text)
	}
	begin := func(context.Context, func()) *actors.Server { return s.Runtime.Serve(nil) }
	if s.Config().Cluster.Listen != "" {
		node, err := cluster.Join(ctx, s.Runtime.Runtime, s.Runtime.Logger())
		if err != nil {
			return err
		}
		defer node.Leave()
		a.screen.note("joined the cluster as " + s.Runtime.Node())
		begin = node.Serve
	}
	server := begin(ctx, web.Drain)
	web.Start(server)
	schedule.Serve(server, s.Runtime)
	chats.Start(server)
	a.announce(web)
	<-ctx.Done()
	web.Drain()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Config().Server.Drain.Duration())
	defer cancel()
	if server.Drain(draining) != nil {
		a.screen.note("some calls were still in flight; they are made again, or reported as cut off, at the next start")
	}
	web.Close() // while the node can still pass messages on
	return nil
}

func (a *app) announce(web *gateway.Gateway) {
	a.screen.note("serving at " + web.URL())
	if a.screen.live { // a log must not get it
		a.screen.note("to sign in within ten minutes, open " + web.Link())
	}
	a.screen.note("the token is in " + web.TokenSource())
	a.screen.note("conversations over HTTP work in " + web.Project())
	if web.Exposed() {
		a.screen.note("other machines can connect, and the token travels unencrypted: put a TLS proxy in front")
	}
}
