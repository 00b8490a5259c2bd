package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/command"
)

// addTable gives the terminal the commands that it shares with the chat.
func (a *app) addTable(root *cobra.Command) {
	groups := map[string]string{"team": "List, add and run specialists", "fork": "Look at and merge the changes that tasks have left"}
	groups["group"] = "Say which chats may talk to the team"
	groups["cluster"] = "Look after the nodes that share a PostgreSQL store"
	groups["cron"] = "Run prompts on a schedule"
	parents := map[string]*cobra.Command{}
	for _, c := range command.Table() {
		group, _, nested := strings.Cut(c.Name, " ")
		cmd := a.tableCommand(c)
		if !nested {
			parents[group] = cmd
			root.AddCommand(cmd)
			continue
		}
		if parents[group] == nil {
			parents[group] = &cobra.Command{
				Use: group, Short: groups[group], Args: cobra.NoArgs,
				RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
			}
			root.AddCommand(parents[group])
		}
		cmd.Use = strings.TrimPrefix(cmd.Use, group+" ")
		parents[group].AddCommand(cmd)
	}
}

func (a *app) tableCommand(c command.Command) *cobra.Command {
	cmd := &cobra.Command{Use: c.Usage(), Short: c.Summary, Args: cobra.ArbitraryArgs}
	if strings.HasSuffix(c.Args, "...") {
		cmd.Annotations = map[string]string{takesText: "yes"}
	}
	for _, f := range c.Flags {
		if f.Switch {
			cmd.Flags().Bool(f.Name, false, f.Usage)
		} else {
			cmd.Flags().String(f.Name, "", f.Usage)
		}
	}
	if cmd.Flags().Lookup("project") != nil { // it hides the root's flag of that name, and with it -C
		cmd.Flags().StringVarP(&a.project, "directory", "C", "", "the folder that paths are relative to")
	}
	if c.Starts {
		a.workFlags(cmd)
	}
	if c.Starts || c.Reports {
		a.jsonFlag(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags := map[string]string{}
		for _, f := range c.Flags {
			if flag := cmd.Flags().Lookup(f.Name); flag.Changed {
				flags[f.Name] = flag.Value.String()
			}
		}
		started := false
		err := a.withSession(cmd, c.Starts, a.screen.user(), func(ctx context.Context, s *command.Session) (err error) {
			started = true
			if c.Starts && strings.HasSuffix(c.Args, "...") {
				if s.Attachment, s.Images, err = a.attachment(ctx); err != nil {
					return err
				}
			}
			out, err := c.Call(ctx, s, args, flags)
			if err := a.present(out, err); err != nil || out.Ticket == nil {
				return err
			}
			return a.follow(ctx, s.Runtime, *out.Ticket)
		})
		if _, misused := errors.AsType[*actors.UsageError](err); started || misused || c.WithoutStore == nil || len(args) > 0 {
			return err
		}
		a.screen.note(err.Error())
		cfg, err := a.load()
		if err != nil {
			return err
		}
		return a.present(c.WithoutStore(cmd.Context(), cfg))
	}
	return cmd
}

// present shows what a command has returned. A request that it has started is left for the caller to follow.
func (a *app) present(out command.Output, err error) error {
	for _, warning := range out.Warnings {
		a.screen.note(warning)
	}
	switch {
	case err != nil || out.Ticket != nil:
		return err
	case a.json:
		return json.NewEncoder(os.Stdout).Encode(out.Report)
	}
	return a.screen.print(out.Text)
}
