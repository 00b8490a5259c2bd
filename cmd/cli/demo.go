package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/cmd/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Watch a team review files, crash, hang and recover; needs no key", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "aetheel-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			stage, err := demo.Set(dir)
			if err != nil {
				return err
			}
			defer stage.Close()
			rt, err := aetheel.Start(cmd.Context(), stage.Config, aetheel.WithTool(stage.Tool))
			if err != nil {
				return err
			}
			defer rt.Close()
			a.screen.note(demo.Introduction)
			ticket, err := rt.Send(cmd.Context(), aetheel.Prompt{Conversation: "demo", Text: demo.Prompt})
			if err != nil {
				return err
			}
			a.scratch = true
			return a.follow(cmd.Context(), rt, ticket)
		},
	}
}
