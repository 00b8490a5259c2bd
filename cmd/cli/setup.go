package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a starter workspace: a lead, a programmer, a designer and a researcher", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			made, err := cfg.InitWorkspace()
			if err != nil {
				return err
			}
			if len(made) == 0 {
				return a.screen.print("Everything is already in " + cfg.Workspace() + ".")
			}
			return a.screen.print("Wrote:\n  " + strings.Join(made, "\n  ") + "\nSay who you are in USER.md, then try: aetheel chat")
		},
	}
}
