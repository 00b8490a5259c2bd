package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel/cmd/internal/chat"
)

func (a *app) chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "chat", Short: "Talk with the lead while its team works", Args: cobra.NoArgs,
		Long: "Talk with the lead while its team works. /help lists the commands and the keys.\nWithout a terminal, each line of input is a message or a command.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			s := a.screen
			if isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" {
				terminal := &chat.Terminal{Color: s.color}
				return a.withSession(cmd, true, terminal.Ask, terminal.Run)
			}
			prompt := ""
			if s.interactive {
				prompt = "> "
			}
			read := func(ctx context.Context) (string, error) { return s.readLine(ctx, prompt) }
			return a.withSession(cmd, true, s.user(), chat.Plain{Read: read, Print: s.print, Note: s.note, Piped: !isTerminal(os.Stdin)}.Run)
		},
	}
	a.workFlags(cmd)
	a.continueFlag(cmd)
	return cmd
}
