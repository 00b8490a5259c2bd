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

func (a *app) trustCommand() *cobra.Command {
	return &cobra.Command{
		Use: "trust", Short: "Let this project's settings and agents start programs, use other hosts and loosen limits", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			if err := cfg.Trust(); err != nil {
				return err
			}
			text := "Trusted " + cfg.Project + "."
			if len(cfg.Withheld) > 0 {
				text += " These now take effect: " + strings.Join(cfg.Withheld, ", ")
			}
			return a.screen.print(text)
		},
	}
}
