package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/internal/backup"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Write a consistent copy of the home to a new .tar.gz, also while it is in use", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			report, err := backup.Write(cmd.Context(), cfg.Home, args[0])
			if err != nil {
				return fmt.Errorf("no backup was written: %w", err)
			}
			if cfg.Store.URL != "" {
				a.screen.note("it does not hold what is in PostgreSQL: conversations, usage, groups and schedules. Back those up with pg_dump")
			}
			if len(report.Changing) > 0 {
				a.screen.note("running work kept changing these, so they may be ahead of the journal: " + strings.Join(report.Changing, ", "))
			}
			err = a.screen.print("Wrote " + args[0] + ". To restore it into an empty folder:\n  tar " + backup.RestoreFlags + " FILE -C FOLDER")
			if len(report.Unread) > 0 {
				return fmt.Errorf("the backup lacks what could not be read; make it readable and back up again: %s", strings.Join(report.Unread, ", "))
			}
			return err
		},
	}
}

func (a *app) movedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "moved OLD", Short: "Give this project the conversations, forks and undo records of the folder that it was", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd, false, nil, func(ctx context.Context, s *command.Session) error {
				if err := s.Runtime.Adopt(ctx, args[0]); err != nil {
					return err
				}
				return a.screen.print(fmt.Sprintf("The work of %s now belongs to %s. Trust and allowed hosts do not move.", args[0], s.Config().Project))
			})
		},
	}
}

// store checks every checksum, and looks for work that is out of reach.
func (e *exam) store(ctx context.Context, rt *aetheel.Runtime) {
	e.check("store", rt.Store().Verify(ctx), "opens, and is sound")
	for _, err := range rt.Problems() {
		e.note("project", warning, err.Error())
	}
	_, unread := rt.Forks.List(e.cfg.Project)
	for _, text := range command.ForkWarnings(ctx, e.cfg, unread) {
		e.note("forks", warning, text)
	}
}
