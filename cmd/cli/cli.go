// Package cli is the aetheel program. A binary of your own can add tools and kinds of agent to it:
//
//	func main() { cli.Main(aetheel.WithEngine("wordcount", aetheel.Func(count))) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// The exit statuses, besides zero.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitLimited     = 3
	exitInterrupted = 130
)

// An exit ends the program with a status. Whatever needed saying has been said.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Main runs the command in os.Args and exits.
func Main(options ...aetheel.Option) {
	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once, which is as safe
	a := &app{options: options, screen: newScreen()}
	root := a.root()
	root.SetArgs(shieldText(root, os.Args[1:]))
	err := root.ExecuteContext(ctx)
	os.Exit(a.status(ctx, err))
}

func (a *app) status(ctx context.Context, err error) int {
	if status, ok := errors.AsType[exit](err); ok || err == nil {
		return int(status)
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	fmt.Fprintln(os.Stderr, "aetheel:", show.Clean(err.Error()))
	if _, misused := errors.AsType[*actors.UsageError](err); misused || !a.parsed {
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "aetheel", Short: "Run teams of LLM agents that do not hang, lose results, overwrite files or burn money",
		Example:       `  aetheel run "review every Go file here, one subagent per file"`,
		Version:       thisBuild().String(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { a.parsed = true },
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.project, "project", "C", "", "the project's folder (default: the current one)")
	flags.StringVar(&a.configFile, "config", "", "read this file in place of the home's and the project's aetheel.toml")
	flags.StringVarP(&a.conversation, "conversation", "c", "", "the conversation's name")
	flags.BoolVarP(&a.yes, "yes", "y", false, "approve whatever needs approval")

	root.AddCommand(a.runCommand(), a.resumeCommand(), a.chatCommand(), a.serveCommand(), a.demoCommand())
	a.addTable(root)
	root.AddCommand(a.backupCommand(), a.movedCommand())
	root.AddCommand(a.initCommand(), a.doctorCommand(), a.trustCommand(), versionCommand())
	return root
}
